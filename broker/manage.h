/* The management API: commands with named options, answered in JSON. docs/protocol.md lists them.
 * With the option `node`, a command is for another broker, or for all (manage/referral.h). */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"

void manage_take(struct session *session, const struct message *request);

/* Runs a command at this broker. `path` is the way that it came, as inquiry_path() gives it. */
rn_status manage_run(struct broker *broker, const struct identity *identity, struct bytes command,
                     struct bytes options, struct bytes path, json_t **answer, struct error *error);

/* Appends the answer as it is sent, or else the failure's message. Takes the answer over. */
rn_status manage_encode(rn_status status, json_t **answer, const struct error *error,
                        struct buffer *text);

/* Sends what manage_encode() gave, in as many parts as it needs. */
void manage_answer(struct session *session, uint64_t id, rn_status status, struct bytes text);
