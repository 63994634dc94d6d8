/* <preset name="night" test="..."/> inside a slet: values that `runnel set` can apply by name. */
#pragma once

#include "slets/plan/plan.h"

extern const struct descriptor preset_descriptor;

/* Checks them, and copies them into the plan. Gives the slet's element without them. */
const struct xml_element *presets_read(struct checker *checker, struct slet_plan *slet,
                                       const struct xml_element *element);
