/* An interest: a pattern and perhaps a condition, and the subscription that its events go to. A
 * client's subscription has one. A link's has one for each interest beyond it. */
#pragma once

#include "channels/trie.h"
#include "filters/expression.h"

struct broker;

/* How much the interest has lately made others wait. See delivery/pressure.h. */
struct grace {
    uint16_t spent[11]; /* Milliseconds, in each of the last ten seconds and in this one. */
    bool lapsed;
    int64_t charged_until, rival_seen;
};

struct interest {
    uint64_t id;
    struct trie_leaf leaf;
    struct list_node in_router;
    struct bytes pattern, where_text;
    struct expression *where;

    /* NULL for the interest of a <record>, which only draws events over links. */
    struct subscription *subscription;

    bool held; /* Its reader is full, here or beyond a link, and wants publishers paused. */
    struct grace grace;

    struct list adverts; /* See links/link.h. */
    size_t unconfirmed;
    struct import *import;
};

/* Checks the pattern and compiles the condition, if `where.data` is set. Fails with RN_INVALID. */
rn_status interest_new(struct bytes pattern, struct bytes where, struct interest **interest,
                       struct error *error);
void interest_destroy(struct interest **interest);

/* Puts it in effect here and across the links, or ends that. */
void interest_start(struct broker *broker, struct interest *interest);
void interest_stop(struct broker *broker, struct interest *interest);

void interest_hold(struct broker *broker, struct interest *interest, bool held);
