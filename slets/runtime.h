/* The state of running meshes, for meshes.c, scheduler.c and slet.c.
 *
 * A turn is one call of a slet's work(), and then the delivery of all that this caused. Deliveries
 * wait in a queue, not on the stack, so a chain may be of any length. The queue is empty between
 * turns: channels hold nothing, and only sinks can have a backlog. */
#pragma once

#include "slets/meshes.h"
#include "slets/plan/plan.h"

#include <pthread.h>
#include <stdatomic.h>
#include <uv.h>

/* Written by the meshes' thread alone, and read by any. */
typedef atomic_uint_fast64_t tally;

static inline uint64_t tally_read(const tally *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void tally_add(tally *counter, uint64_t count)
{
    atomic_store_explicit(counter, tally_read(counter) + count, memory_order_relaxed);
}

/* A slet, and what the runtime knows of it. */
struct runner {
    struct slet slet; /* First, so that the one is found from the other. */
    const struct slet_plan *plan;
    struct runner *peers; /* Those of its mesh, by the index in their plans. */
    struct meshes *meshes;
    tally in, out, rejected, errors;

    const char *mesh_name;
    bool opened, ended;
    bool deferred; /* It is owed a turn that it could not have. */
    enum load load;
    size_t blockers; /* The backlogged slets that it feeds, directly or not. */
    uint64_t visit;  /* The last walk upstream that reached it. */
    struct runner *next_to_visit;
    struct list_node of_ready;

    uv_timer_t timer;
    uv_poll_t poll;
    bool watches;

    int64_t log_window_end;
    uint64_t complaints; /* In that window. */
};

struct delivery {
    struct runner *to;
    size_t port;
    struct items *items;
};

struct meshes {
    struct meshes_setup setup;
    struct slet_host host;
    struct runner *runners; /* Mesh by mesh. */
    size_t count;

    pthread_t thread;
    uv_loop_t loop;
    uv_async_t bell;
    atomic_bool asked_to_begin, asked_to_stop;
    _Atomic int64_t epoch; /* The network's time of day, less clock_steady(). */
    uv_idle_t turns;
    uv_timer_t deadline;

    struct buffer deliveries; /* An array of them. */
    struct list ready;
    uint64_t visits;

    bool begun, stopping;
    size_t open_sources; /* Those that can end, and have not. */
    size_t loaded;       /* Slets whose load is not LOAD_NONE. */
    bool caught_up;      /* Nothing has been taken in since the last round of catch_up(). */
    bool announced;
    bool abandoned;
};

static inline bool runner_is_source(const struct runner *runner)
{
    return !runner->plan->descriptor->inputs;
}

/* scheduler.c */
void scheduler_on_bell(uv_async_t *bell);
void scheduler_wake(struct runner *runner);
void scheduler_on_readable(uv_poll_t *poll, int status, int events);

/* slet.c: says how many complaints went unlogged, if any did. */
void runner_end_log_window(struct runner *runner);
