/* A meeting's mixers and thumbnails, as small meshes that the steward places and keeps running. */
#include "base/log.h"
#include "broker/deploy/steward.h"
#include "broker/deploy/tree.h"
#include "broker/meetings/meeting.h"
#include "connectors/wire/message.h"

#include <inttypes.h>

#define THUMBNAIL_TYPE "image/jpeg;width=160;fps=1"
#define THUMBNAIL_LINGER (60 * SECOND) /* After its stream has fallen silent. */

/* What is wanted */

struct wishes {
    const char *meeting;
    json_t *services;
    struct pool pool;
};

/* `topic` is below the meeting's. Returns the list of its inputs, to fill. */
static json_t *wish(struct wishes *wishes, const char *service, const char *kind, const char *type,
                    const char *topic)
{
    json_t *inputs = json_array();
    json_object_set_new(
        wishes->services, pool_printf(&wishes->pool, "session.%s.%s", wishes->meeting, service),
        json_pack("{ss ss ss so so}", "service", service, "kind", kind, "type", type, "topic",
                  json_sprintf("sessions/%s/%s", wishes->meeting, topic), "inputs", inputs));
    return inputs;
}

/* With no members, it takes everybody. */
static void wish_mixer(struct wishes *wishes, const char *service, const char *topic,
                       const json_t *mixer)
{
    bool is_grid = text_is(mixer, "kind", "grid");
    const json_t *members = json_object_get(mixer, "members");
    json_t *inputs = wish(wishes, service, is_grid ? "grid" : "mix", text_of(mixer, "type"), topic);
    json_t *taken = json_object();
    for (size_t i = 0; i == 0 || i < json_array_size(members); i++) {
        const char *who = json_string_value(json_array_get(members, i));
        who = who ? who : "+";
        if (!json_object_get(taken, who))
            json_array_append_new(inputs, json_sprintf("sessions/%s/%s/%s", wishes->meeting,
                                                       is_grid ? "video" : "audio", who));
        json_object_set_new(taken, who, json_true());
    }
    json_decref(taken);
}

/* A sender chooses its own name, which may suit neither a mesh nor a template. */
static void wish_thumbnail(struct wishes *wishes, const char *topic, struct bytes who)
{
    struct pool *pool = &wishes->pool;
    const char *service =
        is_plain_name(who, MEMBER_NAME_MAX_SIZE)
            ? pool_printf(pool, "thumbnail.%.*s", BYTES_ARGS(who))
            : pool_printf(pool, "thumbnail..%016" PRIx64, fingerprint_text(topic, 0));
    json_array_append_new(wish(wishes, service, "convert", THUMBNAIL_TYPE,
                               pool_printf(pool, "thumbnails/%.*s", BYTES_ARGS(who))),
                          json_string(topic));
}

json_t *services_wanted(const struct meeting *meeting, const json_t *minutes)
{
    struct wishes wishes = {text_of(minutes, "name"), .services = json_object()};
    if (!minutes_are_active(minutes))
        return wishes.services;
    const char *name;
    json_t *value;
    wish_mixer(&wishes, "mix", "mix", minutes);
    json_object_foreach (json_object_get(minutes, "mixers"), name, value)
        wish_mixer(&wishes, pool_printf(&wishes.pool, "private.%s", name),
                   pool_printf(&wishes.pool, "private/%s", name), value);

    /* After a restart, a stream gets the time to be heard again. */
    bool is_early = meeting->watch && clock_steady() - meeting->watched_since < THUMBNAIL_LINGER;
    json_object_foreach (json_object_get(minutes, "streams"), name, value) {
        struct stream stream = stream_of(bytes_of(name));
        if (bytes_are(stream.branch, "video") &&
            (is_early || meeting_has_heard(meeting, name, THUMBNAIL_LINGER)))
            wish_thumbnail(&wishes, name, stream.who);
    }
    pool_release(&wishes.pool);
    return wishes.services;
}

/* Deploying */

static const struct place nowhere = {"session", .line = 1};

static json_t *add_child(json_t *parent, const char *name, const char *const *attributes)
{
    json_t *child = tree_make(name, nowhere, attributes);
    json_array_append_new(json_object_get(parent, "children"), child);
    return json_object_get(child, "attributes");
}

/* It is one fragment, so that no frame waits for a disk between its slets. */
static json_t *write_mesh(const char *name, const json_t *service, const char *needs)
{
    json_t *mesh = tree_make("mesh", nowhere, RN_OPTIONS("name", name)), *input;
    const char *kind = text_of(service, "kind"), *type = text_of(service, "type");
    bool is_thumbnail = strcmp(kind, "convert") == 0;
    json_t *slet = add_child(mesh, "pi",
                             RN_OPTIONS("name", kind, "kind", kind, "in", "taken", "out", "made",
                                        "together", "all", is_thumbnail ? "to" : "type", type));
    if (!is_thumbnail)
        json_object_set_new(slet, "topic", json_string(text_of(service, "topic")));
    if (*needs)
        json_object_set_new(slet, "needs", json_string(needs));
    size_t index;
    json_array_foreach (json_object_get(service, "inputs"), index, input)
        add_child(mesh, "alpha",
                  RN_OPTIONS("kind", "subscribe", "topic", json_string_value(input), "out", "taken",
                             "together", "all"));
    add_child(mesh, "omega",
              RN_OPTIONS("kind", "publish", "in", "made", "together", "all", "topic",
                         is_thumbnail ? "sessions/{{topic(2)}}/thumbnails/{{topic(4)}}"
                                      : text_of(service, "topic"),
                         "retain", is_thumbnail ? "true" : "false"));
    json_t *root = tree_make("runnel", nowhere, NULL);
    json_array_append_new(json_object_get(root, "children"), mesh);
    return root;
}

/* The place of a mistake is no file of the user's, so it is cut off. */
static rn_status explain(const char *mistake, const char *kind, struct error *error)
{
    const char *cause = strstr(mistake, ": ");
    if (strstr(mistake, "has no kind"))
        return FAIL(error, RN_REFUSED,
                    "this node lacks the media plug-in, and so the kind \"%s\"; build it with "
                    "make, and keep plugins/ beside the program",
                    kind);
    return FAIL(error, RN_REFUSED, "%s", cause ? cause + 2 : mistake);
}

static rn_status deploy(struct steward *steward, const char *name, const json_t *service,
                        const json_t *minutes, struct error *error)
{
    json_t *tree = write_mesh(name, service, text_of(minutes, "needs")), *answer = NULL;
    char *file = json_dumps(tree, JSON_COMPACT);
    struct buffer options = {0};
    options_append(&options, "file", bytes_of(file));
    rn_status status = steward_deploy(steward, buffer_bytes(&options), &answer, error);
    const char *mistake = json_string_value(json_array_get(json_object_get(answer, "mistakes"), 0));
    if (mistake)
        status = explain(mistake, text_of(service, "kind"), error);
    if (status != RN_OK)
        error_prefix(error, "the service \"%s\" cannot start: ", text_of(service, "service"));
    buffer_release(&options);
    free(file);
    json_decref(answer);
    json_decref(tree);
    return status;
}

static bool is_deployed(const struct steward *steward, const char *name)
{
    return roster_find(&steward->roster, "name", name) != NULL;
}

/* A thumbnail is left to the upkeep: nobody asked for it, so nobody is refused on its account. */
rn_status services_prepare(const struct meeting *meeting, const json_t *minutes,
                           struct steward *steward, struct error *error)
{
    json_t *before = services_wanted(meeting, meeting->minutes), *service;
    json_t *after = services_wanted(meeting, minutes);
    const char *name;
    rn_status status = RN_OK;
    json_object_foreach (after, name, service) {
        if (status == RN_OK && !json_object_get(before, name) && !is_deployed(steward, name) &&
            !text_is(service, "kind", "convert"))
            status = deploy(steward, name, service, minutes, error);
    }
    json_decref(before);
    json_decref(after);
    return status;
}

/* Settling */

void meeting_note_setback(struct meeting *meeting, const char *key, const char *problem)
{
    if (!problem) {
        json_object_del(meeting->setbacks, key);
        return;
    }
    if (!text_is(json_object_get(meeting->setbacks, key), "problem", problem))
        log_error("session %s: %s", text_of(meeting->minutes, "name"), problem);
    json_object_set_new(meeting->setbacks, key,
                        json_pack("{so? sI}", "problem", json_string(problem), "retry",
                                  (json_int_t)clock_steady() + SETBACK_SPACING));
}

bool meeting_may_retry(const struct meeting *meeting, const char *key)
{
    return clock_steady() >= number_of(json_object_get(meeting->setbacks, key), "retry");
}

/* Nobody wants the rest of a live stream, so they are not drained. */
static void stop_unwanted(const struct meeting *meeting, const json_t *wanted,
                          struct steward *steward)
{
    struct buffer prefix = {0};
    buffer_printf(&prefix, "session.%s.", text_of(meeting->minutes, "name"));
    list_each (deployment, &steward->roster.deployments, struct deployment, of_roster) {
        const char *name = text_of(deployment->description, "name");
        if (bytes_start_with(bytes_of(name), prefix.data) && !json_object_get(wanted, name))
            steward_withdraw(steward, deployment);
    }
    buffer_release(&prefix);
}

/* Only one at a time, so that the rest of the upkeep gets its turn. */
static void start_missing(struct meeting *meeting, json_t *wanted, struct steward *steward)
{
    const char *name;
    json_t *service;
    json_object_foreach (wanted, name, service) {
        if (is_deployed(steward, name) || !meeting_may_retry(meeting, name))
            continue;
        struct error error;
        rn_status status = deploy(steward, name, service, meeting->minutes, &error);
        meeting_note_setback(meeting, name, status == RN_OK ? NULL : error.message);
        return;
    }
}

void services_settle(struct meeting *meeting, struct steward *steward)
{
    json_t *wanted = services_wanted(meeting, meeting->minutes), *setback;
    const char *key;
    void *next;
    json_object_foreach_safe(meeting->setbacks, next, key, setback)
    {
        if (*key && !json_object_get(wanted, key))
            json_object_del(meeting->setbacks, key);
    }
    stop_unwanted(meeting, wanted, steward);
    start_missing(meeting, wanted, steward);
    json_decref(wanted);
}
