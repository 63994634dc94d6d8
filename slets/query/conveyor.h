/* Carries a pull's items along a trail, through copies of its slets. The running ones see nothing.
 * What a slet or a typed channel would reject is left out, as it is from the stream. */
#pragma once

#include "slets/query/trails.h"

struct conveyor;

/* `take` borrows each item that arrives, and returns whether it wants the rest. Destroy the result,
 * even after a failure. */
rn_status conveyor_new(const struct leg *first, bool (*take)(void *context, const struct event *),
                       void *context, struct conveyor **conveyor, struct error *error);
void conveyor_destroy(struct conveyor **conveyor);

void conveyor_carry(struct conveyor *conveyor, const struct event *item);
