/* Asks the management API, and prints its answer: as it stands, or laid out for people. */
#pragma once

#include "cli/connection.h"

#define REPORT_OPTIONS OPTION("json", NULL, "print the answer as JSON"), ZONE_OPTION, BROKER_OPTION

/* Opens the prepared connection, and runs the management command. */
rn_status report_run(struct connection *connection, const struct arguments *arguments,
                     const char *command, const char *const *options, struct error *error);

/* Prints a JSON object that came from anywhere. */
rn_status report_print(struct bytes answer, const struct zone *zone, bool as_json,
                       struct error *error);

/* Appends a JSON object as labelled lines, with a table for each list of objects. It knows no
 * member's meaning but what its name says of its unit. False if `json` is no object. */
bool report_lay_out(struct bytes json, const struct zone *zone, struct buffer *text);
