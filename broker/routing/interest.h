/* An interest: a pattern and perhaps a condition, and where its events go: to a subscription here,
 * or towards a unit of the network whose summary has it. */
#pragma once

#include "broker/network/summary.h"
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
    struct trie_leaf leaf;
    struct list_node in_router; /* Or in its unit. */
    struct bytes pattern, where_text;
    struct expression *where;

    /* Neither is set for the interest of a <record>, which only draws events here. */
    struct subscription *subscription;
    struct unit *unit;

    bool held; /* Its reader is full, and wants publishers paused. */
    struct grace grace;

    /* For a group whose members may be at several brokers. See network/forwarding.h. */
    uint64_t group, chosen, served;

    /* See network/announcing.h. */
    bool unconfirmed;
    uint64_t round;
    struct list_node awaits_round;
};

/* Checks the pattern and compiles the condition, if `where.data` is set. Fails with RN_INVALID. */
rn_status interest_new(struct bytes pattern, struct bytes where, struct interest **interest,
                       struct error *error);
void interest_destroy(struct interest **interest);

/* From and to an item of a summary, whose pattern is valid. */
struct interest *interest_of_item(struct summary_item item);
struct summary_item interest_as_item(const struct interest *interest);

/* Puts it in effect here, and across the network if it is this broker's own, or ends that. */
void interest_start(struct broker *broker, struct interest *interest);
void interest_stop(struct broker *broker, struct interest *interest);

void interest_hold(struct broker *broker, struct interest *interest, bool held);
