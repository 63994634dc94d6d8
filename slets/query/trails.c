#include "slets/query/trails.h"

#include "slets/runtime/buffering.h"

enum {
    MAX_DEPTH = 1000
};

#define ADVICE "; give channel \"%s\" a buffer, such as buffer=\"last 100\""

static rn_status add_trail(struct trails *trails, struct runner *source, const struct leg *first,
                           struct error *error)
{
    if (trails->count == TRAILS_MAX)
        return FAIL(error, RN_REFUSED, "over %d paths lead to the channel; give it a buffer",
                    TRAILS_MAX);
    trails->all[trails->count++] = (struct trail){source, first};
    return RN_OK;
}

static rn_status follow(struct trails *trails, struct leg leg, struct error *error);

static rn_status follow_writer(struct trails *trails, struct joint *output, const struct leg *leg,
                               struct error *error)
{
    struct runner *runner = output->runner;
    trails->fingerprint =
        fingerprint_text(runner->name, trails->fingerprint) ^ runner->plan->fingerprint;
    if (runner->kind->pull || source_pulls_from(runner))
        return add_trail(trails, runner, leg, error);
    if (!runner->kind->nature || runner->kind->nature(&runner->slet) == NATURE_STATEFUL)
        return FAIL(error, RN_REFUSED, "the pull stops at \"%s\", a %s %s" ADVICE, runner->name,
                    runner->plan->descriptor->name,
                    runner_is_source(runner) ? "source, which only pushes"
                                             : "slet, which is stateful",
                    leg->channel->name);
    rn_status status = RN_OK;
    list_each (input, &runner->inputs, struct joint, of_runner) {
        if (status == RN_OK && !input->lingers)
            status = follow(
                trails, (struct leg){input->channel, input, output, leg, leg->depth + 1}, error);
    }
    return status;
}

static rn_status follow(struct trails *trails, struct leg leg, struct error *error)
{
    struct channel *channel = leg.channel;
    struct leg *kept = POOL_NEW(&trails->pool, struct leg);
    *kept = leg;
    trails->fingerprint = fingerprint_text(channel->name, trails->fingerprint);
    if (channel_has_buffer(channel))
        return add_trail(trails, NULL, kept, error);

    for (const struct leg *later = leg.next; later; later = later->next) {
        if (later->channel == channel)
            return FAIL(error, RN_REFUSED, "the pull would go round a loop" ADVICE, channel->name);
    }
    if (channel->plan && channel->plan->rejecters.count)
        return FAIL(error, RN_REFUSED, "rejects are only pushed" ADVICE, channel->name);
    if (leg.depth >= MAX_DEPTH)
        return FAIL(error, RN_REFUSED, "a pull passes at most %d slets" ADVICE, MAX_DEPTH,
                    channel->name);
    size_t count = trails->count;
    list_each (output, &channel->writers, struct joint, of_channel) {
        if (runner_state(output->runner) != RUNNER_RETIRING &&
            !output->runner->kind->stands_for_pub &&
            follow_writer(trails, output, kept, error) != RN_OK)
            return RN_REFUSED;
    }
    if (trails->count == count)
        return FAIL(error, RN_REFUSED, "the pull finds no source to ask" ADVICE, channel->name);
    return RN_OK;
}

rn_status trails_find(struct trails *trails, struct channel *channel, struct error *error)
{
    return follow(trails, (struct leg){.channel = channel}, error);
}
