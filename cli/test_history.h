/* runnel test --history: tries a mesh on recorded events. */
#pragma once

#include "cli/command.h"
#include "slets/plan/plan.h"

/* Prints the items that leave the mesh. */
rn_status test_history(const struct mesh_plan *mesh, const struct arguments *arguments,
                       struct error *error);
