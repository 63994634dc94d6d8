/* The life of a node's meshes, as other threads see it. */
#include "base/clock.h"
#include "slets/runtime/buffering.h"
#include "slets/runtime/checkpoint_file.h"
#include "slets/runtime/state.h"

#include <signal.h>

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
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void close_all(struct meshes *meshes)
{
    list_each (runner, &meshes->runners, struct runner, of_node)
        runner_close(runner);
    buffering_write_out(meshes);
    json_t *last_status = meshes_status(meshes);
    pthread_mutex_lock(&meshes->shape);
    meshes->last_status = last_status;
    pthread_mutex_unlock(&meshes->shape);

    list_each (runner, &meshes->runners, struct runner, of_node)
        runner_destroy(&runner);
    uv_walk(&meshes->loop, close_handle, NULL);
    uv_run(&meshes->loop, UV_RUN_DEFAULT);
    uv_loop_close(&meshes->loop);
}

static rn_status prepare(struct meshes *meshes, struct edition *first, struct error *error)
{
    int failure = uv_async_init(&meshes->loop, &meshes->bell, scheduler_on_bell);
    if (failure)
        return FAIL(error, RN_FAILED, "cannot start the meshes: %s", uv_strerror(failure));
    uv_idle_init(&meshes->loop, &meshes->turns);
    uv_timer_init(&meshes->loop, &meshes->deadline);
    uv_timer_init(&meshes->loop, &meshes->second);
    uv_timer_init(&meshes->loop, &meshes->upkeep);
    meshes->key_subject = subject_new();
    uv_timer_start(&meshes->second, status_take_rates, 1000, 1000);

    rn_status status = reload_apply(meshes, meshes->setup.plans, first, NULL, error);
    if (status == RN_OK)
        status = checkpoints_start(meshes, error);
    return status;
}

static rn_status start(const struct meshes_setup *setup, struct edition *first,
                       struct meshes **started, struct error *error)
{
    struct meshes *meshes = *started = memory_zeroed(sizeof *meshes);
    meshes->setup = *setup;
    meshes->outcome.drained = true;
    pthread_mutex_init(&meshes->shape, NULL);
    meshes->epoch = setup->rehearsal ? 0 : clock_epoch(clock_steady);
    meshes->host = (struct slet_host){
        .once = setup->on_drained != NULL, .passage = passage_new(), .fragment = setup->fragment};
    int failure = uv_loop_init(&meshes->loop);
    if (failure) {
        meshes_destroy(started);
        return FAIL(error, RN_FAILED, "cannot start the meshes: %s", uv_strerror(failure));
    }
    meshes->loop.data = meshes;

    rn_status status = prepare(meshes, first, error);
    if (status == RN_OK && !setup->rehearsal)
        status = start_thread(meshes, error);
    if (status != RN_OK) {
        close_all(meshes);
        meshes_destroy(started);
    }
    return status;
}

rn_status meshes_start(const struct meshes_setup *setup, struct meshes **started,
                       struct error *error)
{
    struct edition *first = edition_new(setup->owner, setup->release);
    rn_status status = start(setup, first, started, error);
    edition_release(&first);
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

struct reload {
    struct errand errand;
    const struct list *plans;
    struct edition *edition;
    struct buffer *changes;
    rn_status status;
    struct error *error;
};

static void run_reload(struct meshes *meshes, struct errand *errand)
{
    struct reload *reload = (struct reload *)errand;
    reload->status =
        reload_apply(meshes, reload->plans, reload->edition, reload->changes, reload->error);
    edition_release(&reload->edition);
    checkpoints_review(meshes);
}

rn_status meshes_reload(struct meshes *meshes, const struct list *plans, void *owner,
                        void (*release)(void *owner), struct buffer *changes, struct error *error)
{
    struct reload reload = {.errand.run = run_reload,
                            .plans = plans,
                            .edition = edition_new(owner, release),
                            .changes = changes,
                            .error = error};
    sem_init(&reload.errand.done, 0, 0);
    atomic_store(&meshes->errand, &reload.errand);
    uv_async_send(&meshes->bell);
    while (sem_wait(&reload.errand.done) != 0)
        continue;
    sem_destroy(&reload.errand.done);
    return reload.status;
}

void meshes_choose_ending(struct meshes *meshes, enum ending ending)
{
    meshes->ending = ending;
}

int64_t meshes_processor_time(const struct meshes *meshes)
{
    clockid_t clock;
    struct timespec used = {0};
    if (pthread_getcpuclockid(meshes->thread, &clock) == 0)
        clock_gettime(clock, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

struct meshes_outcome meshes_stop(struct meshes *meshes)
{
    atomic_store(&meshes->asked_to_stop, true);
    uv_async_send(&meshes->bell);
    if (meshes->setup.rehearsal)
        run(meshes);
    else
        pthread_join(meshes->thread, NULL);
    if (meshes->ending == ENDING_USUAL)
        checkpoints_stop(meshes);
    close_all(meshes);
    return meshes->outcome;
}

void meshes_destroy(struct meshes **meshes)
{
    if (!*meshes)
        return;
    list_each (mesh, &(*meshes)->all, struct mesh, of_node)
        mesh_destroy(*meshes, mesh);
    json_decref((*meshes)->last_status);
    checkpoint_file_destroy(&(*meshes)->checkpoints.file);
    edition_release(&(*meshes)->edition);
    passage_destroy(&(*meshes)->host.passage);
    buffer_release(&(*meshes)->deliveries);
    subject_destroy(&(*meshes)->key_subject);
    buffer_release(&(*meshes)->key);
    pthread_mutex_destroy(&(*meshes)->shape);
    free(*meshes);
    *meshes = NULL;
}
