/* Tumbling windows of event time. Events may come in any order; each window and group becomes one
 * row when the owner closes it. One thread at a time may call. See docs/expressions.md. */
#pragma once

#include "base/zone.h"
#include "channels/event.h"

enum {
    WINDOWS_MAX_SIZE = 256 * MIB /* Of all that are open. */
};

struct window_terms {
    int64_t size;
    const struct zone *zone; /* Whose clocks align the windows. Borrowed. */
    const char *by;          /* NULL for one group. */
    const char *select;      /* NULL for `count(*) AS n`. */
};

struct windows;

/* Fails with RN_INVALID. */
rn_status windows_new(struct window_terms terms, struct windows **windows, struct error *error);
void windows_destroy(struct windows **windows);

/* Fails with RN_REFUSED past WINDOWS_MAX_SIZE, and with RN_FAILED past the limits on an evaluation.
 * An event for a window that was closed opens it afresh. */
rn_status windows_add(struct windows *windows, const struct event *event, struct error *error);

/* Closes a window that ends by `time`, and gives one of its rows: the earliest window first, and
 * its groups in order. The row's time is the window's start, and its topic that of its events, or
 * empty if they differ. It lasts until the next call. Gives RN_END when there is no more, and
 * RN_FAILED for a row that is too large. */
rn_status windows_take(struct windows *windows, int64_t time, struct event *row,
                       struct error *error);

/* A payload with the fields that every row has, which lasts until the next call. */
struct bytes windows_sample(struct windows *windows);
