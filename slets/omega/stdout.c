/* The `stdout` sink. */
#include "slets/omega/lines.h"

#include <unistd.h>

static rn_status open_sink(struct slet *slet, struct error *error)
{
    return lines_begin(slet, STDOUT_FILENO, "stdout", error);
}

const struct slet_kind stdout_sink = {
    .descriptor = {"stdout", "Prints each payload on a line.", .inputs = NAMES("in")},
    .state_size = sizeof(struct lines),
    .open = open_sink,
    .receive = lines_receive,
    .work = lines_work,
    .surrender = lines_surrender,
    .close = lines_end,
};
