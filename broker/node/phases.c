/* The order in which a node starts, reloads and stops. */
#include "base/log.h"
#include "broker/node/dial.h"
#include "broker/node/footprint.h"
#include "broker/node/state.h"

#include <czmq.h>

#define WAIT_FOR_LINKS (2 * SECOND)
#define WAIT_FOR_DRAIN (5 * SECOND)

static void enter(struct node *node, enum phase phase, int64_t within)
{
    node->phase = phase;
    node->phase_deadline = within == NEVER ? NEVER : clock_steady() + within;
}

static void tell_drained(void *context)
{
    uv_async_send(&((struct node *)context)->meshes_drained);
}

static void start_meshes(struct job *job)
{
    struct meshes_job *meshes_job = (struct meshes_job *)job;
    struct node *node = meshes_job->node;
    struct meshes_setup setup = {
        .plans = &node->config->meshes,
        .owner = config_share(node->config),
        .release = config_let_go,
        .zeromq = zsys_init(),
        .endpoint = INSIDE_ENDPOINT,
        .data = node->config->data,
        .records = node->config->records,
        .record_count = node->config->record_count,
        .node_name = node->broker->network.full_name,
        .taps = node->config->listen.count || node->config->links.count ? &node->taps : NULL,
        .on_drained = node->ending.once ? tell_drained : NULL,
        .context = node};
    node->status = meshes_start(&setup, &meshes_job->started, node->error);
}

static void meshes_started(struct job *job)
{
    struct node *node = ((struct meshes_job *)job)->node;
    if (node->status != RN_OK) {
        enter(node, DRAINING, 0);
        return;
    }
    node->meshes = node->meshes_job.started;
    sockets_announce(node);
    footprint_shed_code();
    enter(node, AWAITING_LINKS, WAIT_FOR_LINKS);
}

static void stop_meshes(struct job *job)
{
    struct meshes_job *meshes_job = (struct meshes_job *)job;
    office_close(meshes_job->node->office);
    meshes_job->outcome = meshes_stop(meshes_job->started);
}

static void meshes_stopped(struct job *job)
{
    struct node *node = ((struct meshes_job *)job)->node;
    struct meshes_outcome outcome = node->meshes_job.outcome;
    if (!outcome.drained)
        node->status = FAIL(node->error, RN_FAILED, "a mesh had to abandon items that were stuck");
    else if (node->ending.once && (outcome.rejected || outcome.errors))
        node->status =
            FAIL(node->error, RN_FAILED,
                 "rejected items: %llu; errors: %llu; the log above has the causes",
                 (unsigned long long)outcome.rejected, (unsigned long long)outcome.errors);
    enter(node, DRAINING, WAIT_FOR_DRAIN);
}

static void start_meshes_job(struct node *node, enum phase phase, struct job job)
{
    enter(node, phase, NEVER);
    node->meshes_job.job = job;
    node->meshes_job.node = node;
    node_start_job(node, &node->meshes_job.job);
}

void phases_begin(struct node *node)
{
    start_meshes_job(node, STARTING_MESHES, (struct job){start_meshes, meshes_started});
}

bool phases_are_serving(const struct node *node)
{
    return node->phase == AWAITING_LINKS || node->phase == SERVING;
}

void phases_advance(struct node *node, int64_t now)
{
    if (node->phase == AWAITING_LINKS &&
        (now >= node->phase_deadline || dials_are_up(node->broker))) {
        meshes_begin(node->meshes);
        enter(node, SERVING, NEVER);
    }
    bool serves = phases_are_serving(node);
    if (serves && !node->stop_wanted &&
        reloader_prepare(&node->reloader, node->broker, node->meshes))
        node_start_job(node, &node->reloader.job);
    if (serves && node->stop_wanted && !node->reloader.is_running &&
        !office_is_busy(node->office) && converter_is_idle(&node->converter)) {
        broker_begin_draining(node->broker);
        if (node->gateways)
            gateways_begin_stopping(node->gateways);
        start_meshes_job(node, STOPPING_MESHES, (struct job){stop_meshes, meshes_stopped});
    }
    if (node->phase == DRAINING &&
        (now >= node->phase_deadline || broker_is_drained(node->broker))) {
        if (node->meshes && !broker_is_drained(node->broker))
            log_warning("stopping with events that slow subscribers have not taken");
        broker_begin_draining(node->broker);
        broker_close(node->broker);
        enter(node, CLOSING, NEVER);
    }
}

enum standing phases_standing(const struct node *node)
{
    if (node->stop_wanted || node->phase > SERVING)
        return STANDING_STOPPING;
    if (node->phase == STARTING_MESHES)
        return STANDING_STARTING;
    return node->reloader.started > node->reloader.finished ? STANDING_RELOADING : STANDING_READY;
}
