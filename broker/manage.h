/* The management API: commands with named options, answered in JSON. */
#pragma once

#include "connectors/session.h"

void manage_take(struct session *session, const struct message *request);
