#include "broker/node/node.h"
#include "cli/command.h"

#include <stdio.h>

static rn_status run(const struct arguments *arguments, struct error *error)
{
    struct config *config;
    struct buffer report = {0};
    rn_status status = config_load(argument_operand(arguments, 0), &config, &report);
    if (status == RN_OK) {
        status = node_run(config, argument_given(arguments, "once"), error);
    } else {
        fputs(buffer_string(&report), stderr);
        error->message[0] = '\0';
    }
    config_destroy(&config);
    buffer_release(&report);
    return status;
}

const struct command run_command = {
    .name = "run",
    .operands = "[CONFIG]",
    .most_operands = 1,
    .summary = "Runs a node: a broker and its meshes.\n"
               "With no config it listens on tcp://127.0.0.1:7460. SIGTERM or Ctrl-C drains it.",
    .example = "runnel run home.xml",
    .options =
        (const struct command_option[]){
            OPTION("once", NULL, "end when the finite sources are drained; listen only if told to"),
            {0}},
    .run = run,
};
