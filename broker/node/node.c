/* The routing thread's loop, and all that wakes it: sockets, jobs, signals and time. */
#include "broker/node/node.h"

#include "base/log.h"
#include "base/open_files.h"
#include "broker/node/dial.h"
#include "broker/node/entrances.h"
#include "broker/node/footprint.h"
#include "broker/node/kept_links.h"
#include "broker/node/state.h"

#include <czmq.h>
#include <unistd.h>

static struct moment moment_now(void)
{
    int64_t epoch = clock_epoch(clock_steady), steady = clock_steady();
    return (struct moment){steady, steady + epoch};
}

struct work {
    uv_work_t request;
    struct node *node;
    struct job *job;
};

static void run_work(uv_work_t *request)
{
    struct job *job = ((struct work *)request)->job;
    job->run(job);
}

static void finish_work(uv_work_t *request, int status)
{
    (void)status;
    struct work *work = (struct work *)request;
    broker_set_time(work->node->broker, moment_now());
    work->job->finish(work->job);
    free(work);
}

void node_start_job(void *context, struct job *job)
{
    struct work *work = memory_resize(NULL, sizeof *work);
    work->node = context;
    work->job = job;
    uv_queue_work(&work->node->loop, &work->request, run_work, finish_work);
}

static void add_to_status(void *context, json_t *status)
{
    const struct node *node = context;
    sockets_add_to_status(node, status);
    if (node->phase == STARTING_MESHES)
        json_object_set_new(status, "starting", json_true());
    json_object_set_new(status, "meshes",
                        node->meshes ? meshes_status(node->meshes) : json_array());
    office_add_to_status(node->office, status);
    converter_add_to_status(&node->converter, status);
}

static rn_status run_command(void *context, const char *name, struct bytes options, json_t **answer,
                             struct error *error)
{
    struct node *node = context;
    rn_status status = office_command(node->office, name, options, answer, error);
    return status == RN_END ? reloader_command(&node->reloader, name, options, answer, error)
                            : status;
}

static void note_tap(void *context, struct bytes pattern, bool is_added)
{
    taps_change(&((struct node *)context)->taps, pattern, is_added);
}

static void wake_only(uv_timer_t *timer)
{
    (void)timer;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* Runs each time the loop is about to wait, whatever woke it. */
static void take_turn(uv_prepare_t *turn)
{
    struct node *node = turn->data;
    struct moment now = moment_now();
    broker_set_time(node->broker, now);
    listener_receive(node->listener);
    dials_receive(node->broker, now.steady);
    if (node->gateways)
        gateways_receive(node->gateways, node->gateways_are_readable, now.steady,
                         now.steady + broker_epoch(node->broker));
    node->gateways_are_readable = false;

    int64_t deadline = broker_turn(node->broker);
    if (node->gateways && broker_is_linked(node->broker))
        gateways_note_link(node->gateways);
    if (node->gateways)
        deadline = earlier(deadline, gateways_send(node->gateways));
    if (node->meshes)
        meshes_set_epoch(node->meshes, broker_epoch(node->broker));
    phases_advance(node, now.steady);
    supervisor_tell(&node->supervisor, phases_standing(node));
    struct job *job =
        node->phase == SERVING && !node->stop_wanted ? office_turn(node->office, &deadline) : NULL;
    if (job)
        node_start_job(node, job);
    if (phases_are_serving(node) &&
        (job = converter_turn(&node->converter, node->stop_wanted, &deadline)))
        node_start_job(node, job);
    if (node->phase == CLOSING) {
        if (node->gateways)
            gateways_stop(node->gateways);
        dials_close(node->broker);
        uv_walk(&node->loop, close_handle, NULL); /* The loop ends when its jobs have. */
        return;
    }

    deadline = listener_send(node->listener) ? 0 : earlier(deadline, node->phase_deadline);
    deadline = earlier(deadline, dials_follow(node->broker, &node->loop));
    int64_t wait = deadline > now.steady ? deadline - now.steady : 0;
    uv_timer_start(&node->alarm, wake_only, (uint64_t)((wait + MILLISECOND - 1) / MILLISECOND), 0);
    if (wait)
        vigil_keep(&node->vigil, uv_backend_fd(&node->loop), now.steady);
}

static void on_meshes_drained(uv_async_t *async)
{
    ((struct node *)async->data)->stop_wanted = true;
}

static void stop(struct node *node)
{
    if (!node->stop_wanted)
        log_info("stopping");
    node->stop_wanted = true;
}

static void on_input(uv_poll_t *input, int status, int ready)
{
    (void)ready;
    ssize_t size = status == 0 ? read(STDIN_FILENO, (char[256]){0}, 256) : 0;
    if (size > 0 || (size < 0 && errno == EAGAIN))
        return;
    uv_poll_stop(input);
    stop(input->data);
}

static void watch_input(struct node *node)
{
    if (uv_poll_init(&node->loop, &node->input, STDIN_FILENO) != 0) {
        stop(node); /* It is a file, which has ended as much as it ever will. */
        return;
    }
    node->input.data = node;
    uv_poll_start(&node->input, UV_READABLE, on_input);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct node *node = handle->data;
    if (number == SIGHUP) {
        node->reloader.is_wanted = true;
        broker_set_time(node->broker, moment_now());
        audit_management(node->broker, &(struct identity){IDENTITY_OWNER, .name = "SIGHUP"},
                         bytes_of("reload"), NULL);
        return;
    }
    stop(node);
}

static void start_loop(struct node *node)
{
    static const int signals[COUNT_OF(node->signals)] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        uv_signal_init(&node->loop, &node->signals[i]);
        node->signals[i].data = node;
        uv_signal_start(&node->signals[i], on_signal, signals[i]);
    }
    if (node->ending.with_stdin)
        watch_input(node);
    uv_timer_init(&node->loop, &node->alarm);
    uv_async_init(&node->loop, &node->meshes_drained, on_meshes_drained);
    uv_prepare_init(&node->loop, &node->turn);
    node->turn.data = node->meshes_drained.data = node;
    uv_prepare_start(&node->turn, take_turn);
    phases_begin(node);
}

static void prepare_process(void)
{
    open_files_raise_limit();
    footprint_tune_heap();
    footprint_shed_code();

    /* A thread for every job that can run at once, so that a commit never waits for a filter. */
    setenv("UV_THREADPOOL_SIZE", "14", true);

    zsys_handler_set(NULL); /* Signals are the loop's. */

    /* Each slet that is a client takes one, and each fragment several. The default is 1,024. */
    zsys_set_max_sockets(8192);
}

rn_status node_run(const struct config *config, struct node_ending ending, struct error *error)
{
    prepare_process();
    struct node node = {.config = config,
                        .ending = ending,
                        .reloader.running = config,
                        .taps = TAPS_EMPTY,
                        .error = error};
    int failure = uv_loop_init(&node.loop);
    if (failure)
        return FAIL(error, RN_FAILED, "cannot start: %s", uv_strerror(failure));
    supervisor_open(&node.supervisor);

    struct broker_host host = {.context = &node,
                               .keyring = &node.keyring,
                               .start_job = node_start_job,
                               .add_to_status = add_to_status,
                               .run_command = run_command,
                               .note_tap = note_tap,
                               .keep_links = kept_links_save,
                               .read_gauge = capacity_gauge_read,
                               .describe_capacity = capacity_describe,
                               .read_steady = clock_steady};
    node.status = keyring_open(&node.keyring, config, error);
    if (node.status == RN_OK)
        node.status = broker_new(config, &host, moment_now(), &node.broker, error);
    if (node.status == RN_OK) {
        node.office = office_new(config, node.broker, &node.taps);
        node.converter.broker = node.broker;
        node.status = sockets_open(&node);
    }
    if (node.status == RN_OK)
        start_loop(&node);
    else
        uv_walk(&node.loop, close_handle, NULL);
    uv_run(&node.loop, UV_RUN_DEFAULT);

    if (node.meshes)
        meshes_destroy(&node.meshes);
    reloader_release(&node.reloader);
    office_destroy(&node.office);
    gateways_destroy(&node.gateways);
    broker_destroy(&node.broker);
    entrances_release(&node.keyring);
    for (size_t i = 0; i < config->listen.count; i++)
        keyring_take_pass_back(&node.keyring, config->listen.items[i]);
    beacon_destroy(&node.beacon);
    listener_destroy(&node.listener);
    supervisor_close(&node.supervisor);
    uv_loop_close(&node.loop);
    /* The pool's threads would otherwise outlast the exit handlers of plug-ins' libraries, and
     * libcrypto could then no longer free what it keeps for each. */
    uv_library_shutdown();
    return node.status;
}
