/* The dialling end of a <link>, for the routing thread. It redials for as long as it exists. */
#pragma once

#include "broker/broker.h"

#include <uv.h>

struct dial;

rn_status dial_new(struct broker *broker, uv_loop_t *loop, const char *endpoint, struct dial **dial,
                   struct error *error);

/* After the loop's handles are closed, and the broker's sessions ended. */
void dial_destroy(struct dial **dial);

/* Passes what has arrived to the broker. */
void dial_receive(struct dial *dial, int64_t now);

/* When it next needs that, short of the loop waking for it. */
int64_t dial_deadline(const struct dial *dial);

bool dial_is_up(const struct dial *dial);

/* Appends to a status's links, if this one is down and so unknown to the broker. */
void dial_report(const struct dial *dial, json_t *links);
