#include "broker/manage.h"

#include "broker/backlog.h"
#include "broker/recording/cursor.h"
#include "broker/report.h"
#include "broker/session.h"

enum {
    ANSWER_PART_SIZE = 1 * MIB
};

static const struct command {
    const char *name;
    enum action action;
    rn_status (*run)(struct broker *broker, struct bytes options, json_t **answer,
                     struct error *error);
} commands[] = {
    {"backlog", ACTION_INSPECT, report_backlog}, {"status", ACTION_INSPECT, report_status},
    {"cursors", ACTION_INSPECT, cursors_report}, {"forget", ACTION_MANAGE, cursors_forget},
    {"topics", ACTION_INSPECT, report_topics},
};

static rn_status run(struct session *session, const struct message *request, json_t **answer,
                     struct error *error)
{
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++) {
        if (!bytes_are(request->text, command->name))
            continue;
        rn_status status = access_check(&session->identity, command->action, request->text, error);
        return status == RN_OK ? command->run(session->broker, request->options, answer, error)
                               : status;
    }
    return FAIL(error, RN_REFUSED,
                "this broker, of version " RN_VERSION ", has no command \"%.*s\"",
                BYTES_ARGS(request->text));
}

static void send_answer(struct session *session, uint64_t id, rn_status status, const char *text)
{
    struct reader rest = reader_of(bytes_of(text));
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
    json_t *answer = NULL;
    struct error error;
    rn_status status = run(session, request, &answer, &error);
    char *text =
        status == RN_OK ? json_dumps(answer, JSON_COMPACT | JSON_REAL_PRECISION(12)) : NULL;
    if (status == RN_OK && !text)
        status = FAIL(&error, RN_FAILED, "the broker could not put its answer together");
    send_answer(session, request->id, status, text ? text : error.message);
    free(text);
    json_decref(answer);
}
