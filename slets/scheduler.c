/* Gives slets their turns, and finds the moment at which nothing is left to do. */
#include "slets/runtime.h"

enum {
    STOP_INTAKE_MILLISECONDS = 3000, /* How long subscriptions are still read after a stop, */
    STOP_OUTPUT_MILLISECONDS = 2000, /* and how much longer the sinks then have. */
};

static void deliver(struct meshes *meshes)
{
    struct buffer *queue = &meshes->deliveries;
    for (size_t at = 0; at < queue->size; at += sizeof(struct delivery)) {
        struct delivery delivery; /* A copy, since receive() may move the queue. */
        memcpy(&delivery, queue->data + at, sizeof delivery);
        tally_add(&delivery.to->in, delivery.items->count);
        delivery.to->plan->kind->receive(&delivery.to->slet, delivery.port, delivery.items);
        items_release(&delivery.items);
    }
    queue->size = 0;
}

static void end(struct runner *runner)
{
    if (!runner->ended && runner_is_source(runner) && !runner->plan->kind->catch_up)
        runner->meshes->open_sources--;
    runner->ended = true;
}

static void take_turn(struct runner *runner)
{
    struct meshes *meshes = runner->meshes;
    runner->deferred = runner_is_source(runner) && (runner->blockers || !meshes->begun);
    if (runner->deferred || runner->ended) {
        if (runner->watches)
            uv_poll_stop(&runner->poll); /* It would go on firing. */
        return;
    }
    if (runner->watches && !uv_is_active((uv_handle_t *)&runner->poll))
        uv_poll_start(&runner->poll, UV_READABLE, scheduler_on_readable);

    enum progress progress = runner->plan->kind->work(&runner->slet);
    meshes->caught_up &= progress != SLET_BUSY && meshes->deliveries.size == 0;
    deliver(meshes);
    if (progress == SLET_BUSY)
        scheduler_wake(runner);
    else if (progress == SLET_ENDED)
        end(runner);
}

/* With every sink confirmed, items can only be in the broker, on their way from one mesh to the
 * next. So all is drained once every subscription has caught up, and none found anything. */
static bool is_drained(struct meshes *meshes)
{
    if (meshes->open_sources || meshes->ready.count || meshes->loaded)
        return false;
    if (meshes->caught_up)
        return true;
    meshes->caught_up = true;
    for (struct runner *at = meshes->runners; at < meshes->runners + meshes->count; at++) {
        if (at->plan->kind->catch_up && !at->ended) {
            meshes->caught_up &= at->plan->kind->catch_up(&at->slet);
            scheduler_wake(at);
        }
    }
    return meshes->ready.count == 0;
}

static void review(struct meshes *meshes)
{
    bool owes_news = meshes->setup.on_drained && meshes->begun && !meshes->announced;
    if (!(owes_news || meshes->stopping) || !is_drained(meshes))
        return;
    if (meshes->stopping) {
        uv_stop(&meshes->loop);
    } else {
        meshes->announced = true;
        meshes->setup.on_drained(meshes->setup.context);
    }
}

/* One turn each, and then back to the loop, so that no busy slet starves another. */
static void on_idle(uv_idle_t *turns)
{
    struct meshes *meshes = turns->loop->data;
    for (size_t left = meshes->ready.count; left > 0; left--)
        take_turn(LIST_POP(&meshes->ready, struct runner, of_ready));
    review(meshes);
    if (!meshes->ready.count)
        uv_idle_stop(turns);
}

void scheduler_wake(struct runner *runner)
{
    struct meshes *meshes = runner->meshes;
    if (!list_holds(&meshes->ready, &runner->of_ready))
        list_append(&meshes->ready, &runner->of_ready);
    uv_idle_start(&meshes->turns, on_idle);
}

void scheduler_on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events; /* A failure shows when the slet reads. */
    scheduler_wake(poll->data);
}

/* Stopping */

static void on_output_deadline(uv_timer_t *deadline)
{
    struct meshes *meshes = deadline->loop->data;
    meshes->abandoned |= meshes->loaded > 0;
    uv_stop(&meshes->loop);
}

static void on_intake_deadline(uv_timer_t *deadline)
{
    struct meshes *meshes = deadline->loop->data;
    for (struct runner *at = meshes->runners; at < meshes->runners + meshes->count; at++) {
        if (!runner_is_source(at))
            continue;
        if (!at->ended && (at->deferred || list_holds(&meshes->ready, &at->of_ready))) {
            slet_fail(&at->slet, "stopped while events were still waiting for it");
            meshes->abandoned = true;
        }
        end(at);
    }
    uv_timer_start(deadline, on_output_deadline, STOP_OUTPUT_MILLISECONDS, 0);
    uv_idle_start(&meshes->turns, on_idle);
}

static void begin_stopping(struct meshes *meshes)
{
    meshes->stopping = true;
    meshes->caught_up = false;
    for (struct runner *at = meshes->runners; at < meshes->runners + meshes->count; at++) {
        if (runner_is_source(at) && (!at->plan->kind->catch_up || !meshes->begun))
            end(at);
    }
    uv_timer_start(&meshes->deadline, on_intake_deadline, STOP_INTAKE_MILLISECONDS, 0);
}

void scheduler_on_bell(uv_async_t *bell)
{
    struct meshes *meshes = bell->loop->data;
    if (!meshes->begun && atomic_load(&meshes->asked_to_begin)) {
        meshes->begun = true;
        for (struct runner *at = meshes->runners; at < meshes->runners + meshes->count; at++) {
            if (runner_is_source(at))
                scheduler_wake(at);
        }
    }
    if (!meshes->stopping && atomic_load(&meshes->asked_to_stop))
        begin_stopping(meshes);
    uv_idle_start(&meshes->turns, on_idle);
}
