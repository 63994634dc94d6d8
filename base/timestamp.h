/* Times as text. A time is nanoseconds since 1970, which covers the years 1678 to 2261. Any thread
 * may call. `zone` is where text without an offset of its own is meant; NULL is UTC. */
#pragma once

#include "base/zone.h"

enum {
    TIMESTAMP_SIZE = sizeof "2026-01-31T14:00:00.123456789+01:00"
};

/* Writes RFC 3339 with 0, 3, 6 or 9 decimals, as few as are exact, and a NUL. Returns its length.
 */
size_t timestamp_format(int64_t time, const struct zone *zone, char out[TIMESTAMP_SIZE]);

/* A time that someone types: a date, epoch seconds, "now", "-10m", "22:00" or "yesterday 22:00".
 * Fails with RN_INVALID. */
rn_status timestamp_parse(struct bytes text, const struct zone *zone, int64_t now, int64_t *time,
                          struct error *error);

/* How to read 01/02/2026. */
enum date_order {
    DATE_ORDER_UNKNOWN,
    DAY_FIRST,
    MONTH_FIRST,
};

enum timestamp_reading {
    TIMESTAMP_READ,
    TIMESTAMP_WRONG,
    TIMESTAMP_AMBIGUOUS, /* It needs a date order. */
};

/* A time found in data: a date in any common spelling (docs/files.md lists them), or an epoch
 * number whose size tells its unit. A date such as 31/01/2026 settles an unknown `*order`. */
enum timestamp_reading timestamp_read(struct bytes text, const struct zone *zone,
                                      enum date_order *order, int64_t *time);
