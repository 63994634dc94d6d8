/* The life of a node's meshes, as other threads see it. */
#include "base/clock.h"
#include "base/log.h"
#include "slets/runtime.h"

#include <signal.h>

static void add_runners(struct meshes *meshes, const struct mesh_plan *mesh)
{
    struct runner *peers = meshes->runners + meshes->count;
    list_each (plan, &mesh->slets, struct slet_plan, of_mesh) {
        struct runner *runner = &meshes->runners[meshes->count++];
        runner->slet = (struct slet){plan->settings, plan->filter, &meshes->host, NULL};
        if (plan->kind->state_size)
            runner->slet.state = memory_zeroed(plan->kind->state_size);
        runner->plan = plan;
        runner->peers = peers;
        runner->meshes = meshes;
        runner->mesh_name = mesh->name;
        uv_timer_init(&meshes->loop, &runner->timer);
        runner->timer.data = runner;
        meshes->open_sources += runner_is_source(runner) && !plan->kind->catch_up;
    }
    list_each (channel, &mesh->channels, struct channel_plan, of_mesh) {
        if (!channel->readers.count)
            log_warning("%s:%u: nobody reads channel \"%s\", so its items end there",
                        channel->place.file, channel->place.line, channel->name);
    }
}

static rn_status open_slets(struct meshes *meshes, bool sources, struct error *error)
{
    for (struct runner *at = meshes->runners; at < meshes->runners + meshes->count; at++) {
        const struct slet_plan *plan = at->plan;
        if (runner_is_source(at) != sources)
            continue;
        at->opened = true;
        rn_status status = plan->kind->open ? plan->kind->open(&at->slet, error) : RN_OK;
        if (status != RN_OK) {
            error_prefix(error, "%s:%u: ", plan->place.file, plan->place.line);
            return status;
        }
    }
    return RN_OK;
}

static void *run(void *argument)
{
    struct meshes *meshes = argument;
    uv_run(&meshes->loop, UV_RUN_DEFAULT);
    return NULL;
}

static rn_status start_thread(struct meshes *meshes, struct error *error)
{
    sigset_t all, previous; /* The node's signals are not for this thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(&meshes->thread, NULL, run, meshes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (failure)
        return FAIL(error, RN_FAILED, "cannot start the meshes' thread: %s", strerror(failure));
    pthread_setname_np(meshes->thread, "meshes");
    return RN_OK;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    uv_close(handle, NULL);
}

/* The handles go first, so that no descriptor is closed while it is watched. */
static void close_all(struct meshes *meshes)
{
    uv_walk(&meshes->loop, close_handle, NULL);
    uv_run(&meshes->loop, UV_RUN_DEFAULT);
    uv_loop_close(&meshes->loop);
    for (struct runner *at = meshes->runners; at < meshes->runners + meshes->count; at++) {
        runner_end_log_window(at);
        if (at->opened && at->plan->kind->close)
            at->plan->kind->close(&at->slet);
        free(at->slet.state);
    }
}

static rn_status prepare(struct meshes *meshes, struct error *error)
{
    int failure = uv_async_init(&meshes->loop, &meshes->bell, scheduler_on_bell);
    if (failure)
        return FAIL(error, RN_FAILED, "cannot start the meshes: %s", uv_strerror(failure));
    uv_idle_init(&meshes->loop, &meshes->turns);
    uv_timer_init(&meshes->loop, &meshes->deadline);

    size_t count = 0;
    list_each (mesh, meshes->setup.plans, struct mesh_plan, of_node)
        count += mesh->slets.count;
    meshes->runners = memory_zeroed((count + 1) * sizeof *meshes->runners);
    list_each (mesh, meshes->setup.plans, struct mesh_plan, of_node)
        add_runners(meshes, mesh);

    /* Sources first, so that a missing input leaves no empty output behind. */
    rn_status status = open_slets(meshes, true, error);
    return status == RN_OK ? open_slets(meshes, false, error) : status;
}

rn_status meshes_start(const struct meshes_setup *setup, struct meshes **started,
                       struct error *error)
{
    struct meshes *meshes = *started = memory_zeroed(sizeof *meshes);
    meshes->setup = *setup;
    meshes->epoch = clock_epoch(clock_steady);
    meshes->host = (struct slet_host){.once = setup->on_drained != NULL, .passage = passage_new()};
    int failure = uv_loop_init(&meshes->loop);
    if (failure) {
        meshes_destroy(started);
        return FAIL(error, RN_FAILED, "cannot start the meshes: %s", uv_strerror(failure));
    }
    meshes->loop.data = meshes;

    rn_status status = prepare(meshes, error);
    if (status == RN_OK)
        status = start_thread(meshes, error);
    if (status != RN_OK) {
        close_all(meshes);
        meshes_destroy(started);
    }
    return status;
}

void meshes_begin(struct meshes *meshes)
{
    atomic_store(&meshes->asked_to_begin, true);
    uv_async_send(&meshes->bell);
}

void meshes_set_epoch(struct meshes *meshes, int64_t epoch)
{
    atomic_store_explicit(&meshes->epoch, epoch, memory_order_relaxed);
}

static json_t *slet_status(const struct runner *runner)
{
    return json_pack("{ss ss sI sI sI sI}", "name", runner->plan->name, "kind",
                     runner->plan->descriptor->name, "in", (json_int_t)tally_read(&runner->in),
                     "out", (json_int_t)tally_read(&runner->out), "rejected",
                     (json_int_t)tally_read(&runner->rejected), "errors",
                     (json_int_t)tally_read(&runner->errors));
}

json_t *meshes_status(const struct meshes *meshes)
{
    json_t *all = json_array();
    const struct runner *runner = meshes->runners;
    list_each (mesh, meshes->setup.plans, struct mesh_plan, of_node) {
        json_t *slets = json_array();
        for (size_t i = 0; i < mesh->slets.count; i++)
            json_array_append_new(slets, slet_status(runner++));
        json_array_append_new(all, json_pack("{ss so}", "name", mesh->name, "slets", slets));
    }
    return all;
}

struct meshes_outcome meshes_stop(struct meshes *meshes)
{
    atomic_store(&meshes->asked_to_stop, true);
    uv_async_send(&meshes->bell);
    pthread_join(meshes->thread, NULL);
    close_all(meshes);

    struct meshes_outcome outcome = {.drained = !meshes->abandoned};
    for (size_t i = 0; i < meshes->count; i++) {
        outcome.rejected += tally_read(&meshes->runners[i].rejected);
        outcome.errors += tally_read(&meshes->runners[i].errors);
    }
    return outcome;
}

void meshes_destroy(struct meshes **meshes)
{
    if (!*meshes)
        return;
    passage_destroy(&(*meshes)->host.passage);
    buffer_release(&(*meshes)->deliveries);
    free((*meshes)->runners);
    free(*meshes);
    *meshes = NULL;
}
