/* The config that a command is to work from. */
#pragma once

#include "broker/config.h"

/* Prints its mistakes on stderr, and so leaves the message of a failure empty. */
rn_status config_file_load(const char *path, struct config **config, struct error *error);
