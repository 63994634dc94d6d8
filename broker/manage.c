#include "broker/manage.h"

#include "broker/backlog.h"
#include "broker/manage/clients.h"
#include "broker/manage/directory.h"
#include "broker/manage/holders.h"
#include "broker/manage/linking.h"
#include "broker/manage/referral.h"
#include "broker/manage/resources.h"
#include "broker/manage/sharing.h"
#include "broker/manage/topic_list.h"
#include "broker/manage/trace.h"
#include "broker/packages/repository.h"
#include "broker/recording/cursor.h"
#include "broker/report.h"
#include "broker/session.h"
#include "broker/state.h"

enum {
    ANSWER_PART_SIZE = 1 * MIB
};

static const struct command {
    const char *name;
    enum action action;
    bool tells_path;
    bool tells_privilege; /* Whether the asker may change the config too, as an option. */
    bool is_audited;      /* As all are that take `manage`. */
    bool is_for_host;     /* Which runs it, in place of `run`. */
    rn_status (*run)(struct broker *broker, struct bytes options, json_t **answer,
                     struct error *error);

    /* In place of `run`, where the answer depends on who asks. */
    rn_status (*run_for)(const struct broker *broker, const struct identity *asker,
                         struct bytes options, json_t **answer, struct error *error);

    /* A further check. Whoever passes it may ask all brokers at once, even without `manage`. */
    rn_status (*admit)(const struct broker *broker, const struct identity *asker,
                       struct bytes options, struct error *error);
} commands[] = {
    {"backlog", ACTION_INSPECT, .run = report_backlog},
    {"calendar", ACTION_INSPECT, .is_for_host = true},
    {"check", ACTION_CONFIGURE, .is_for_host = true},
    {"clients", ACTION_INSPECT, .run_for = clients_list},
    {"config", ACTION_CONFIGURE, .is_for_host = true, .is_audited = true},
    {"cursors", ACTION_INSPECT, .run = cursors_report},
    {"deploy", ACTION_MANAGE, .is_for_host = true, .tells_privilege = true},
    {"directory", ACTION_INSPECT, .run_for = directory_list},
    {"forget", ACTION_MANAGE, .run = cursors_forget},
    {"holders", ACTION_INSPECT, .run = holders_report, .admit = holders_admit},
    {"invite", ACTION_MANAGE, .run = sharing_invite},
    {"kinds", ACTION_INSPECT, .is_for_host = true},
    {"link", ACTION_MANAGE, .run = linking_add},
    {"move", ACTION_MANAGE, .is_for_host = true},
    {"name", ACTION_INSPECT, .run = report_name},
    {"package", ACTION_INSPECT, .is_for_host = true},
    {"plan", ACTION_MANAGE, .is_for_host = true, .tells_privilege = true},
    {"reload", ACTION_MANAGE, .is_for_host = true},
    {"repository", ACTION_INSPECT, .run = repository_report},
    {"resources", ACTION_INSPECT, .run = resources_report},
    {"revoke", ACTION_MANAGE, .run = sharing_revoke},
    {"save", ACTION_CONFIGURE, .is_for_host = true, .is_audited = true},
    {"session", ACTION_MANAGE, .is_for_host = true},
    {"sessions", ACTION_INSPECT, .is_for_host = true},
    {"share", ACTION_MANAGE, .run = sharing_add},
    {"shares", ACTION_MANAGE, .run = sharing_report},
    {"status", ACTION_INSPECT, .run = report_status},
    {"topics", ACTION_INSPECT, .run_for = topic_list},
    {"trace", ACTION_INSPECT, .run = trace_topic, .tells_path = true},
    {"undeploy", ACTION_MANAGE, .is_for_host = true},
    {"unlink", ACTION_MANAGE, .run = linking_remove},
    {"whoami", ACTION_INSPECT, .run_for = report_asker},
};

/* Only these options are known to hold no secret. An endpoint may end in one, which is cut off. */
static struct buffer subject_of(const struct command *command, struct bytes options)
{
    static const char *const shown[] = {"node",     "name", "scope",  "role", "write", "link",
                                        "endpoint", "path", "action", "who",  "mixer"};
    struct buffer subject = {0};
    buffer_printf(&subject, "%s", command->name);
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        struct bytes value = options_find(options, shown[i]);
        if (value.size)
            buffer_printf(&subject, " %s=%.*s", shown[i], BYTES_ARGS(value));
    }
    return subject;
}

static void audit_command(struct broker *broker, const struct identity *identity,
                          const struct command *command, struct bytes options, const char *failure)
{
    if ((command->action != ACTION_MANAGE && !command->is_audited) ||
        options_find(options, "ticket").data)
        return;
    struct buffer subject = subject_of(command, options);
    audit_management(broker, identity, buffer_bytes(&subject), failure);
    buffer_release(&subject);
}

static void audit_refused_command(struct broker *broker, const struct identity *identity,
                                  const struct command *command, struct bytes options,
                                  const char *reason)
{
    struct buffer subject = subject_of(command, options);
    audit_refusal(broker, identity, action_name(command->action), buffer_bytes(&subject), reason);
    buffer_release(&subject);
}

static rn_status find_permitted(struct broker *broker, const struct identity *identity,
                                struct bytes name, struct bytes options,
                                const struct command **found, struct error *error)
{
    for (*found = commands; *found < commands + COUNT_OF(commands); ++*found) {
        if (!bytes_are(name, (*found)->name))
            continue;
        rn_status status = access_check(broker, identity, (*found)->action, name, error);
        if (status == RN_OK && (*found)->admit)
            status = (*found)->admit(broker, identity, options, error);
        if (status != RN_OK)
            audit_refused_command(broker, identity, *found, options, error->message);
        return status;
    }
    return FAIL(error, RN_NOT_FOUND,
                "this broker, of version " RN_VERSION ", has no command \"%.*s\"",
                BYTES_ARGS(name));
}

static rn_status run_at_host(struct broker *broker, const struct identity *identity,
                             const struct command *command, struct bytes given, json_t **answer,
                             struct error *error)
{
    if (!broker->host.run_command)
        return FAIL(error, RN_REFUSED, "this broker has no config file");
    struct buffer options = {0};
    if (command->tells_privilege) /* First, as that is the one that counts. */
        options_append(&options, "is-privileged",
                       bytes_of(access_check(broker, identity, ACTION_CONFIGURE,
                                             bytes_of(command->name), error) == RN_OK
                                    ? "true"
                                    : "false"));
    buffer_append(&options, given);
    rn_status status = broker->host.run_command(broker->host.context, command->name,
                                                buffer_bytes(&options), answer, error);
    buffer_release(&options);
    return status;
}

rn_status manage_run(struct broker *broker, const struct identity *identity, struct bytes command,
                     struct bytes options, struct bytes path, json_t **answer, struct error *error)
{
    const struct command *found;
    *answer = NULL;
    rn_status status = find_permitted(broker, identity, command, options, &found, error);
    if (status != RN_OK)
        return status;
    /* What a client of another broker may read is not known here. */
    if (path.size && found->run_for == topic_list && options_find(options, "values").data)
        return FAIL(error, RN_REFUSED,
                    "a node gives values only to its own clients; ask it directly");
    status = found->is_for_host ? run_at_host(broker, identity, found, options, answer, error)
             : found->run       ? found->run(broker, options, answer, error)
                                : found->run_for(broker, identity, options, answer, error);
    audit_command(broker, identity, found, options, status == RN_OK ? NULL : error->message);
    if (status == RN_OK && found->tells_path)
        json_object_set_new(*answer, "path", trace_path(path));
    return status;
}

rn_status manage_encode(rn_status status, json_t **answer, const struct error *error,
                        struct buffer *text)
{
    char *json = status == RN_OK ? report_encode(*answer) : NULL;
    bool is_spoilt = status == RN_OK && !json;
    buffer_append(text, bytes_of(json        ? json
                                 : is_spoilt ? "the broker could not put its answer together"
                                             : error->message));
    free(json);
    json_decref(*answer);
    *answer = NULL;
    return is_spoilt ? RN_FAILED : status;
}

void manage_answer(struct session *session, uint64_t id, rn_status status, struct bytes text)
{
    struct reader rest = reader_of(text);
    do {
        bool continues = rest.rest.size > ANSWER_PART_SIZE;
        struct bytes part = read_fixed(&rest, continues ? ANSWER_PART_SIZE : rest.rest.size);
        session_send(session, &(struct message){.type = MESSAGE_ANSWER,
                                                .id = id,
                                                .code = status,
                                                .flags = continues ? ANSWER_CONTINUES : 0,
                                                .text = part});
    } while (rest.rest.size);
}

void manage_take(struct session *session, const struct message *request)
{
    const struct command *command;
    json_t *answer = NULL;
    struct error error;
    rn_status status;
    if (options_find(request->options, "node").data) {
        status = find_permitted(session->broker, &session->identity, request->text,
                                request->options, &command, &error);
        bool is_open = status == RN_OK && command->admit &&
                       bytes_are(options_find(request->options, "node"), "*");
        if (status == RN_OK && !is_open &&
            !access_may_oversee(session->broker, &session->identity)) {
            status = FAIL(&error, RN_REFUSED,
                          "asking another node takes a role that allows manage; leave out --node");
            audit_refused_command(session->broker, &session->identity, command, request->options,
                                  error.message);
        }
        if (status == RN_OK && command->is_for_host && command->action == ACTION_INSPECT &&
            bytes_are(options_find(request->options, "node"), "*"))
            status =
                FAIL(&error, RN_INVALID, "%s asks one broker at a time; name one", command->name);
        if (status == RN_OK) {
            status = referral_start(session, request, command->action, &error);
            audit_command(session->broker, &session->identity, command, request->options,
                          status == RN_OK ? NULL : error.message);
        }
        if (status == RN_OK)
            return;
    } else {
        status = manage_run(session->broker, &session->identity, request->text, request->options,
                            (struct bytes){0}, &answer, &error);
    }
    struct buffer text = {0};
    status = manage_encode(status, &answer, &error, &text);
    manage_answer(session, request->id, status, buffer_bytes(&text));
    buffer_release(&text);
}
