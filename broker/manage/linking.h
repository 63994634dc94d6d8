/* The management commands that show and change a broker's links. Each answers at once; the caller
 * watches `status` for the change to take effect. */
#pragma once

#include "broker/broker.h"

/* A new list: the links, and then the endpoints that are dialled in vain. */
json_t *linking_describe(const struct broker *broker);

rn_status linking_add(struct broker *broker, struct bytes options, json_t **answer,
                      struct error *error);
rn_status linking_remove(struct broker *broker, struct bytes options, json_t **answer,
                         struct error *error);
