/* What the steward orders hosts to do. */
#include "base/base64.h"
#include "broker/access.h"
#include "broker/deploy/cut.h"
#include "broker/deploy/steward.h"
#include "slets/runtime/checkpoint_file.h"

#define LOOK_AGAIN (2 * MILLISECOND)
#define REMINDER_SPACING (2 * SECOND)

enum {
    ORDER_MAX_SIZE = PAYLOAD_MAX_SIZE - KIB
};

/* Rules */

/* An edge is not done with an item that is held back or summed up, so it cannot do either. */
static rn_status check_rules(const struct rules *rules, const char *role, const char *channel,
                             struct error *error)
{
    if (!rules->count)
        return FAIL(
            error, RN_REFUSED,
            "the role \"%s\" may not subscribe to %s; give it an <allow> in this node's config",
            role, channel);
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i]->window || pipeline_plan_delay(rules->items[i]->plan))
            return FAIL(error, RN_REFUSED,
                        "the role \"%s\" gets %s with a delay or as aggregates, which a deployed "
                        "slet cannot; share it by URI",
                        role, channel);
    }
    return RN_OK;
}

static rn_status add_rules(const struct steward *steward, const json_t *outlet, json_t *by_edge,
                           struct error *error)
{
    const char *role = text_of(outlet, "role"), *channel = text_of(outlet, "channel");
    struct rules rules = {0};
    struct buffer packed = {0}, encoded = {0};
    roles_find_rules(steward->policy, role, 1 << ACTION_SUBSCRIBE, bytes_of(channel), &rules);
    rn_status status = check_rules(&rules, role, channel, error);
    rules_pack(status == RN_OK ? &rules : &(struct rules){0}, &packed);
    base64url_encode(&encoded, buffer_bytes(&packed));
    json_object_set_new(by_edge, text_of(outlet, "edge"), json_string(buffer_string(&encoded)));
    buffer_release(&packed);
    buffer_release(&encoded);
    rules_release(&rules);
    return status;
}

rn_status steward_find_rules(const struct steward *steward, const json_t *option, json_t **rules,
                             struct error *error)
{
    const json_t *elements = json_object_get(json_object_get(option, "tree"), "children");
    const json_t *mesh = json_array_get(elements, json_array_size(elements) - 1);
    rn_status status = RN_OK;
    size_t index;
    json_t *child;
    *rules = json_object();
    json_array_foreach (json_object_get(mesh, "children"), index, child) {
        const json_t *attributes = json_object_get(child, "attributes");
        struct error fault;
        if (text_is(attributes, "kind", "outlet") && *text_of(attributes, "role") &&
            add_rules(steward, attributes, *rules, &fault) != RN_OK)
            status = FAIL(error, RN_REFUSED, "%s", fault.message);
    }
    return status;
}

json_int_t rules_digest(const json_t *rules)
{
    char *text = json_dumps(rules, JSON_COMPACT);
    json_int_t digest = (json_int_t)(checkpoint_digest(bytes_of(text)) >> 1);
    free(text);
    return digest;
}

/* Orders */

static void send_order(struct steward *steward, const char *node, json_t *order)
{
    if (strcmp(node, steward->roster.name) == 0)
        host_take_order(steward->host, order, true);
    else
        tell_post(steward->client, TO_HOST, node, (struct told){.head = order});
}

static json_t *order_for(const struct deployment *deployment, const struct tenancy *tenancy)
{
    return json_pack("{ss ss ss sI}", "mesh", text_of(deployment->description, "name"), "id",
                     text_of(deployment->description, "id"), "fragment",
                     text_of(tenancy->description, "name"), "epoch", tenancy->last_epoch);
}

rn_status steward_post(struct steward *steward, struct deployment *deployment,
                       struct tenancy *tenancy, const char *node, struct error *error)
{
    const json_t *fragment = tenancy->description;
    const json_t *option = json_array_get(json_object_get(fragment, "options"), tenancy->option);
    json_t *rules;
    steward_find_rules(steward, option, &rules, &(struct error){0});

    pthread_mutex_lock(&steward->roster.lock);
    posting_clear(&tenancy->pending);
    tenancy->pending = (struct posting){memory_string(node, strlen(node)), ++tenancy->last_epoch,
                                        rules_digest(rules)};
    tenancy->pending_until = clock_steady() + STARTING_TIME;
    rn_status status = deployment_save(&steward->roster, deployment, error);
    json_t *order = order_for(deployment, tenancy);
    json_object_update_new(
        order, json_pack("{ss sb sb sb so so so so}", "coordinator", steward->roster.name,
                         "is_pinned", flag_of(fragment, "is_pinned"), "is_privileged",
                         flag_of(deployment->description, "is_privileged"), "is_running",
                         deployment->phase == DEPLOYMENT_RUNNING, "tree",
                         json_deep_copy(json_object_get(option, "tree")), "copies",
                         json_deep_copy(json_object_get(fragment, "copies")), "doors",
                         json_deep_copy(json_object_get(fragment, "doors")), "rules", rules));
    if (status == RN_OK && json_dumpb(order, NULL, 0, JSON_COMPACT) > ORDER_MAX_SIZE)
        status =
            FAIL(error, RN_REFUSED, "%s is over 4 MiB with its scripts; put those in a package",
                 text_of(fragment, "name"));
    if (status != RN_OK)
        posting_clear(&tenancy->pending);
    pthread_mutex_unlock(&steward->roster.lock);
    if (status == RN_OK)
        send_order(steward, node, json_deep_copy(order));
    json_decref(tenancy->order);
    tenancy->order = order;
    tenancy->remind_at = clock_steady() + REMINDER_SPACING;
    return status;
}

static bool is_out_of_reach(struct steward *steward, const char *node)
{
    struct survey survey;
    struct error unused;
    bool is_out = survey_take(steward->client, &survey, &unused) == RN_OK &&
                  !survey_find(&survey, node, &unused);
    survey_release(&survey);
    return is_out;
}

void steward_remind(struct steward *steward, struct tenancy *tenancy)
{
    pthread_mutex_lock(&steward->roster.lock);
    const char *awaited = clock_steady() >= tenancy->remind_at ? tenancy->pending.node : NULL;
    char *node = awaited ? memory_string(awaited, strlen(awaited)) : NULL;
    pthread_mutex_unlock(&steward->roster.lock);
    if (!node)
        return;
    bool is_lost = is_out_of_reach(steward, node);
    tenancy->remind_at = clock_steady() + REMINDER_SPACING;
    pthread_mutex_lock(&steward->roster.lock);
    if (tenancy->pending.node && is_lost) {
        tenancy_note_failure(tenancy, node, "that node has gone out of reach");
        posting_clear(&tenancy->pending);
    } else if (tenancy->pending.node) {
        send_order(steward, node, json_deep_copy(tenancy->order));
    }
    pthread_mutex_unlock(&steward->roster.lock);
    free(node);
}

void steward_stop(struct steward *steward, struct deployment *deployment, struct tenancy *tenancy,
                  const char *how)
{
    pthread_mutex_lock(&steward->roster.lock);
    const struct posting postings[] = {tenancy->current, tenancy->pending};
    for (const struct posting *each = postings; each < postings + COUNT_OF(postings); each++) {
        json_t *order = each->node ? order_for(deployment, tenancy) : NULL;
        json_object_set_new(order, "stop", json_string(how));
        if (order)
            send_order(steward, each->node, order);
    }
    pthread_mutex_unlock(&steward->roster.lock);
}

rn_status steward_await(struct steward *steward, struct tenancy *tenancy, struct error *error)
{
    const char *name = text_of(tenancy->description, "name");
    for (;; clock_sleep_until(clock_steady() + LOOK_AGAIN)) {
        steward_remind(steward, tenancy);
        pthread_mutex_lock(&steward->roster.lock);
        bool is_current = tenancy->current.epoch == tenancy->last_epoch && !tenancy->has_left;
        rn_status status = RN_TIMEOUT;
        if (is_current && tenancy->status)
            status = RN_OK;
        else if (!is_current && !tenancy->pending.node)
            status = FAIL(error, RN_FAILED, "%s could not start at %s: %s", name,
                          tenancy->failed_at, tenancy->failure);
        else if (is_current && clock_steady() - tenancy->heard_at > LEASE_LAPSED)
            status =
                FAIL(error, RN_FAILED, "%s fell silent as it started at %s; see that node's log",
                     name, tenancy->current.node);
        else if (clock_steady() > tenancy->pending_until)
            status =
                FAIL(error, RN_FAILED, "%s did not start within 15 s at %s; see that node's log",
                     name, is_current ? tenancy->current.node : tenancy->pending.node);
        if (status == RN_FAILED)
            posting_clear(&tenancy->pending);
        pthread_mutex_unlock(&steward->roster.lock);
        if (status != RN_TIMEOUT)
            return status;
    }
}

rn_status steward_replace(struct steward *steward, struct deployment *deployment,
                          struct tenancy *tenancy, struct survey *survey, struct placing placing,
                          struct error *error)
{
    struct pool pool = {0};
    struct placing *placings = pool_zeroed(&pool, deployment->count * sizeof *placings);
    pthread_mutex_lock(&steward->roster.lock);
    for (size_t i = 0; i < deployment->count; i++) {
        const struct tenancy *other = &deployment->tenancies[i];
        const char *node = other->pending.node ? other->pending.node : other->current.node;
        placings[i] = (struct placing){pool_string(&pool, bytes_of(node ? node : "")),
                                       .option = other->option};
    }
    pthread_mutex_unlock(&steward->roster.lock);
    struct placing *own = &placings[tenancy - deployment->tenancies];
    placing.only = flag_of(tenancy->description, "is_pinned") ? own->node : placing.only;
    placing.option = tenancy->option;
    *own = placing;

    /* It is better to miss a target than not to run. */
    struct buffer unused = {0};
    rn_status status =
        placing_choose(deployment->description, survey, placings, true, &unused, error);
    if (status != RN_OK)
        status = placing_choose(deployment->description, survey, placings, false, &unused, error);
    if (status == RN_OK)
        status = steward_post(steward, deployment, tenancy, own->node, error);
    buffer_release(&unused);
    pool_release(&pool);
    return status;
}
