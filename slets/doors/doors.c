#include "slets/doors/doors.h"

#include "base/log.h"
#include "channels/part.h"
#include "connectors/client/client.h"
#include "connectors/wire/call.h"
#include "slets/doors/desk.h"
#include "slets/taps.h"

struct doorbell {
    const struct mesh *mesh;
    uint32_t subscription;
};

static bool has_doorbell(const struct doorbells *doorbells, const struct mesh *mesh)
{
    const struct doorbell *all = (const struct doorbell *)doorbells->all.data;
    for (size_t i = 0; i < doorbells->all.size / sizeof *all; i++) {
        if (all[i].mesh == mesh)
            return true;
    }
    return false;
}

const struct mesh *doorbells_mesh(const struct doorbells *doorbells, uint32_t subscription)
{
    const struct doorbell *all = (const struct doorbell *)doorbells->all.data;
    for (size_t i = 0; i < doorbells->all.size / sizeof *all; i++) {
        if (all[i].subscription == subscription)
            return all[i].mesh;
    }
    return NULL;
}

static void drop_doorbells_of_removed(struct doorbells *doorbells, rn_client *client)
{
    struct doorbell *all = (struct doorbell *)doorbells->all.data;
    size_t kept = 0;
    for (size_t i = 0; i < doorbells->all.size / sizeof *all; i++) {
        if (all[i].mesh->plan)
            all[kept++] = all[i];
        else
            rn_unsubscribe(client, all[i].subscription);
    }
    doorbells->all.size = kept * sizeof *all;
}

static rn_status add_doorbells(struct doorbells *doorbells, const struct mesh *mesh,
                               const char *part, rn_client *client, const char *const *endings)
{
    struct buffer pattern = {0};
    rn_status status = RN_OK;
    for (const char *const *ending = endings; *ending && status == RN_OK; ending++) {
        struct doorbell doorbell = {.mesh = mesh};
        pattern.size = 0;
        buffer_printf(&pattern, "@%s/%s/%s", mesh->name, part, *ending);

        /* To subscribe to that without a wildcard would be to make a call. */
        if (*part != '+' && is_part_for(buffer_bytes(&pattern), PART_CALL)) {
            if (strchr(*ending, '/'))
                continue;
            buffer_printf(&pattern, "/#");
        }
        status = client_subscribe_early(client, pattern.data, RN_OPTIONS("retained", "false"),
                                        &doorbell.subscription);
        buffer_append(&doorbells->all, MAP_KEY(doorbell));
    }
    buffer_release(&pattern);
    return status;
}

/* The other parts of a deployed mesh are elsewhere, and must be left to answer for themselves. */
static rn_status add_doorbells_by_part(struct doorbells *doorbells, const struct mesh *mesh,
                                       rn_client *client, const char *const *endings)
{
    bool are_for_feeds = strcmp(*endings, PART_FEED) == 0;
    rn_status status = RN_OK;
    list_each (slet, &mesh->plan->slets, struct slet_plan, of_mesh) {
        if (status == RN_OK && !strchr(slet->name, ':'))
            status = add_doorbells(doorbells, mesh, slet->name, client, endings);
    }
    list_each (channel, &mesh->plan->channels, struct channel_plan, of_mesh) {
        bool is_elsewhere = are_for_feeds ? channel->is_fed_elsewhere : channel->is_copy;
        if (status == RN_OK && !is_elsewhere)
            status = add_doorbells(doorbells, mesh, channel->name, client, endings);
    }
    return status;
}

rn_status doorbells_follow(struct doorbells *doorbells, const struct meshes *meshes,
                           rn_client *client, const char *const *endings, struct error *error)
{
    drop_doorbells_of_removed(doorbells, client);
    rn_status status = RN_OK;
    list_each (mesh, &meshes->all, struct mesh, of_node) {
        if (status == RN_OK && mesh->plan && !has_doorbell(doorbells, mesh))
            status = meshes->setup.fragment
                         ? add_doorbells_by_part(doorbells, mesh, client, endings)
                         : add_doorbells(doorbells, mesh, "+", client, endings);
    }
    if (status == RN_OK)
        status = client_await_subscriptions(client);
    return status == RN_OK ? RN_OK : FAIL(error, status, "%s", rn_error(client));
}

/* A plan for a slet that no config lists, with the pool that it lies in. */
struct own_plan {
    struct slet_plan plan;
    struct checker checker;
};

static void release_own_plan(void *owner)
{
    pool_release(&((struct own_plan *)owner)->checker.pool);
    free(owner);
}

static rn_status open_own(struct meshes *meshes, struct mesh *mesh, const struct slet_kind *kind,
                          const char *topic, struct runner **runner, struct error *error)
{
    struct own_plan *own = memory_zeroed(sizeof *own);
    struct place place = {.file = "runnel"};
    topic = topic ? pool_string(&own->checker.pool, bytes_of(topic)) : NULL;
    struct xml_attribute attribute = {"topic", topic, place};
    struct xml_element element = {"omega", place, &attribute, .attribute_count = topic != NULL};
    own->plan =
        (struct slet_plan){.name = topic ? strchr(topic, '/') + 1 : kind->descriptor.name,
                           .place = place,
                           .kind = kind,
                           .descriptor = &kind->descriptor,
                           .settings = settings_read(&own->checker, &kind->descriptor, &element),
                           .input_ports = kind->descriptor.inputs};

    struct edition *edition = edition_new(own, release_own_plan);
    *runner = runner_new(meshes, mesh, &own->plan, edition);
    edition_release(&edition);
    rn_status status = runner_open(*runner, error);
    if (status != RN_OK) {
        runner_destroy(runner);
        return status;
    }
    list_append(&meshes->runners, &(*runner)->of_node); /* Of no mesh's, so reloads pass it by. */
    scheduler_wake(*runner);
    return RN_OK;
}

rn_status doors_follow(struct meshes *meshes, struct error *error)
{
    if (!meshes->setup.taps || (!meshes->desk && meshes->all.count == 0))
        return RN_OK;
    struct mesh *any = LIST_ITEM(meshes->all.first, struct mesh, of_node);
    rn_status status = RN_OK;
    if (!meshes->desk)
        status = open_own(meshes, any, &desk_kind, NULL, &meshes->desk, error);
    if (status == RN_OK && !meshes->feeder)
        status = open_own(meshes, any, &feeder_kind, NULL, &meshes->feeder, error);
    if (status == RN_OK)
        status = feeder_follow(&meshes->feeder->slet, error);
    return status == RN_OK ? desk_follow(&meshes->desk->slet, error) : status;
}

void doors_review_tap(struct meshes *meshes, struct channel *channel)
{
    extern const struct slet_kind publish_sink;
    channel->taps_generation = taps_generation(meshes->setup.taps);
    struct buffer topic = {0};
    buffer_printf(&topic, "@%s/%s/" PART_TAP, channel->mesh->name, channel->name);
    bool is_wanted = !(channel->plan && channel->plan->is_copy) &&
                     taps_want(meshes->setup.taps, buffer_bytes(&topic));

    struct error error;
    if (is_wanted && !channel->tap) {
        if (open_own(meshes, channel->mesh, &publish_sink, topic.data, &channel->tap, &error) ==
            RN_OK)
            graph_join(channel->tap, 0, channel, false);
        else
            log_error("cannot tap @%s/%s: %s", channel->mesh->name, channel->name, error.message);
    } else if (!is_wanted && channel->tap) {
        graph_set_blocks(channel->tap, false);
        runner_retire(channel->tap, NULL);
        channel->tap = NULL;
    }
    buffer_release(&topic);
}
