#include "broker/routing/interest.h"

#include "broker/network/announcing.h"
#include "broker/state.h"
#include "channels/part.h"

#include <assert.h>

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

struct interest *interest_of_item(struct summary_item item)
{
    /* A condition that this version cannot read is one to be applied further on. */
    struct interest *interest = NULL;
    struct error error;
    if (!item.where.size || interest_new(item.pattern, item.where, &interest, &error) != RN_OK)
        interest_new(item.pattern, (struct bytes){0}, &interest, &error);
    assert(interest);
    return interest;
}

struct summary_item interest_as_item(const struct interest *interest)
{
    struct summary_item item = {.pattern = interest->pattern, .where = interest->where_text};
    item.kind = interest->group ? ITEM_GROUP : interest->held ? ITEM_HELD : ITEM_WANTED;
    item.group = interest->group;
    item.is_held = interest->group && interest->held;
    return item;
}

static struct list *list_for(struct broker *broker, const struct interest *interest)
{
    return interest->unit ? &interest->unit->interests : &broker->router.interests;
}

static void note_tap(struct broker *broker, const struct interest *interest, bool is_added)
{
    if (is_part(interest->pattern) && broker->host.note_tap)
        broker->host.note_tap(broker->host.context, interest->pattern, is_added);
}

void interest_start(struct broker *broker, struct interest *interest)
{
    struct router *router = &broker->router;
    router->generation++;
    note_tap(broker, interest, true);
    list_append(list_for(broker, interest), &interest->in_router);
    if (interest->subscription || interest->unit)
        trie_insert(&router->trie, interest->pattern, &interest->leaf);
    if (!interest->unit)
        announcing_add_interest(broker, interest);
    if (interest->subscription && !interest->subscription->link)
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
    note_tap(broker, interest, false);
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
