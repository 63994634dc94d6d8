/* Asks every network that this machine is attached to for its brokers. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* Blocks for `duration`. Gives a new array of {"name", "cluster", "endpoint"}, with each broker
 * once, by cluster and name. */
rn_status search_for_brokers(int64_t duration, json_t **brokers, struct error *error);
