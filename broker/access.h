/* Who a session is, and what it may do. Every way in passes through these two calls. */
#pragma once

#include "connectors/session.h"

struct identity {
    enum {
        IDENTITY_ANONYMOUS,
        IDENTITY_NODE, /* This node's own slets. */
    } kind;
};

enum action {
    ACTION_PUBLISH,
    ACTION_SUBSCRIBE,
    ACTION_REPLAY,
    ACTION_INSPECT, /* The management commands that change nothing. */
    ACTION_MANAGE,
    ACTION_LINK,
};

/* Each fails with RN_REFUSED and the reason. `subject` is a topic, a pattern or a command. */
rn_status access_identify(const struct peer *peer, const struct message *hello,
                          struct identity *identity, struct error *error);
rn_status access_check(const struct identity *identity, enum action action, struct bytes subject,
                       struct error *error);
