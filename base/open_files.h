/* The limit on a process's descriptors. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* As far as the system allows: the usual 1,024 are too few for one or two to each peer. */
void open_files_raise_limit(void);

/* Whether a descriptor that was just opened is among the last, which a node keeps from its clients
 * for its archive, meshes and links. */
bool open_files_is_reserved(int descriptor);

uint64_t open_files_limit(void);

/* Fails, in words for one that could not be opened. `cause` is an errno. */
rn_status open_files_explain_lack(int cause, struct error *error);

/* Fails unless `count` more can be opened now. Ask before starting libzmq or libuv, which abort
 * when they cannot get their first few. */
rn_status open_files_check_room(unsigned count, struct error *error);
