/* A node: a broker with its sockets, threads and meshes, in the process of `runnel run`. */
#pragma once

#include "broker/config.h"

/* Serves until SIGTERM or SIGINT, or with `once` until the meshes are done, and then drains. The
 * calling thread becomes the routing thread. Fails if the node could not start, if something was
 * abandoned at the end, or with `once` if any item was rejected. */
rn_status node_run(const struct config *config, bool once, struct error *error);
