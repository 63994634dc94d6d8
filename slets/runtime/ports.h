/* The windows that slets need on their input ports. They belong to the runner, and so outlast a
 * restart of its slet and a change of its channels. */
#pragma once

#include "slets/runtime/state.h"

/* Asks the kind what it needs, once. */
void ports_open(struct runner *runner);
void ports_close(struct runner *runner);

/* Whether the port has a window, and whether that is all it gets. */
bool port_has_window(const struct joint *reader);
bool port_is_notified(const struct joint *reader);

void port_add(const struct joint *reader, struct kept *item);

/* After the last of a batch, which is on that lap of a loop. */
void port_announce(const struct joint *reader, size_t count, unsigned laps);

/* False if the slet's work must wait until those that it feeds have room. */
bool ports_begin_turn(struct runner *runner);

/* Gives each window the bounds of its channels. A new one starts with what they already hold. */
void ports_adapt(struct runner *runner);

/* Moves the windows' items to a successor that reads them in the same way. */
void ports_pass(struct runner *runner, struct runner *successor);
