/* Topics, and the patterns that match them, as in MQTT: levels between slashes, `+` for any one
 * level and a final `#` for any number, none included. A wildcard in the first level does not
 * match a topic that starts with `$` or `@`. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    TOPIC_MAX_SIZE = 1024,
    TOPIC_MAX_LEVELS = 64,
};

/* Each fails with RN_INVALID and the position of the mistake. */
rn_status topic_check(struct bytes topic, struct error *error);
rn_status pattern_check(struct bytes pattern, struct error *error);

bool pattern_matches(struct bytes pattern, struct bytes topic);
bool pattern_has_wildcard(struct bytes pattern);

/* Whether some topic matches both. */
bool patterns_overlap(struct bytes a, struct bytes b);

/* The same, and appends the pattern of those that do. */
bool patterns_intersect(struct bytes a, struct bytes b, struct buffer *both);

/* Whether every topic that matches `inner` matches `outer`. */
bool pattern_covers(struct bytes outer, struct bytes inner);

static inline bool topic_is_reserved(struct bytes topic)
{
    return topic.size && (topic.data[0] == '$' || topic.data[0] == '@');
}

/* Takes the first level off `*rest`, whose `data` becomes NULL once the last is taken. */
static inline struct bytes topic_take_level(struct bytes *rest)
{
    struct bytes level = *rest;
    const char *slash = rest->size ? memchr(rest->data, '/', rest->size) : NULL;
    if (slash)
        level.size = (size_t)(slash - rest->data);
    *rest = slash ? (struct bytes){slash + 1, rest->size - level.size - 1} : (struct bytes){0};
    return level;
}
