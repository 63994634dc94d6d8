/* The receiving end of an edge. */
#include "base/clock.h"
#include "base/map.h"
#include "channels/batch.h"
#include "slets/fragment/edge.h"

#include <inttypes.h>

#define ASK_AGAIN (1 * SECOND) /* After a silence, in case the last consignment was lost. */

struct state {
    struct edge_end end;
    uint64_t epoch, life;
    uint64_t expected, saved, safe;
    int64_t ask_at;
    bool has_asked; /* Since it last took anything. */
};

static rn_status open_inlet(struct slet *slet, struct error *error)
{
    return edge_open(&((struct state *)slet->state)->end, slet, "items", "receipts", error);
}

static void close_inlet(struct slet *slet)
{
    edge_close(&((struct state *)slet->state)->end);
}

static void send_receipt(struct slet *slet, bool wants_again)
{
    struct state *state = slet->state;
    struct receipt receipt = {state->life, state->safe, state->expected, wants_again};
    edge_send(&state->end, slet, MAP_KEY(receipt), (struct bytes){0}, (struct bytes){0});
    state->has_asked |= wants_again;
    state->ask_at = slet_steady(slet) + ASK_AGAIN;
}

/* Either end may be pinned to a node that has lost its data folder. */
static void fall_into_step(struct slet *slet, const struct consignment *consignment)
{
    struct state *state = slet->state;
    if (state->life && state->life != consignment->life)
        slet_fail(slet, "gap: unknown (the fragment that feeds it has lost its state)");
    else if (consignment->oldest > state->expected)
        slet_fail(slet, "gap: up to %" PRIu64 " items (this fragment has lost its state)",
                  consignment->oldest - state->expected);
    if (state->life != consignment->life || consignment->oldest > state->expected)
        state->expected = state->saved = state->safe = consignment->oldest;
    state->life = consignment->life;
}

static void emit(struct slet *slet, struct bytes batch, uint64_t from)
{
    struct items *items = NULL;
    for (struct batch_reader reader = batch_reader_of(batch, (struct bytes){0});
         batch_next(&reader);) {
        struct event item = reader.event;
        item.origin = NULL;
        if (item.counter >= from)
            items_add(&items, &item);
    }
    slet_count_in(slet, items ? items->count : 0);
    slet_emit(slet, 0, &items);
}

static void take(struct slet *slet, const struct consignment *consignment, struct bytes batch)
{
    struct state *state = slet->state;
    if (consignment->epoch < state->epoch)
        return;
    state->epoch = consignment->epoch;
    if (consignment->count)
        fall_into_step(slet, consignment);
    if (!consignment->count || (consignment->first > state->expected && !state->has_asked))
        send_receipt(slet, true);
    uint64_t end = consignment->first + consignment->count;
    if (!consignment->count || consignment->first > state->expected || end <= state->expected)
        return;
    emit(slet, batch, state->expected);
    state->expected = end;
    state->has_asked = false;
    state->ask_at = slet_steady(slet) + ASK_AGAIN;
    slet_hasten_checkpoint(slet);
}

static enum progress work(struct slet *slet)
{
    struct state *state = slet->state;
    struct consignment consignment;
    struct bytes batch;
    if (edge_take(&state->end, &consignment, sizeof consignment, &batch)) {
        take(slet, &consignment, batch);
        return SLET_BUSY;
    }
    if (slet_steady(slet) >= state->ask_at)
        send_receipt(slet, true);
    slet_wake_after(slet, state->ask_at - slet_steady(slet));
    return SLET_WAITING;
}

static void save(struct slet *slet, struct buffer *saved)
{
    struct state *state = slet->state;
    state->saved = state->expected;
    buffer_append_varint(saved, state->epoch);
    buffer_append_varint(saved, state->life);
    buffer_append_varint(saved, state->expected);
}

static rn_status restore(struct slet *slet, struct bytes saved, struct error *error)
{
    struct state *state = slet->state;
    struct reader reader = reader_of(saved);
    state->epoch = read_varint(&reader);
    state->life = read_varint(&reader);
    state->expected = state->saved = state->safe = read_varint(&reader);
    return reader.failed ? FAIL(error, RN_INVALID, "it is not an inlet's") : RN_OK;
}

static void checkpointed(struct slet *slet)
{
    struct state *state = slet->state;
    if (state->safe == state->saved)
        return;
    state->safe = state->saved;
    send_receipt(slet, false);
}

static const struct property properties[] = {
    [EDGE_TOPIC] = {"edge", text_type, "its topic", .required = true, .is_fixed = true},
    {0},
};

#define INLET(name, summary)                                                                       \
    .descriptor = {name, summary, properties, .outputs = NAMES("out")},                            \
    .state_size = sizeof(struct state), .open = open_inlet, .work = work, .save = save,            \
    .restore = restore, .checkpointed = checkpointed, .close = close_inlet

const struct slet_kind edge_inlet = {
    INLET("inlet", "Takes a channel's items from another fragment."),
    .is_edge = true,
};

const struct slet_kind edge_feed_inlet = {
    INLET("feed-inlet", "Takes what was published to a channel at another fragment."),
    .stands_for_pub = true,
};
