/* Where a broker listens: tcp://HOST:PORT or ipc://PATH. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define DEFAULT_ENDPOINT "tcp://127.0.0.1:7460"

/* Checks what a user typed, and appends the form that ZeroMQ takes. HOST[:PORT] alone and
 * runnel://HOST[:PORT] both mean tcp. Fails with RN_INVALID. */
rn_status endpoint_parse(struct bytes text, struct buffer *endpoint, struct error *error);

/* Whether a parsed endpoint stands for every address of a machine, and so cannot be dialled. */
bool endpoint_is_wildcard(const char *endpoint);

/* Whether only this machine can reach a parsed endpoint. */
bool endpoint_is_local(const char *endpoint);
