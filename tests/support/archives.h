/* Filling an archive and reading it back, for the tests of its storage. Anything unexpected fails
 * the test. */
#pragma once

#include "channels/archive/upkeep.h"

/* Of the folder `name` in the test's scratch folder. */
struct archive *open_archive(const char *name, const struct record_rule *rules, size_t count);

/* Event number `counter` of the origin numbered `origin`. */
void write_event(struct batch_writer *writer, uint32_t origin, uint64_t counter, const char *topic,
                 int64_t time, const char *payload, uint32_t flags);

/* Appends what was written. `seqs` may be NULL. */
rn_status append_written(struct archive *archive, struct batch_writer *writer, int64_t now,
                         uint64_t *seqs, struct error *error);

/* Appends `count` events of origin 0 in one group, each with the seq that it should get as its
 * counter, as its time in seconds, and at the start of about 100 bytes of payload. */
rn_status try_numbered(struct archive *archive, const char *topic, size_t count, int64_t now,
                       struct error *error);
void append_numbered(struct archive *archive, const char *topic, size_t count, int64_t now);

/* Until there is nothing more to do. */
void maintain_fully(struct archive *archive, int64_t now);

struct replayed {
    uint64_t events, first_seq, last_seq;
    uint64_t gaps, missed;
    uint64_t seq_before_gap; /* Of the last event before the first gap. */
    char reason[64];
};

struct archive_query query_of(const char *pattern, uint64_t from_seq, uint64_t to_seq);

/* Reads numbered events, and checks their order and payloads. */
struct replayed replay_numbered(const char *name, struct archive_query query);

/* Fails the test at any problem. */
struct archive_findings verify_sound(const char *name);

/* Runs SQL straight on the file, and returns the last number that it gave. */
int64_t archive_sql(const char *name, const char *sql);

/* Of all the files in the folder. */
uint64_t folder_size(const char *name);
