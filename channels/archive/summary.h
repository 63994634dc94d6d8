/* What some events have in them: a sketch of their topics and origins, and one of their times.
 * A query that a summary rules out need not read them. An empty summary rules nothing out. */
#pragma once

#include "channels/archive/archive.h"
#include "channels/archive/sketch.h"

struct summary {
    struct sketch keys, times;
};

/* How much detail an encoded summary keeps. */
enum summary_kind {
    SUMMARY_OF_BLOCK,
    SUMMARY_OF_SUMMARIES,
    SUMMARY_OF_EXPIRED,
};

struct summary summary_start(void);
void summary_add_events(struct summary *summary, struct bytes events);
void summary_merge(struct summary *summary, struct bytes encoded);

/* Releases the summary, and hands over its encoding. */
struct buffer summary_finish(struct summary *summary, enum summary_kind kind);

bool summary_may_match(struct bytes encoded, const struct archive_query *query);

/* Whether it claims all that the other does. */
bool summary_covers(struct bytes encoded, struct bytes other);
