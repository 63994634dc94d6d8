/* The `system` source: this machine's own sensors. */
#include "base/clock.h"
#include "filters/types.h"
#include "slets/alpha/machine.h"
#include "slets/slet.h"

struct state {
    int64_t due; /* Of the reading being taken, so that lateness does not add up. */
};

enum {
    EVERY,
    TOPIC,
};

static const struct property properties[] = {
    [EVERY] = {"every", duration_type, "the time between readings", .fallback = "10s"},
    [TOPIC] = {"topic", topic_type, "a template for each item's topic",
               .fallback = "system/{{host}}"},
    {0},
};

static void emit(struct slet *slet, struct bytes reading)
{
    struct passage *passage = slet->host->passage;
    struct items *items = NULL;
    int64_t now = slet_time(slet);
    slet_count_in(slet, 1);
    passage_begin(passage, &(struct event){.published = now, .time = now, .payload = reading});
    if (passage_render_topic(passage, &slet->settings[TOPIC]) == VERDICT_REJECT)
        slet_reject(slet, 1, passage->reason.message);
    else
        items_add(&items, &passage->item);
    slet_emit(slet, 0, &items);
}

static enum progress work(struct slet *slet)
{
    struct state *state = slet->state;
    int64_t now = slet_steady(slet), every = slet->settings[EVERY].duration;
    struct buffer reading = {0};
    struct error error;
    if (machine_read("", &reading, &error) == RN_OK)
        emit(slet, buffer_bytes(&reading));
    else
        slet_fail(slet, "%s", error.message);
    buffer_release(&reading);
    if (slet->host->once)
        return SLET_ENDED;

    int64_t late = state->due && now - state->due < every ? now - state->due : 0;
    every = every < NEVER / 2 ? every : NEVER / 2;
    state->due = now - late + every;
    slet_wake_after(slet, every - late);
    return SLET_WAITING;
}

const struct slet_kind system_source = {
    .descriptor = {"system", "Reads this machine's load, memory and temperatures.", properties,
                   .outputs = NAMES("out")},
    .state_size = sizeof(struct state),
    .work = work,
};
