/* Answers `runnel discover` for a broker. It sends nothing unasked. */
#pragma once

#include "base/error.h"

#include <uv.h>

/* What it points to must outlive the beacon. */
struct beacon_setup {
    const char *name, *cluster;
    const char *const *listeners; /* Endpoints, as ZeroMQ takes them. */
    size_t listener_count;
};

struct beacon;

/* Destroy the result even after a failure. */
rn_status beacon_new(const struct beacon_setup *setup, uv_loop_t *loop, struct beacon **beacon,
                     struct error *error);

/* After the loop's handles are closed. */
void beacon_destroy(struct beacon **beacon);
