#include "broker/routing/interest.h"

#include "broker/network/announcing.h"
#include "broker/state.h"
#include "channels/topic.h"

rn_status interest_new(struct bytes pattern, struct bytes where, struct interest **interest,
                       struct error *error)
{
    struct expression *condition = NULL;
    rn_status status = pattern_check(pattern, error);
    if (status == RN_OK && where.data)
        status = expression_compile(where, &condition, error);
    if (status != RN_OK)
        return status;

    struct interest *made = *interest = memory_zeroed(sizeof *made + pattern.size + where.size);
    char *text = (char *)(made + 1);
    made->pattern = (struct bytes){memcpy(text, pattern.data, pattern.size), pattern.size};
    if (where.data)
        made->where_text =
            (struct bytes){memcpy(text + pattern.size, where.data, where.size), where.size};
    made->where = condition;
    return RN_OK;
}

void interest_destroy(struct interest **interest)
{
    if (!*interest)
        return;
    expression_destroy(&(*interest)->where);
    free(*interest);
    *interest = NULL;
}

static struct list *list_for(struct broker *broker, const struct interest *interest)
{
    return interest->unit ? &interest->unit->interests : &broker->router.interests;
}

void interest_start(struct broker *broker, struct interest *interest)
{
    struct router *router = &broker->router;
    router->generation++;
    list_append(list_for(broker, interest), &interest->in_router);
    if (interest->subscription || interest->unit)
        trie_insert(&router->trie, interest->pattern, &interest->leaf);
    if (!interest->unit)
        announcing_add_interest(broker, interest);
    if (interest->subscription)
        announcing_await_confirmation(broker, interest);
}

void interest_stop(struct broker *broker, struct interest *interest)
{
    struct router *router = &broker->router;
    interest_hold(broker, interest, false);
    if (!list_holds(list_for(broker, interest), &interest->in_router))
        return;
    if (interest->subscription || interest->unit)
        trie_remove(&router->trie, &interest->leaf);
    list_remove(list_for(broker, interest), &interest->in_router);
    list_remove(&broker->network.unconfirmed, &interest->awaits_round);
    router->generation++;
    broker->pressure_eased = true;
    if (!interest->unit)
        announcing_note_removal(broker);
}

void interest_hold(struct broker *broker, struct interest *interest, bool held)
{
    if (interest->held == held)
        return;
    interest->held = held;
    broker->held_interests = held ? broker->held_interests + 1 : broker->held_interests - 1;
    broker->pressure_eased |= !held;
    if (!interest->unit) {
        announcing_add_interest(broker, interest);
        announcing_note_removal(broker);
    }
}
