/* A folder of the test's own, removed when the test's process ends. The strings that these return
 * last until then. */
#pragma once

#include "base/bytes.h"

/* The path of `name` in the folder. */
const char *scratch_path(const char *name);

/* Each writes the file and returns its path. */
const char *scratch_write(const char *name, const char *text);
const char *scratch_write_bytes(const char *name, struct bytes content);

/* The whole of any file, or "" if it does not exist. */
const char *scratch_read(const char *path);

__attribute__((format(printf, 1, 2))) const char *scratch_printf(const char *format, ...);
