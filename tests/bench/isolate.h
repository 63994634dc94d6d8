/* Runs a trial in a process group and a folder of its own, and then removes both, whether it
 * succeeds, fails, hangs or is interrupted. */
#pragma once

#include "base/error.h"
#include "tests/bench/trials/trial.h"

/* The trial's folder is made inside `parent`. After an interrupt, this does not return. */
rn_status isolate(const struct entry *entry, const char *parent, struct figures *figures,
                  struct error *error);
