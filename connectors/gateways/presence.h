/* Finds a TCP peer that has vanished, since not every protocol has pings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Has the kernel probe the peer whenever the connection is idle. */
void presence_probe(int descriptor);

/* Whether nothing has come for three minutes, not even an answer to a probe. `next_look` starts at
 * 0, and makes most calls free. */
bool presence_has_lapsed(int descriptor, int64_t now, int64_t *next_look);
