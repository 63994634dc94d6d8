/* An event as one line of JSON: what `--json` prints, and what the events format reads.
 *
 *   {"topic":"a/b","time":"2026-01-31T14:00:00Z","seq":7,"headers":{"k":"v"},"payload":21.5}
 *
 * docs/files.md has the members. */
#pragma once

#include "base/json/scan.h"
#include "connectors/files/reader.h"

enum {
    EVENT_JSON_MAX_SIZE = 32 * MIB /* A byte of payload takes up to six when it is escaped. */
};

/* Appends the object, without a line end. */
void event_json_write(struct buffer *out, const struct event *event, const struct zone *zone);

/* What a record that was read points into. Zeroed, it is ready. */
struct event_json {
    struct json_index index;
    struct buffer topic, attributes, payload, name, value;
};

void event_json_release(struct event_json *reading);

/* Fills in the record's event and `has_time`, which also borrow `json`. Fails with RN_INVALID. */
rn_status event_json_read(struct event_json *reading, struct bytes json, const struct zone *zone,
                          struct file_record *record, struct error *error);

/* The text of a string, decoded into `scratch`; of any other value, its JSON. */
struct bytes json_plain_text(const struct json_index *index, const struct json_node *node,
                             struct buffer *scratch);
