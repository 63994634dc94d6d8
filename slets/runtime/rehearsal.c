#include "slets/runtime/rehearsal.h"

#include "slets/runtime/state.h"

enum {
    ALARMS_MAX = 1000000 /* In one step of the clock. */
};

static void discard(struct slet *slet, size_t port, struct items *items)
{
    (void)port;
    slet_count_out(slet, items->count);
}

static const struct slet_kind idle_kind = {
    .descriptor = {.name = "given"}, .state_size = 1, .receive = discard};

static const struct slet_plan giver_plan = {
    .name = "given", .kind = &idle_kind, .descriptor = &idle_kind.descriptor};

const struct slet_kind *rehearsal_kind(const struct slet_plan *plan)
{
    if (plan->descriptor->inputs && plan->descriptor->outputs)
        return plan->kind;
    return plan->kind->in_tests ? plan->kind->in_tests : &idle_kind;
}

static void settle(struct meshes *meshes)
{
    scheduler_deliver(meshes);
    while (meshes->ready.count)
        uv_run(&meshes->loop, UV_RUN_NOWAIT);
}

rn_status rehearsal_begin(struct rehearsal *rehearsal, const struct mesh_plan *plan,
                          struct error *error)
{
    rehearsal->plan = *plan;
    rehearsal->plans = (struct list){0};
    rehearsal->plan.of_node = (struct list_node){0};
    list_append(&rehearsal->plans, &rehearsal->plan.of_node);
    struct meshes_setup setup = {.plans = &rehearsal->plans, .rehearsal = rehearsal};
    rn_status status = meshes_start(&setup, &rehearsal->meshes, error);
    if (status != RN_OK)
        return status;

    struct meshes *meshes = rehearsal->meshes;
    rehearsal->giver =
        runner_new(meshes, mesh_obtain(meshes, plan->name), &giver_plan, meshes->edition);
    runner_enlist(rehearsal->giver);
    meshes->begun = true;
    settle(meshes);
    return RN_OK;
}

void rehearsal_give(struct rehearsal *rehearsal, const char *channel, const struct event *item)
{
    struct mesh *mesh = rehearsal->giver->mesh;
    struct items *items = NULL;
    items_add(&items, item);
    if (channel)
        channel_put(channel_find(mesh, bytes_of(channel)), items, rehearsal->giver);
    list_each (runner, &mesh->runners, struct runner, of_mesh) {
        if (!channel && runner_is_source(runner) && runner->kind->receive)
            runner->kind->receive(&runner->slet, 0, items);
    }
    items_release(&items);
    settle(rehearsal->meshes);
}

static struct runner *first_due(const struct meshes *meshes, int64_t time)
{
    struct runner *first = NULL;
    list_each (runner, &meshes->runners, struct runner, of_node) {
        if (runner->alarm && runner->alarm <= time && (!first || runner->alarm < first->alarm))
            first = runner;
    }
    return first;
}

rn_status rehearsal_advance(struct rehearsal *rehearsal, int64_t time, struct error *error)
{
    unsigned alarms = 0;
    for (struct runner *due; (due = first_due(rehearsal->meshes, time));) {
        if (++alarms > ALARMS_MAX)
            return FAIL(error, RN_FAILED,
                        "the timer of %s has gone off %d times with no item given; try less time",
                        due->name, ALARMS_MAX);
        rehearsal->now = due->alarm;
        due->alarm = 0;
        scheduler_wake(due);
        settle(rehearsal->meshes);
    }
    if (time > rehearsal->now)
        rehearsal->now = time;
    return RN_OK;
}

struct meshes_outcome rehearsal_end(struct rehearsal *rehearsal)
{
    struct meshes_outcome outcome = meshes_stop(rehearsal->meshes);
    meshes_destroy(&rehearsal->meshes);
    return outcome;
}
