/* From the units' shapes: who is reachable, which unit this broker is in at each scope, and by
 * which of its own links each other unit is best reached.
 *
 * Every link costs about the same, and its id settles ties. Shortest paths are then unique, so the
 * paths from one broker form a tree and no event crosses a link twice. */
#pragma once

#include "broker/network/network.h"

/* Does nothing unless something has changed. It starts and stops the units' interests, so it must
 * not be called while the router has a batch unpacked. */
void routes_refresh(struct broker *broker);

/* For a link that is closing. The routes stand without it until the next refresh. */
void routes_forget_link(struct network *network, const struct link *link);

/* Whether this broker's unit in the scope has any link out of it, by what is known inside. */
bool routes_lead_outside(const struct network *network, unsigned scope);
