/* Catching up with one peer. The peer lists what it holds beyond our place in it, our archive
 * strikes off what it has, and only the rest is fetched. So an event that came live, or from
 * another peer, or that the peer had from us, never crosses again; and the place moves only over
 * what is known to be here, whatever was lost on the way and whether or not anybody noticed. */
#pragma once

#include "broker/recording/errand.h"

struct broker;

/* A zeroed one is ready, once it has its broker. */
struct backfill {
    struct errand errand;
    struct broker *broker;
    struct ask *ask;
    bool is_with_recorder;
    enum {
        BACKFILL_LISTING,
        BACKFILL_COMPARING,
        BACKFILL_FETCHING,
    } phase;
    int64_t resume_at;

    uint64_t page_size;
    int64_t asked_at, quickest; /* The second is a round trip. */

    struct archive_query listing, fetching;
    struct manifest missing; /* Of what was last listed. */
    size_t listed, were_missing;
    int64_t progressed_at;

    struct batch *page;
    uint64_t *seqs;
    struct batch_writer newer_retained;

    bool is_failing;
    uint64_t fetched, missed; /* Events. */
};

/* Takes the next step with each peer that is ready for one. Returns when another will be. */
int64_t backfill_run(struct broker *broker);

/* For a route that is new, or may be: pages start small again. */
void backfill_slow_down(struct backfill *backfill);

/* Drops what is under way. False if that must wait for the recorder. */
bool backfill_abandon(struct backfill *backfill);

/* Once no job is running. */
void backfill_release(struct backfill *backfill);
