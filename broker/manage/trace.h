/* What one broker would do with an event, for `runnel trace`. */
#pragma once

#include "broker/broker.h"

/* Lists the subscriptions, groups, archive and limited links that the topic concerns, each with
 * its verdict. */
rn_status trace_topic(struct broker *broker, struct bytes options, json_t **answer,
                      struct error *error);

/* A new list of hops, from what inquiry_path() gives. */
json_t *trace_path(struct bytes path);
