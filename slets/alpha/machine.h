/* The sensors that Linux has for the machine itself. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a JSON object of load, memory and any temperatures; docs/meshes.md has its fields. `root`
 * is the folder that holds proc and sys: "" for this machine. */
rn_status machine_read(const char *root, struct buffer *reading, struct error *error);
