/* The sockets of the links that the broker dials (links/dialling.h), for the routing thread. Each
 * redials for as long as the broker lists it. */
#pragma once

#include "broker/broker.h"

#include <uv.h>

/* Passes what has arrived to the broker. */
void dials_receive(struct broker *broker, int64_t now);

/* After the broker's turn: opens and closes sockets to match its list. Returns when they next need
 * dials_receive(), short of the loop waking for them. */
int64_t dials_follow(struct broker *broker, uv_loop_t *loop);

bool dials_are_up(const struct broker *broker);

/* After the broker's sessions are ended, and before the loop's other handles are closed. */
void dials_close(struct broker *broker);
