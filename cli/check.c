#include "base/json/write.h"
#include "broker/config.h"
#include "cli/command.h"

#include <stdio.h>

static void print_json(struct bytes report)
{
    struct buffer json = {0};
    buffer_printf(&json, "{\"ok\":%s,\"mistakes\":[", report.size ? "false" : "true");
    for (struct reader rest = reader_of(report); rest.rest.size; read_byte(&rest)) {
        json_write_string(&json, read_fixed(&rest, strcspn(rest.rest.data, "\n")));
        if (rest.rest.size > 1)
            buffer_append_byte(&json, ',');
    }
    printf("%s]}\n", buffer_string(&json));
    buffer_release(&json);
}

static rn_status run(const struct arguments *arguments, struct error *error)
{
    const char *path = argument_operand(arguments, 0);
    struct config *config;
    struct buffer report = {0};
    rn_status status = config_load(path, &config, &report);

    if (argument_given(arguments, "json"))
        print_json(bytes_of(buffer_string(&report)));
    else if (status == RN_OK)
        command_log("%s: no mistakes", path);
    else
        fputs(buffer_string(&report), stderr);
    config_destroy(&config);
    buffer_release(&report);
    error->message[0] = '\0';
    return status;
}

const struct command check_command = {
    .name = "check",
    .operands = "CONFIG",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Reports every mistake in a config file, and runs nothing.",
    .example = "runnel check home.xml",
    .options =
        (const struct command_option[]){OPTION("json", NULL, "print the result as JSON"), {0}},
    .run = run,
};
