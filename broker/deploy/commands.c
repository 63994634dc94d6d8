/* plan, deploy, undeploy and move */
#include "broker/deploy/cut.h"
#include "broker/deploy/proposal.h"
#include "channels/part.h"
#include "connectors/wire/message.h"

#include <limits.h>

#define STOPPING_TIME (8 * SECOND) /* Longer than a mesh takes to give up on draining. */

/* Mistakes are an answer, as there may be more than a message holds. */
static rn_status conclude(struct proposal *proposal, rn_status status, json_t **answer)
{
    if (status == RN_OK || proposal->mistakes.size)
        *answer = proposal_describe(proposal);
    proposal_release(proposal);
    return *answer ? RN_OK : status;
}

rn_status steward_plan(struct steward *steward, struct bytes options, json_t **answer,
                       struct error *error)
{
    struct proposal proposal;
    return conclude(&proposal, proposal_make(&proposal, steward, options, error), answer);
}

/* Deploying */

static rn_status check_names(const struct steward *steward, const json_t *meshes,
                             struct error *error)
{
    size_t index;
    json_t *mesh;
    json_array_foreach (meshes, index, mesh) {
        const char *name = text_of(mesh, "name");
        if (roster_find(&steward->roster, "name", name))
            return FAIL(error, RN_REFUSED,
                        "@%s is deployed already; change it with runnel set, or undeploy it first",
                        name);
        list_each (own, &steward->policy->meshes, struct mesh_plan, of_node) {
            if (strcmp(own->name, name) == 0)
                return FAIL(error, RN_REFUSED,
                            "this node's config has a mesh \"%s\" too; rename one", name);
        }
    }
    return RN_OK;
}

static rn_status start(struct steward *steward, json_t *mesh, const struct placing *placings,
                       struct error *error)
{
    pthread_mutex_lock(&steward->roster.lock);
    struct deployment *deployment = roster_add(&steward->roster, json_incref(mesh));
    for (size_t i = 0; i < deployment->count; i++)
        deployment->tenancies[i].option = placings[i].option;
    pthread_mutex_unlock(&steward->roster.lock);
    rn_status status = RN_OK;
    for (size_t i = 0; status == RN_OK && i < deployment->count; i++)
        status =
            steward_post(steward, deployment, &deployment->tenancies[i], placings[i].node, error);
    for (size_t i = 0; status == RN_OK && i < deployment->count; i++)
        status = steward_await(steward, &deployment->tenancies[i], error);
    return status;
}

void steward_withdraw(struct steward *steward, struct deployment *deployment)
{
    for (size_t i = 0; i < deployment->count; i++)
        steward_stop(steward, deployment, &deployment->tenancies[i], "at once");
    pthread_mutex_lock(&steward->roster.lock);
    roster_remove(&steward->roster, &deployment);
    pthread_mutex_unlock(&steward->roster.lock);
}

/* All of a file's meshes begin, or none. `first` is the earliest of them in the roster. */
static rn_status begin_all(struct steward *steward, struct list_node *first, struct error *error)
{
    rn_status status = RN_OK;
    pthread_mutex_lock(&steward->roster.lock);
    for (struct list_node *at = first; at && status == RN_OK; at = at->next) {
        struct deployment *deployment = LIST_ITEM(at, struct deployment, of_roster);
        deployment->phase = DEPLOYMENT_RUNNING;
        status = deployment_save(&steward->roster, deployment, error);
    }
    for (struct list_node *at = first; at && status != RN_OK; at = at->next)
        LIST_ITEM(at, struct deployment, of_roster)->phase = DEPLOYMENT_STARTING;
    pthread_mutex_unlock(&steward->roster.lock);
    return status;
}

rn_status steward_deploy(struct steward *steward, struct bytes options, json_t **answer,
                         struct error *error)
{
    struct proposal proposal;
    const struct list *all = &steward->roster.deployments;
    const struct list_node *before = all->last;
    rn_status status = proposal_make(&proposal, steward, options, error);
    if (status == RN_OK)
        status = check_names(steward, proposal.meshes, error);
    for (size_t i = 0; status == RN_OK && i < json_array_size(proposal.meshes); i++)
        status = start(steward, json_array_get(proposal.meshes, i), proposal.placings[i], error);
    if (status == RN_OK)
        status = begin_all(steward, before ? before->next : all->first, error);
    if (status != RN_OK && all->last != before)
        error_prefix(error, "nothing is deployed, as ");
    while (status != RN_OK && all->last != before)
        steward_withdraw(steward, LIST_ITEM(all->last, struct deployment, of_roster));
    return conclude(&proposal, status, answer);
}

/* Undeploying */

static rn_status find(const struct steward *steward, struct bytes name, struct deployment **found,
                      struct error *error)
{
    list_each (deployment, &steward->roster.deployments, struct deployment, of_roster) {
        *found = deployment;
        if (bytes_are(name, text_of(deployment->description, "name")))
            return RN_OK;
    }
    return FAIL(error, RN_NOT_FOUND,
                "no mesh \"%.*s\" was deployed at this node; runnel status lists those that were",
                BYTES_ARGS(name));
}

/* Returns whether it gave out all that it had. */
static bool retire(struct steward *steward, struct deployment *deployment, struct tenancy *tenancy)
{
    int64_t deadline = clock_steady() + STOPPING_TIME;
    pthread_mutex_lock(&steward->roster.lock);
    bool is_running = !tenancy->has_left && clock_steady() - tenancy->heard_at < LEASE;
    pthread_mutex_unlock(&steward->roster.lock);
    steward_stop(steward, deployment, tenancy, "for good");
    bool has_left = false, is_drained = false;
    for (; is_running && !has_left && clock_steady() < deadline;
         clock_sleep_until(clock_steady() + MILLISECOND)) {
        pthread_mutex_lock(&steward->roster.lock);
        has_left = tenancy->has_left;
        is_drained = has_left && tenancy->left_drained;
        pthread_mutex_unlock(&steward->roster.lock);
    }
    return is_drained;
}

static bool is_fed(const struct deployment *deployment, const char *kind, size_t fragment,
                   const bool *is_gone)
{
    size_t index;
    json_t *stream;
    json_array_foreach (json_object_get(deployment->description, kind), index, stream) {
        if ((size_t)json_integer_value(json_array_get(stream, 1)) == fragment &&
            !is_gone[json_integer_value(json_array_get(stream, 0))])
            return true;
    }
    return false;
}

/* Of those that are left, the first that no other feeds. In a ring, asides count for less. */
static size_t furthest_upstream(const struct deployment *deployment, const bool *is_gone)
{
    size_t best = SIZE_MAX;
    int least = INT_MAX;
    for (size_t i = 0; i < deployment->count; i++) {
        int intake = 2 * is_fed(deployment, "streams", i, is_gone) +
                     is_fed(deployment, "asides", i, is_gone);
        if (!is_gone[i] && intake < least) {
            best = i;
            least = intake;
        }
    }
    return best;
}

rn_status steward_undeploy(struct steward *steward, struct bytes options, json_t **answer,
                           struct error *error)
{
    struct deployment *deployment;
    if (find(steward, options_find(options, "name"), &deployment, error) != RN_OK)
        return RN_NOT_FOUND;
    json_t *undrained = json_array();
    *answer = json_pack("{ss so}", "undeployed", text_of(deployment->description, "name"),
                        "undrained", undrained);
    bool is_gone[FRAGMENTS_MAX + 1] = {0};
    for (size_t next; (next = furthest_upstream(deployment, is_gone)) != SIZE_MAX;
         is_gone[next] = true) {
        if (!retire(steward, deployment, &deployment->tenancies[next]))
            json_array_append_new(
                undrained, json_string(text_of(deployment->tenancies[next].description, "name")));
    }
    steward_withdraw(steward, deployment);
    return RN_OK;
}

/* Moving */

static rn_status find_slet(const struct steward *steward, struct bytes name,
                           struct deployment **deployment, struct tenancy **found,
                           struct error *error)
{
    if (!is_bare_part(name))
        return FAIL(error, RN_INVALID, "\"%.*s\" is not a slet; write @MESH/SLET",
                    BYTES_ARGS(name));
    struct part_address address = part_address_of(name);
    if (find(steward, address.mesh, deployment, error) != RN_OK)
        return RN_NOT_FOUND;
    for (*found = (*deployment)->tenancies;
         *found < (*deployment)->tenancies + (*deployment)->count; ++*found) {
        size_t index;
        json_t *slet;
        json_array_foreach (json_object_get((*found)->description, "slets"), index, slet) {
            if (bytes_are(address.part, json_string_value(slet)))
                return RN_OK;
        }
    }
    return FAIL(error, RN_NOT_FOUND, "the mesh has no slet \"%.*s\"; runnel status lists them",
                BYTES_ARGS(address.part));
}

static rn_status move(struct steward *steward, struct deployment *deployment,
                      struct tenancy *tenancy, struct survey *survey, const char *to,
                      struct error *error)
{
    const struct offer *offer = *to ? survey_find(survey, to, error) : NULL;
    if ((*to && !offer) || placing_check_movable(tenancy->description, survey, error) != RN_OK)
        return RN_REFUSED;
    struct buffer from = {0};
    pthread_mutex_lock(&steward->roster.lock);
    buffer_append(&from, bytes_of(tenancy->current.node));
    pthread_mutex_unlock(&steward->roster.lock);
    struct placing placing = {.only = offer ? offer->site.name : NULL,
                              .avoid = offer ? NULL : buffer_string(&from)};
    rn_status status = steward_replace(steward, deployment, tenancy, survey, placing, error);
    buffer_release(&from);
    return status == RN_OK ? steward_await(steward, tenancy, error) : status;
}

rn_status steward_move(struct steward *steward, struct bytes options, json_t **answer,
                       struct error *error)
{
    struct deployment *deployment;
    struct tenancy *tenancy;
    struct bytes name = options_find(options, "name"), given = options_find(options, "to");
    rn_status status = find_slet(steward, name, &deployment, &tenancy, error);
    if (status != RN_OK)
        return status;
    struct survey survey;
    char *to = memory_string(given.size ? given.data : "", given.size);
    status = survey_take(steward->client, &survey, error);
    if (status == RN_OK)
        status = move(steward, deployment, tenancy, &survey, to, error);
    survey_release(&survey);
    free(to);
    if (status != RN_OK) {
        error_prefix(error, "%.*s has not moved: ", BYTES_ARGS(name));
        return status;
    }
    pthread_mutex_lock(&steward->roster.lock);
    *answer = json_pack("{ss sI}", "node", tenancy->current.node, "epoch", tenancy->current.epoch);
    pthread_mutex_unlock(&steward->roster.lock);
    return RN_OK;
}
