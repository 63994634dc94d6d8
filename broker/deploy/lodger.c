#include "broker/deploy/lodger.h"

#include "base/files.h"
#include "base/folders.h"
#include "base/log.h"
#include "broker/deploy/permission.h"
#include "broker/deploy/tell.h"
#include "connectors/listener.h"
#include "slets/fragment/fragment.h"

#include <czmq.h>

/* Between renewals, while the other fragments start. It grows with the wait, or hundreds of them
 * would keep their coordinator too busy to hear the last. */
#define UNTIL_GO (10 * MILLISECOND)

/* The meshes take it over. */
struct reading {
    struct config *policy;
    struct draft draft;
};

struct stay {
    struct lodger *lodger;
    const json_t *order;
    const char *coordinator;
    bool is_pinned;
    struct buffer label, folder;
    struct buffer base; /* Where the paths of another node's order start. */
    json_t *uses;
    struct fragment_terms terms;
    struct meshes *meshes;

    rn_client *client, *vault; /* The second is for checkpoints, and so for the meshes' thread. */
    bool has_begun, may_begin;
    int64_t leased_until, measured_at, processor_time;
};

/* Talking to the registrar */

static json_t *heading(const struct stay *stay, const char *verb)
{
    const json_t *order = stay->order;
    return json_pack("{ss ss ss sI}", "verb", verb, "id", text_of(order, "id"), "fragment",
                     text_of(order, "fragment"), "epoch", number_of(order, "epoch"));
}

/* The caller releases the answer's head. A refusal of the epoch dismisses it. */
static rn_status ask(struct stay *stay, rn_client *client, struct told told, struct told *answer,
                     struct error *error)
{
    int64_t patience = client == stay->vault ? LEASE : LEASE / 3; /* A renewal gets more tries. */
    rn_status status = tell_ask(client, stay->coordinator, told, patience, answer, error);
    if (status != RN_OK || !*text_of(answer->head, "refusal"))
        return status;
    if (!text_is(answer->head, "verdict", "retry"))
        lodger_dismiss(stay->lodger, text_is(answer->head, "verdict", "stale") && stay->is_pinned
                                         ? DISMISSED_FOR_NOW
                                         : DISMISSED_AT_ONCE);
    return FAIL(error, RN_REFUSED, "%s", text_of(answer->head, "refusal"));
}

static rn_status load(void *context, struct buffer *checkpoint, struct error *error)
{
    struct stay *stay = context;
    stay->leased_until = clock_steady() + LEASE;
    rn_status status = RN_OK;
    for (bool has_more = true; status == RN_OK && has_more;) {
        struct told request = {heading(stay, "fetch"), {0}, {0}}, answer;
        json_object_set_new(request.head, "offset", json_integer((json_int_t)checkpoint->size));
        status = ask(stay, stay->vault, request, &answer, error);
        buffer_append(checkpoint, answer.body);
        has_more = flag_of(answer.head, "has_more");
        stay->may_begin = text_is(answer.head, "verdict", "go");
        json_decref(answer.head);
    }
    return status;
}

static rn_status store(void *context, struct bytes checkpoint, struct bytes marks,
                       struct error *error)
{
    struct stay *stay = context;
    rn_status status = RN_OK;
    for (struct reader rest = reader_of(checkpoint); status == RN_OK && rest.rest.size;) {
        struct told request = {heading(stay, "store"), .marks = marks}, answer;
        json_object_set_new(request.head, "offset",
                            json_integer((json_int_t)(checkpoint.size - rest.rest.size)));
        request.body = read_fixed(
            &rest, rest.rest.size < CHECKPOINT_PART_SIZE ? rest.rest.size : CHECKPOINT_PART_SIZE);
        json_object_set_new(request.head, "has_more", json_boolean(rest.rest.size));
        status = ask(stay, stay->vault, request, &answer, error);
        json_decref(answer.head);
    }
    if (status == RN_REFUSED && stay->meshes)
        meshes_choose_ending(stay->meshes, stay->lodger->dismissal ? ENDING_AT_ONCE : ENDING_USUAL);
    return status;
}

static void renew(struct stay *stay)
{
    int64_t now = clock_steady(), used = meshes_processor_time(stay->meshes);
    json_t *status = meshes_status(stay->meshes);
    struct told request = {heading(stay, "renew"), {0}, {0}}, answer;
    json_object_set(request.head, "status", json_array_get(status, 0));
    json_decref(status);
    if (now - stay->measured_at >= SECOND) {
        if (stay->measured_at)
            json_object_set_new(request.head, "load",
                                json_real((double)(used - stay->processor_time) /
                                          (double)(now - stay->measured_at)));
        stay->measured_at = now;
        stay->processor_time = used;
    }
    if (ask(stay, stay->client, request, &answer, &(struct error){0}) == RN_OK) {
        stay->leased_until = now + LEASE;
        stay->may_begin |= text_is(answer.head, "verdict", "go");
    }
    json_decref(answer.head);
}

static void take_leave(struct stay *stay, const char *failure, bool is_drained)
{
    json_t *head = heading(stay, "leave");
    json_object_set_new(head, "failure", json_string(failure));
    json_object_set_new(head, "is_drained", json_boolean(is_drained));
    struct told answer;
    tell_ask(stay->client, stay->coordinator, (struct told){.head = head}, LEASE / 3, &answer,
             &(struct error){0});
    json_decref(answer.head);
}

/* Starting */

static struct config *latest_policy(struct lodging *lodging)
{
    pthread_mutex_lock(&lodging->lock);
    struct config *policy = config_share(lodging->policy);
    pthread_mutex_unlock(&lodging->lock);
    return policy;
}

static rn_status check_allowed(const struct stay *stay, struct error *error)
{
    struct config *policy = latest_policy(stay->lodger->lodging);
    struct allowance allowance = {policy->host_terms, flag_of(stay->order, "is_own"),
                                  flag_of(stay->order, "is_privileged")};
    rn_status status = uses_check(stay->uses, &allowance, error);
    list_each (mesh, &policy->meshes, struct mesh_plan, of_node) {
        if (text_is(stay->order, "mesh", mesh->name))
            status = FAIL(error, RN_REFUSED, "its own config has a mesh of that name");
    }
    if (*text_of(stay->order, "rival"))
        status = FAIL(error, RN_REFUSED, "it runs a mesh of that name for %s; rename one",
                      text_of(stay->order, "rival"));
    config_destroy(&policy);
    return status;
}

static void release_reading(void *owner)
{
    struct reading *reading = owner;
    draft_release(&reading->draft);
    config_destroy(&reading->policy);
    free(reading);
}

static void note_parts(struct stay *stay, const struct draft *draft)
{
    const struct mesh_plan *mesh = LIST_ITEM(draft->meshes.first, struct mesh_plan, of_node);
    list_each (slet, &mesh->slets, struct slet_plan, of_mesh)
        uses_add(stay->uses, draft, slet);
    list_each (channel, &mesh->channels, struct channel_plan, of_mesh) {
        channel->is_copy = is_listed_in(stay->order, "copies", channel->name);
        channel->is_fed_elsewhere = !is_listed_in(stay->order, "doors", channel->name);
    }
}

static rn_status read_order(struct stay *stay, struct reading *reading, struct error *error)
{
    const struct config *config = stay->lodger->lodging->config;
    struct pool pool = {0};
    const char *files = reading->policy->host_terms.files;
    if (!flag_of(stay->order, "is_own"))
        buffer_printf(&stay->base, "%s%s", files ? files : config->data, files ? "" : "/files");
    struct draft_terms terms = {
        .tree = json_object_get(stay->order, "tree"),
        .folders = {pool_printf(&pool, "%s/scripts", buffer_string(&stay->folder)),
                    stay->base.size ? buffer_string(&stay->base) : NULL},
        .is_fragment = true,
        .node = reading->policy,
        .client = stay->client};
    struct buffer report = {0};
    rn_status status = draft_read(&reading->draft, &terms, &report);
    if (status != RN_OK)
        error_set(error, "%.*s", (int)strcspn(buffer_string(&report), "\n"), report.data);
    else if (reading->draft.meshes.count != 1)
        status = FAIL(error, RN_INVALID, "a fragment is of one mesh");
    else
        note_parts(stay, &reading->draft);
    if (status == RN_OK)
        status = check_allowed(stay, error);
    if (status == RN_OK && terms.folders.base && uses_are_local(stay->uses))
        status = folder_make(terms.folders.base, error);
    buffer_release(&report);
    pool_release(&pool);
    return status;
}

static rn_status start(struct stay *stay, struct error *error)
{
    struct lodging *lodging = stay->lodger->lodging;
    stay->terms = (struct fragment_terms){
        (uint64_t)number_of(stay->order, "epoch"), json_object_get(stay->order, "rules"),
        stay->is_pinned ? NULL : load, stay->is_pinned ? NULL : store, stay};
    rn_status status = tell_connect(NULL, NULL, &stay->client, error);
    if (status == RN_OK && !stay->is_pinned)
        status = tell_connect(NULL, NULL, &stay->vault, error);
    struct reading *reading = memory_zeroed(sizeof *reading);
    reading->policy = latest_policy(lodging);
    if (status == RN_OK)
        status = read_order(stay, reading, error);
    if (status != RN_OK) {
        release_reading(reading);
        return status;
    }
    struct meshes_setup setup = {.plans = &reading->draft.meshes,
                                 .owner = reading,
                                 .release = release_reading,
                                 .zeromq = zsys_init(),
                                 .endpoint = INSIDE_ENDPOINT,
                                 .data = buffer_string(&stay->folder),
                                 .records = lodging->config->records,
                                 .record_count = lodging->config->record_count,
                                 .node_name = lodging->name,
                                 .taps = lodging->taps,
                                 .fragment = &stay->terms};
    struct meshes *meshes = NULL;
    status = meshes_start(&setup, &meshes, error);
    stay->meshes = meshes;
    return status;
}

/* A pinned one then starts with the node, whether or not its coordinator is there. */
static void begin(struct stay *stay)
{
    stay->has_begun = true;
    meshes_begin(stay->meshes);
    log_info("%s runs here, for %s", buffer_string(&stay->label), stay->coordinator);
    if (!stay->is_pinned || flag_of(stay->order, "is_kept"))
        return;
    struct buffer path = {0};
    char *text = json_dumps(stay->order, JSON_COMPACT);
    buffer_printf(&path, "%s/" ORDER_FILE, stay->folder.data); /* The meshes read it too. */
    if (!file_place(path.data, bytes_of(text), PLACE_OVER))
        log_error("cannot write %s: %s; after a restart, it will wait for %s", path.data,
                  strerror(errno), stay->coordinator);
    free(text);
    buffer_release(&path);
}

/* Running */

static void pause_for(struct lodger *lodger, int64_t span)
{
    int64_t until = clock_steady() + span;
    sem_clockwait(&lodger->bell, CLOCK_MONOTONIC,
                  &(struct timespec){until / SECOND, until % SECOND});
}

/* Returns when it has been dismissed, or else with why it must stop. */
static rn_status run(struct stay *stay, struct error *error)
{
    struct lodger *lodger = stay->lodger;
    stay->may_begin |= flag_of(stay->order, "is_kept");
    if (stay->is_pinned)
        stay->leased_until = clock_steady() + LEASE; /* It needs one only until it has begun. */
    for (int64_t arrived = clock_steady(); !lodger->dismissal;) {
        meshes_set_epoch(stay->meshes, lodger->lodging->epoch);
        if (stay->may_begin && !stay->has_begun)
            begin(stay);
        renew(stay);
        if (!(stay->is_pinned && stay->has_begun) && clock_steady() > stay->leased_until) {
            lodger_dismiss(lodger, stay->is_pinned ? DISMISSED_FOR_NOW : DISMISSED_AT_ONCE);
            return FAIL(error, RN_UNREACHABLE, "its lease has lapsed, as %s does not answer",
                        stay->coordinator);
        }
        if (check_allowed(stay, error) != RN_OK)
            return RN_REFUSED;
        int64_t until_go = earlier(UNTIL_GO + (clock_steady() - arrived) / 4, RENEWAL_SPACING);
        if (stay->has_begun || !stay->may_begin)
            pause_for(lodger, stay->has_begun ? RENEWAL_SPACING : until_go);
    }
    return RN_OK;
}

static bool stop(struct stay *stay)
{
    int dismissal = stay->lodger->dismissal;
    meshes_choose_ending(stay->meshes, dismissal == DISMISSED_AT_ONCE    ? ENDING_AT_ONCE
                                       : dismissal == DISMISSED_FOR_GOOD ? ENDING_FOR_GOOD
                                                                         : ENDING_USUAL);
    bool is_drained = meshes_stop(stay->meshes).drained;
    meshes_destroy(&stay->meshes);
    return is_drained;
}

static void tidy(struct stay *stay)
{
    bool has_state =
        stay->has_begun || flag_of(stay->order, "is_running") || flag_of(stay->order, "is_kept");
    if (!stay->is_pinned || stay->lodger->dismissal >= DISMISSED_AT_ONCE || !has_state)
        folder_remove(buffer_string(&stay->folder));
    rn_client_destroy(&stay->client);
    rn_client_destroy(&stay->vault);
    json_decref(stay->uses);
    buffer_release(&stay->label);
    buffer_release(&stay->base);
    buffer_release(&stay->folder);
}

static void *lodge(void *context)
{
    struct lodger *lodger = context;
    const json_t *order = lodger->order;
    lodger_destroy(&lodger->predecessor);
    struct stay stay = {lodger, order, text_of(order, "coordinator"), flag_of(order, "is_pinned"),
                        .uses = json_array()};
    buffer_printf(&stay.label, "@%s/%s", text_of(order, "mesh"), text_of(order, "fragment"));
    buffer_printf(&stay.folder, "%s/" HOSTED_FOLDER "/%s@%s@%s@%08x", lodger->lodging->config->data,
                  text_of(order, "mesh"), text_of(order, "fragment"), text_of(order, "id"),
                  (unsigned)fingerprint_text(lodger->lodging->name, 0));

    struct error error = {""};
    rn_status status = start(&stay, &error);
    if (status == RN_OK)
        status = run(&stay, &error);
    bool is_drained = stay.meshes && stop(&stay);
    if (status != RN_OK)
        log_warning("%s does not run here: %s", stay.label.data, error.message);
    else if (stay.has_begun)
        log_info("%s no longer runs here", stay.label.data);
    if (stay.client && status != RN_UNREACHABLE)
        take_leave(&stay, status == RN_OK ? "" : error.message, is_drained);
    tidy(&stay);
    lodger->has_ended = true;
    return NULL;
}

/* For other threads */

static void release(struct lodger *lodger)
{
    sem_destroy(&lodger->bell);
    json_decref(lodger->order);
    free(lodger);
}

struct lodger *lodger_new(struct lodging *lodging, json_t *order, struct lodger *predecessor)
{
    struct lodger *lodger = memory_zeroed(sizeof *lodger);
    lodger->order = order;
    lodger->lodging = lodging;
    lodger->predecessor = predecessor;
    sem_init(&lodger->bell, 0, 0);
    if (predecessor)
        lodger_dismiss(predecessor,
                       flag_of(order, "is_pinned") ? DISMISSED_FOR_NOW : DISMISSED_AT_ONCE);
    if (pthread_create(&lodger->thread, NULL, lodge, lodger) == 0)
        return lodger;
    lodger_destroy(&lodger->predecessor);
    release(lodger);
    return NULL;
}

void lodger_dismiss(struct lodger *lodger, enum dismissal dismissal)
{
    atomic_compare_exchange_strong(&lodger->dismissal, &(int){NOT_DISMISSED}, (int)dismissal);
    sem_post(&lodger->bell);
}

void lodger_destroy(struct lodger **lodger)
{
    if (!*lodger)
        return;
    lodger_dismiss(*lodger, DISMISSED_FOR_NOW);
    pthread_join((*lodger)->thread, NULL);
    release(*lodger);
    *lodger = NULL;
}
