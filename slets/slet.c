/* What the runtime does for a slet that asks. */
#include "base/clock.h"
#include "base/log.h"
#include "connectors/client/client.h"
#include "slets/runtime.h"

#include <inttypes.h>
#include <stdarg.h>

#define LOG_WINDOW (10 * SECOND)

enum {
    LOG_WINDOW_LINES = 10
};

static struct runner *runner_of(struct slet *slet)
{
    return (struct runner *)slet;
}

void slet_emit(struct slet *slet, size_t port, struct items **items)
{
    struct runner *runner = runner_of(slet);
    if (!*items)
        return;
    tally_add(&runner->out, (*items)->count);
    list_each (output, &runner->plan->outputs, struct binding, of_slet) {
        if (output->port != port)
            continue;
        list_each (reader, &output->channel->readers, struct binding, of_channel) {
            struct delivery delivery = {&runner->peers[reader->slet->index], reader->port,
                                        items_share(*items)};
            buffer_append(&runner->meshes->deliveries,
                          (struct bytes){(const char *)&delivery, sizeof delivery});
        }
    }
    items_release(items);
}

/* Waking */

void slet_wake(struct slet *slet)
{
    scheduler_wake(runner_of(slet));
}

static void on_timer(uv_timer_t *timer)
{
    scheduler_wake(timer->data);
}

void slet_wake_after(struct slet *slet, int64_t delay)
{
    uint64_t milliseconds = delay > 0 ? (uint64_t)((delay - 1) / MILLISECOND) + 1 : 1;
    uv_timer_start(&runner_of(slet)->timer, on_timer, milliseconds, 0);
}

rn_status slet_watch(struct slet *slet, int descriptor, struct error *error)
{
    struct runner *runner = runner_of(slet);
    if (runner->watches)
        return RN_OK;
    int failure = uv_poll_init(&runner->meshes->loop, &runner->poll, descriptor);
    if (failure)
        return FAIL(error, RN_FAILED, "cannot wait for input: %s", uv_strerror(failure));
    runner->watches = true;
    runner->poll.data = runner;
    uv_poll_start(&runner->poll, UV_READABLE, scheduler_on_readable);
    return RN_OK;
}

/* Back-pressure */

/* Puts each slet that feeds this one, and that the walk has not seen, after it in the walk. */
static void visit_feeders(struct runner *runner, uint64_t visit)
{
    list_each (input, &runner->plan->inputs, struct binding, of_slet) {
        list_each (writer, &input->channel->writers, struct binding, of_channel) {
            struct runner *feeder = &runner->peers[writer->slet->index];
            if (feeder->visit != visit) {
                feeder->visit = visit;
                feeder->next_to_visit = runner->next_to_visit;
                runner->next_to_visit = feeder;
            }
        }
    }
}

static void block_upstream(struct runner *start, bool blocks)
{
    start->visit = ++start->meshes->visits;
    start->next_to_visit = NULL;
    for (struct runner *at = start; at; at = at->next_to_visit) {
        visit_feeders(at, start->visit);
        at->blockers = blocks ? at->blockers + 1 : at->blockers - 1;
        if (!at->blockers && at->deferred)
            scheduler_wake(at);
    }
}

void slet_set_load(struct slet *slet, enum load load)
{
    struct runner *runner = runner_of(slet);
    runner->meshes->loaded += load != LOAD_NONE;
    runner->meshes->loaded -= runner->load != LOAD_NONE;
    if ((load == LOAD_BACKLOGGED) != (runner->load == LOAD_BACKLOGGED))
        block_upstream(runner, load == LOAD_BACKLOGGED);
    runner->load = load;
}

int64_t slet_time(struct slet *slet)
{
    const struct meshes *meshes = runner_of(slet)->meshes;
    return clock_steady() + atomic_load_explicit(&meshes->epoch, memory_order_relaxed);
}

/* Counting */

void slet_count_in(struct slet *slet, uint64_t count)
{
    tally_add(&runner_of(slet)->in, count);
}

void slet_count_out(struct slet *slet, uint64_t count)
{
    tally_add(&runner_of(slet)->out, count);
}

void runner_end_log_window(struct runner *runner)
{
    if (runner->complaints > LOG_WINDOW_LINES)
        log_warning("@%s/%s: %" PRIu64 " more like those were not logged; in all, %" PRIu64
                    " rejected and %" PRIu64 " errors",
                    runner->mesh_name, runner->plan->name, runner->complaints - LOG_WINDOW_LINES,
                    tally_read(&runner->rejected), tally_read(&runner->errors));
    runner->complaints = 0;
}

static bool may_log(struct runner *runner)
{
    int64_t now = clock_steady();
    if (now >= runner->log_window_end) {
        runner_end_log_window(runner);
        runner->log_window_end = now + LOG_WINDOW;
    }
    return ++runner->complaints <= LOG_WINDOW_LINES;
}

void slet_reject(struct slet *slet, uint64_t count, const char *reason)
{
    struct runner *runner = runner_of(slet);
    if (may_log(runner))
        log_warning("@%s/%s: rejected %" PRIu64 " item%s: %s", runner->mesh_name,
                    runner->plan->name, count, count == 1 ? "" : "s", reason);
    tally_add(&runner->rejected, count);
}

void slet_fail(struct slet *slet, const char *format, ...)
{
    struct runner *runner = runner_of(slet);
    if (may_log(runner)) {
        struct error error;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error.message, sizeof error.message, format, arguments);
        va_end(arguments);
        log_error("@%s/%s: %s", runner->mesh_name, runner->plan->name, error.message);
    }
    tally_add(&runner->errors, 1);
}

rn_status slet_connect(struct slet *slet, rn_client **client, struct error *error)
{
    const struct meshes_setup *setup = &runner_of(slet)->meshes->setup;
    *client = client_new_in(setup->zeromq);
    rn_status status = rn_connect(*client, setup->endpoint);
    if (status != RN_OK)
        return FAIL(error, status, "%s", rn_error(*client));
    return slet_watch(slet, rn_descriptor(*client), error);
}
