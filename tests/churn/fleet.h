/* The broker processes, with their configs and logs in the working folder. Only the main thread
 * may call. A call that cannot go on ends the run through fail(), which takes the brokers along. */
#pragma once

#include "tests/bench/process.h"
#include "tests/support/dice.h"

enum fault {
    KILL,
    STOP,
    SUSPEND,
    FAULT_COUNT,
};

struct member {
    char name[16], cluster[32], endpoint[32];
    int reservation; /* Keeps the port from other programs while the broker is away. */
    struct process process;
    unsigned starts;
    bool is_struck;
    enum fault fault;
};

struct fleet {
    struct member *members;
    size_t count, link_count;
    bool *dials; /* For each member, a row that says which others it dials. */
};

/* Draws the graph and starts every broker, without waiting for any. */
struct fleet fleet_start(size_t count, struct dice *dice);

/* Whether both ends of every link have logged that it is up. */
bool fleet_is_linked(const struct fleet *fleet);

/* Fails if a broker has ended unasked. */
void fleet_check(const struct fleet *fleet);

void member_strike(struct member *member, enum fault fault);
void member_restore(struct member *member);

/* Kills every broker, and waits for it. */
void fleet_end(struct fleet *fleet);
