/* What stands in for sockets and the dialler: connections that keep order, with seeded delays. */
#pragma once

#include "tests/sim/world.h"

struct cable *cable_new(struct host *dialler, struct host *listener, int64_t delay);
void cable_destroy(struct cable **cable);

void cable_set_state(struct cable *cable, enum cable_state state);

/* For world.c, when a host has started and when it is about to crash. */
void cable_dial_soon(struct cable *cable);
void cable_lose_host(struct cable *cable, const struct host *host, bool is_unnoticed);
