/* Asks the management API, and prints its answer: as it stands, or laid out for people. */
#pragma once

#include "cli/target.h"

#define REPORT_OPTIONS                                                                             \
    OPTION("json", NULL, "print the answer as JSON"), ZONE_OPTION, NODE_OPTION, BROKER_OPTION

/* Opens the prepared connection, and runs the management command at the broker of --node. */
rn_status report_run(struct connection *connection, const struct arguments *arguments,
                     const char *command, const char *const *options, struct error *error);

/* Prints a JSON object that came from anywhere. */
rn_status report_print(struct bytes answer, const struct zone *zone, bool as_json,
                       struct error *error);

/* Appends a JSON object as labelled lines, with a table for each list of objects. It knows no
 * member's meaning but what its name says of its unit. False if `json` is no object. */
bool report_lay_out(struct bytes json, const struct zone *zone, struct buffer *text);
void report_lay_out_value(json_t *object, const struct zone *zone, struct buffer *text);

/* Prints an object that holds no time: as one line of JSON, or laid out. */
rn_status report_print_value(const json_t *object, bool as_json, struct error *error);

/* Appends a line in which nothing that a peer chose can drive a terminal. */
__attribute__((format(printf, 2, 3))) void report_line(struct buffer *text, const char *format,
                                                       ...);

/* Appends "0.12 ms", or "-" for one that is not yet measured. */
void report_append_delay(struct buffer *text, int64_t delay);

/* Prints it at once. That the reader of a pipe has left is no failure; ferror() tells. */
rn_status report_write(struct buffer *text, struct error *error);
