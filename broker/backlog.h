/* The question that meshes ask in order to know that they are drained. */
#pragma once

#include "broker/broker.h"

/* Answers {"waiting": N}: how many subscriptions of the node's own slets have something that is not
 * yet sent, in memory or still to be fetched from the archive. */
rn_status report_backlog(struct broker *broker, struct bytes options, json_t **answer,
                         struct error *error);
