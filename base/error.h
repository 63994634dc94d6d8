/* How a call fails: it returns a status, and leaves a message that names the thing, the cause and
 * the way out. RN_INVALID is the user's mistake, which a command reports with exit status 2. */
#pragma once

#include <runnel/runnel.h>

struct error {
    char message[768];
};

__attribute__((format(printf, 2, 3))) void error_set(struct error *error, const char *format, ...);

/* Puts context, such as a file and line, before the message. */
__attribute__((format(printf, 2, 3))) void error_prefix(struct error *error, const char *format,
                                                        ...);

/* For `return FAIL(error, RN_INVALID, "...")`. A macro, so that analysers can see the result. */
#define FAIL(error, status, ...) (error_set((error), __VA_ARGS__), (status))
