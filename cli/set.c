/* runnel set: changes a running slet's properties. */
#include "cli/report.h"
#include "connectors/client/part.h"

enum {
    TIMEOUT = 30000
};

static rn_status read_values(const struct arguments *arguments, json_t *values, struct error *error)
{
    const char *word;
    for (size_t i = 1; (word = argument_operand(arguments, i)); i++) {
        const char *equals = strchr(word, '=');
        if (!equals || equals == word ||
            json_object_setn_new(values, word, (size_t)(equals - word), json_string(equals + 1)))
            return FAIL(error, RN_INVALID, "\"%s\" is not NAME=VALUE", word);
    }
    return RN_OK;
}

static rn_status ask(struct connection *connection, const struct arguments *arguments,
                     const json_t *values, struct error *error)
{
    char *text = json_dumps(values, JSON_COMPACT);
    struct bytes answer;
    rn_status status =
        part_ask(connection->client,
                 (struct part_request){connection->topic, "set", argument_text(arguments, "node"),
                                       bytes_of(text), TIMEOUT},
                 &answer, error);
    free(text);
    if (status == RN_OK && argument_given(arguments, "json"))
        return report_print(answer, NULL, true, error);
    if (status == RN_OK)
        command_log("%s is set", connection->topic);
    return status;
}

static rn_status run(const struct arguments *arguments, struct error *error)
{
    struct connection connection;
    json_t *values = json_object();
    rn_status status = connection_prepare(&connection, arguments, error);
    if (status == RN_OK)
        status = read_values(arguments, values, error);
    if (status == RN_OK)
        status = connection_open(&connection, USUAL_PATIENCE, error);
    if (status == RN_OK)
        status = ask(&connection, arguments, values, error);
    json_decref(values);
    connection_release(&connection);
    return status;
}

const struct command set_command = {
    .name = "set",
    .operands = "@MESH/SLET NAME=VALUE...",
    .least_operands = 2,
    .most_operands = 64,
    .summary = "Changes a running slet's properties.\n"
               "preset=NAME sets those of one of its <preset>s.",
    .example = "runnel set @climate/warm 'test=temp > 26'",
    .options =
        (const struct command_option[]){
            OPTION("json", NULL, "print the new values as JSON"), NODE_OPTION, BROKER_OPTION, {0}},
    .run = run,
};
