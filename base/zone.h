/* Time zones, read from the system's database. libc knows one zone for the whole process; these are
 * immutable values, so any threads may use any number of them. A NULL zone is UTC.
 *
 * Here alone, times are whole seconds since 1970. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct zone;

/* "Europe/Zurich", "UTC", "+02:00", or "local" for this machine's own. Fails with RN_INVALID. */
rn_status zone_load(struct bytes name, struct zone **zone, struct error *error);

/* The zone of $RUNNEL_TZ, or else UTC. */
rn_status zone_load_default(struct zone **zone, struct error *error);

void zone_destroy(struct zone **zone);

/* How many seconds the zone's clocks are ahead of UTC at that moment. */
int zone_offset(const struct zone *zone, int64_t utc);

/* The moment at which the zone's clocks show `local`. If they show it twice, the first. If they
 * skip it, the moment at which they would have shown it. */
int64_t zone_to_utc(const struct zone *zone, int64_t local);

/* Reads the whole of "+02:00", "-0330" or "+2" into seconds. */
bool zone_parse_offset(struct bytes text, int *offset);
