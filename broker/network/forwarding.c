#include "broker/network/forwarding.h"

#include "broker/links/border.h"
#include "broker/links/confinement.h"
#include "broker/links/link.h"
#include "broker/network/address.h"
#include "broker/network/routes.h"
#include "broker/session.h"
#include "broker/state.h"
#include "channels/topic.h"

struct open_group {
    uint64_t group;
    unsigned from_scope;
    struct interest *best;
};

/* A hop is one option, "to": a varint of the hops left, a byte that marks a resend, and addresses.
 */
static void append_hop(struct buffer *hop, uint64_t hops_left, bool is_resent,
                       struct bytes addresses)
{
    struct buffer value = {0};
    buffer_append_varint(&value, hops_left);
    buffer_append_byte(&value, (char)is_resent);
    buffer_append(&value, addresses);
    options_append(hop, "to", buffer_bytes(&value));
    buffer_release(&value);
}

static struct reader read_hop(struct bytes hop, uint64_t *hops_left, bool *is_resent)
{
    struct reader value = reader_of(options_find(hop, "to"));
    *hops_left = read_varint(&value);
    *is_resent = read_byte(&value) & 1;
    return value;
}

static struct reader addresses_of(struct bytes hop)
{
    return read_hop(hop, &(uint64_t){0}, &(bool){false});
}

static bool is_own(const struct network *network, struct address address)
{
    return address.scope <= network->depth && network->scopes[address.scope].own_id == address.unit;
}

/* Aiming */

static struct reach *aim_at_nobody(struct broker *broker)
{
    struct reach *reach = &broker->router.reach;
    *reach = (struct reach){.stamp = reach->stamp + 1,
                            .from_scope = broker->network.depth + 1,
                            .hops_left = HOPS_MAX,
                            .groups_are_chosen = true,
                            .open_groups = reach->open_groups};
    reach->open_groups.size = 0;
    return reach;
}

void forwarding_aim_everywhere(struct broker *broker, bool is_resent)
{
    struct reach *reach = aim_at_nobody(broker);
    reach->from_scope = 0;
    reach->is_local = true;
    reach->is_resent = is_resent;
    reach->groups_are_chosen = reach->chooses_for_all = broker->network.remote_groups > 0;
    broker->network.expansions++;
}

void forwarding_aim_locally(struct broker *broker)
{
    aim_at_nobody(broker)->is_local = true;
}

static struct open_group *open_group(struct reach *reach, uint64_t group, unsigned from_scope)
{
    struct open_group opened = {.group = group, .from_scope = from_scope};
    buffer_append(&reach->open_groups, MAP_KEY(opened));
    return (struct open_group *)(reach->open_groups.data + reach->open_groups.size) - 1;
}

/* Stamps the unit's interests in the group. False if it has none. */
static bool stamp_group(struct unit *unit, uint64_t group, uint64_t stamp)
{
    bool found = false;
    list_each (interest, &unit->interests, struct interest, in_router) {
        if (interest->group == group) {
            interest->chosen = stamp;
            found = true;
        }
    }
    return found;
}

static void aim_at(struct broker *broker, struct address address)
{
    struct network *network = &broker->network;
    struct reach *reach = &broker->router.reach;
    struct unit *unit = unit_find(network, address.scope, address.unit);
    if (is_own(network, address)) {
        unsigned inside = (unsigned)address.scope + 1;
        network->expansions++;
        if (address.group) {
            open_group(reach, address.group, inside);
        } else {
            reach->is_local = true;
            reach->from_scope = inside < reach->from_scope ? inside : reach->from_scope;
        }
    } else if (!address.group) {
        if (unit)
            unit->addressed = reach->stamp;
    } else if (!unit || !stamp_group(unit, address.group, reach->stamp)) {
        network->expansions++;
        open_group(reach, address.group, 0); /* Its members have left, so find others. */
    }
}

void forwarding_aim_as_addressed(struct link *from, struct bytes hop)
{
    struct broker *broker = from->session->broker;
    struct reach *reach = aim_at_nobody(broker);
    struct reader addresses = read_hop(hop, &reach->hops_left, &reach->is_resent);
    if (from->border) { /* To this network, it is where they were published. */
        forwarding_aim_everywhere(broker, reach->is_resent);
        addresses = (struct reader){0};
    }
    reach->from = from;
    for (struct address address; address_next(&addresses, &address);)
        aim_at(broker, address);
}

/* Groups */

static struct open_group *find_open_group(struct reach *reach, uint64_t group)
{
    struct open_group *groups = (struct open_group *)reach->open_groups.data;
    for (size_t i = 0; i < reach->open_groups.size / sizeof *groups; i++) {
        if (groups[i].group == group)
            return &groups[i];
    }
    return reach->chooses_for_all ? open_group(reach, group, 0) : NULL;
}

/* Lower is better. A unit outside the one that the batch was sent to is a last resort. */
static unsigned drawback(const struct interest *interest, const struct open_group *group,
                         const struct event *marked)
{
    bool is_outside = interest->unit && interest->unit->scope < group->from_scope;
    bool has_way = forwarding_outlet(interest) && !(marked && forwarding_bars(interest, marked));
    return (has_way ? 0u : 4u) + (is_outside ? 2u : 0u) + interest->held;
}

static void consider(struct reach *reach, struct interest *interest, const struct event *marked)
{
    struct open_group *group = interest->group ? find_open_group(reach, interest->group) : NULL;
    if (!group)
        return;
    const struct interest *best = group->best;
    unsigned own = drawback(interest, group, marked),
             least = best ? drawback(best, group, marked) : 0;
    if (!best || own < least || (own == least && interest->served < best->served))
        group->best = interest;
}

void forwarding_choose_members(struct broker *broker)
{
    struct reach *reach = &broker->router.reach;
    const struct unpacked *unpacked = &broker->router.unpacked;
    if (!reach->chooses_for_all && reach->open_groups.size == 0)
        return;

    struct open_group *groups = (struct open_group *)reach->open_groups.data;
    for (size_t i = 0; i < reach->open_groups.size / sizeof *groups; i++) {
        if (groups[i].best)
            groups[i].best->chosen = 0;
        groups[i].best = NULL;
    }
    for (size_t i = 0; i < unpacked->count; i++) {
        const struct topic *topic = unpacked->topics[i];
        if (!topic || (i > 0 && topic == unpacked->topics[i - 1]))
            continue;
        for (size_t match = 0; match < topic->match_count; match++)
            consider(reach, topic->matches[match], unpacked->marked);
    }
    groups = (struct open_group *)reach->open_groups.data;
    for (size_t i = 0; i < reach->open_groups.size / sizeof *groups; i++) {
        if (groups[i].best)
            groups[i].best->chosen = reach->stamp;
    }
}

static bool has_group(const struct unit *unit, uint64_t group)
{
    list_each (interest, &unit->interests, struct interest, in_router) {
        if (interest->group == group)
            return true;
    }
    return false;
}

/* All the members are told, since the one that the job was for may be gone by now. */
static void note_group_miss(struct broker *broker, uint64_t group, rn_gap gap, uint64_t missed)
{
    struct network *network = &broker->network;
    for (unsigned scope = 0; scope <= network->depth; scope++) {
        list_each (unit, &network->scopes[scope].units, struct unit, in_scope) {
            if (has_group(unit, group))
                forwarding_note_miss(network, unit, gap, missed);
        }
    }
    list_each (interest, &broker->router.interests, struct interest, in_router) {
        if (interest->group == group && interest->subscription) {
            queue_append_gap(&interest->subscription->queue, gap, missed,
                             "jobs were lost on the way to another member");
            subscription_wake(interest->subscription);
        }
    }
}

void forwarding_hand_over(struct subscription *group)
{
    struct broker *broker = group->broker;
    if (!group->interest->group || broker->network.remote_groups == 0)
        return;
    queue_seal(&group->queue);
    list_each (entry, &group->queue.entries, struct entry, node) {
        if (entry->kind != ENTRY_EVENTS)
            continue;
        /* What was selected cannot be selected from again. */
        if (group->selection || (entry->stage == STAGE_PASSED &&
                                 (group->view || shaping_changes_events(group->chain)))) {
            note_group_miss(broker, group->interest->group, RN_GAP_AT_MOST, entry->batch->count);
            continue;
        }
        router_unpack(broker, entry->batch);
        open_group(aim_at_nobody(broker), group->interest->group, 0);
        router_dispatch(broker);
    }
}

/* Sending */

struct subscription *forwarding_outlet(const struct interest *interest)
{
    if (!interest->unit)
        return interest->subscription;
    return interest->unit->via ? interest->unit->via->subscription : NULL;
}

bool forwarding_bars(const struct interest *interest, const struct event *event)
{
    const struct subscription *outlet = forwarding_outlet(interest);
    return outlet && outlet->link && confinement_at_link(outlet->link, event) != CLEARED;
}

struct subscription *forwarding_address(struct broker *broker, const struct interest *interest,
                                        size_t count)
{
    const struct reach *reach = &broker->router.reach;
    struct unit *unit = interest->unit;

    /* The way back is the way on only while two brokers disagree, or for a group's second choice.
     */
    if (!unit->via || reach->hops_left == 0 || (unit->via == reach->from && !interest->group)) {
        if (interest->group)
            note_group_miss(broker, interest->group, RN_GAP_AT_MOST, count);
        else
            forwarding_note_miss(&broker->network, unit, RN_GAP_AT_MOST, count);
        return NULL;
    }
    struct address address = {unit->scope, unit->id, interest->group};
    if (interest->group) {
        address_include(&unit->via->addresses, address);
    } else if (unit->picked != broker->router.dispatches) {
        unit->picked = broker->router.dispatches;
        address_append(&unit->via->addresses, address);
    }
    return unit->via->subscription;
}

static void note_under_way(struct link *link, struct bytes addresses)
{
    struct reader reader = reader_of(addresses);
    for (struct address address; address_next(&reader, &address);)
        address_include(&link->under_way, address);
}

void forwarding_seal(struct link *link)
{
    const struct reach *reach = &link->session->broker->router.reach;
    struct buffer hop = {0};
    append_hop(&hop, reach->hops_left - 1, reach->is_resent, buffer_bytes(&link->addresses));
    bool is_as_before = link->hop && bytes_equal(link->hop->events, buffer_bytes(&hop));
    if (!is_as_before) {
        batch_release(&link->hop);
        link->hop = batch_copy(buffer_bytes(&hop));
    }
    if (!is_as_before || link->was_cleared)
        note_under_way(link, buffer_bytes(&link->addresses));
    link->was_cleared = false;
    link->addresses.size = 0;
    buffer_release(&hop);
    lag_note_queued(link);

    struct queue *queue = &link->subscription->queue;
    queue_seal(queue);
    for (struct entry *entry = entry_at(queue->entries.last); entry && !entry->hop;
         entry = entry_at(entry->node.previous))
        entry->hop = batch_share(link->hop);
}

/* Misses */

void forwarding_note_miss(struct network *network, struct unit *unit, rn_gap gap, uint64_t missed)
{
    unit->missed += missed;
    unit->missed_unknown |= gap == RN_GAP_UNKNOWN;
    network->has_misses = true;
}

/* For this broker, and for all units in `from_scope` and further in. */
static void note_miss_within(struct broker *broker, unsigned from_scope, rn_gap gap,
                             uint64_t missed)
{
    struct network *network = &broker->network;
    for (unsigned scope = from_scope; scope <= network->depth; scope++) {
        list_each (unit, &network->scopes[scope].units, struct unit, in_scope) {
            if (unit->interests.count)
                forwarding_note_miss(network, unit, gap, missed);
        }
    }
    network_hear_loss(broker, gap, missed, "events were lost on the way here",
                      broker->router.reach.from);
}

/* With no unit to tell, the loss shows in this broker's shape, and so to everybody. A neighbour
 * that has lost its own leader may go on using our unit's old id for seconds. */
static void note_miss_at(struct broker *broker, struct address address, rn_gap gap, uint64_t missed)
{
    struct network *network = &broker->network;
    struct unit *unit = unit_find(network, address.scope, address.unit);
    if (unit) {
        forwarding_note_miss(network, unit, gap, missed);
        if (unit->was_own && !unit->is_reachable)
            note_miss_within(broker, unit->scope + 1, gap, missed);
    } else {
        network->own_losses++;
        network_touch(network);
    }
}

void forwarding_count_own(struct broker *broker)
{
    const struct unpacked *unpacked = &broker->router.unpacked;
    if (unpacked->count && !topic_is_reserved(unpacked->events[0].topic))
        broker->network.own_events += unpacked->count;
}

/* Ids go by each machine's clock, so what lies behind a new link to an older peer counts too. */
static bool is_older(const struct broker *broker, const struct unit *unit)
{
    const struct link *via = unit->via;
    return unit->id < broker->network.id || (via && via->clock.heard_uptime > via->clock.heard_at &&
                                             broker->now.steady - via->opened_at < SECOND);
}

void forwarding_meet(struct broker *broker, struct unit *unit)
{
    if (broker->network.own_events && unit->interests.count && is_older(broker, unit))
        forwarding_note_miss(&broker->network, unit, RN_GAP_AT_MOST, broker->network.own_events);
}

void forwarding_check_addressees(struct broker *broker, struct bytes hop, uint64_t count)
{
    struct reader addresses = addresses_of(hop);
    for (struct address address; address_next(&addresses, &address);) {
        const struct unit *unit = unit_find(&broker->network, address.scope, address.unit);
        if (!address.group && !is_own(&broker->network, address) && !(unit && unit->is_imported))
            note_miss_at(broker, address, RN_GAP_AT_MOST, count);
    }
}

void forwarding_pass_gap(struct broker *broker, struct bytes hop, rn_gap gap, uint64_t missed)
{
    struct network *network = &broker->network;
    const struct reach *reach = &broker->router.reach;
    struct reader addresses = addresses_of(hop);
    for (struct address address; address_next(&addresses, &address);) {
        if (!is_own(network, address))
            note_miss_at(broker, address, gap, missed);
    }
    if (reach->is_local)
        note_miss_within(broker, reach->from_scope, gap, missed);
}

void forwarding_note_link_miss(struct link *link, rn_gap gap, uint64_t missed)
{
    struct network *network = &link->session->broker->network;
    if (link->border)
        link->border->has_missed = true;
    struct reader addresses = reader_of(buffer_bytes(&link->under_way));
    for (struct address address; address_next(&addresses, &address);) {
        struct unit *unit = unit_find(network, address.scope, address.unit);
        if (address.group)
            note_group_miss(link->session->broker, address.group, gap, missed);
        if (unit && !(address.group && has_group(unit, address.group)))
            forwarding_note_miss(network, unit, gap, missed);
    }
}

static bool report_miss(struct unit *unit)
{
    struct buffer address = {0}, hop = {0};
    address_append(&address, (struct address){unit->scope, unit->id, 0});
    append_hop(&hop, HOPS_MAX, false, buffer_bytes(&address));
    bool is_sent = link_send_gap(unit->via, unit->missed_unknown ? RN_GAP_UNKNOWN : RN_GAP_AT_MOST,
                                 unit->missed, buffer_bytes(&hop));
    if (is_sent) {
        note_under_way(unit->via, buffer_bytes(&address));
        unit->missed = 0;
        unit->missed_unknown = false;
    }
    buffer_release(&address);
    buffer_release(&hop);
    return is_sent;
}

void forwarding_report_misses(struct broker *broker)
{
    struct network *network = &broker->network;
    if (!network->has_misses)
        return;
    network->has_misses = false;
    for (unsigned scope = 0; scope <= network->depth; scope++) {
        list_each (unit, &network->scopes[scope].units, struct unit, in_scope) {
            if ((unit->missed || unit->missed_unknown) && !unit_is_own(network, unit))
                network->has_misses |= !unit->via || !report_miss(unit);
        }
    }
}

bool forwarding_has_unfinished_work(const struct broker *broker)
{
    const struct network *network = &broker->network;
    for (unsigned scope = 0; scope <= network->depth; scope++) {
        list_each (unit, &network->scopes[scope].units, struct unit, in_scope) {
            if (unit->via && (unit->missed || unit->missed_unknown))
                return true;
        }
    }
    list_each (interest, &broker->router.interests, struct interest, in_router) {
        if (!interest->group || !interest->subscription || network->remote_groups == 0)
            continue;
        list_each (member, &interest->subscription->members, struct member, in_subscription) {
            if (member->handled < member->sent)
                return true;
        }
    }
    return false;
}
