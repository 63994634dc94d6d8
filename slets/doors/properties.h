/* Changing a running slet's properties. The change lasts until the node stops, or until a reload
 * finds that slet's own lines changed. */
#pragma once

#include "slets/doors/desk.h"

/* `values` is an object of properties, in which "preset" stands for those of a <preset>. A slet
 * with the new values takes this one's place. Only between turns. */
rn_status properties_set(struct runner *runner, const json_t *values, struct error *error);

/* Sets those of the request, and answers with their new values. */
desk_verb properties_answer;
