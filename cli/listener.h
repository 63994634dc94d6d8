/* What `sub` and `replay` share: one subscription, whose events are printed until it ends. */
#pragma once

#include "cli/connection.h"
#include "cli/printer.h"

#define WHERE_OPTION OPTION("where", "CONDITION", "only events that meet it, such as 'temp > 24'")
#define SELECT_OPTION OPTION("select", "LIST", "make each payload of these, such as 'room, temp'")

struct listener {
    struct connection connection;
    struct printer printer;

    const char *options[2 * 12 + 1]; /* For rn_subscribe() or rn_replay(). */
    char numbers[12][24];
    size_t option_count;

    uint64_t wanted;    /* It ends after this many events, */
    int64_t idle_limit; /* or after this long without one. */
    bool is_replay;

    uint64_t received;
    bool has_gaps;
};

/* Checks the pattern, --where, --select and the printer's options, all without a broker. Release
 * the listener, even after a failure. */
rn_status listener_prepare(struct listener *listener, const struct arguments *arguments,
                           struct error *error);
void listener_release(struct listener *listener);

/* Each adds an option for the broker. A NULL value adds none. */
void listener_set(struct listener *listener, const char *name, const char *value);
void listener_set_number(struct listener *listener, const char *name, int64_t value);

/* Prints events and logs gaps. Gives RN_OK once it has those it wanted or all of a replay, RN_END
 * if stdout's reader left, and RN_TIMEOUT when it is idle or interrupted. */
rn_status listener_run(struct listener *listener, struct error *error);
