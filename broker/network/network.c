#include "broker/network/network.h"

#include "broker/links/border.h"
#include "broker/links/link.h"
#include "broker/network/announcing.h"
#include "broker/network/flooding.h"
#include "broker/network/forwarding.h"
#include "broker/network/importing.h"
#include "broker/network/routes.h"
#include "broker/state.h"
#include "channels/topic.h"

enum {
    SHAPE_IS_BROKER = 1,
    SHAPE_HAS_LEFT = 2,
    RANDOM_BITS_IN_ID = 20,
};

struct bytes name_level(struct bytes name, unsigned level)
{
    struct bytes rest = name.size ? name : (struct bytes){0};
    for (; rest.data && level > 0; level--)
        topic_take_level(&rest);
    return rest.data ? topic_take_level(&rest) : rest;
}

unsigned clusters_common_depth(struct bytes a, struct bytes b)
{
    unsigned depth = 0;
    for (a.data = a.size ? a.data : NULL, b.data = b.size ? b.data : NULL; a.data && b.data;
         depth++) {
        if (!bytes_equal(topic_take_level(&a), topic_take_level(&b)))
            break;
    }
    return depth;
}

void network_init(struct broker *broker)
{
    const struct config *config = broker->config;
    struct network *network = &broker->network;
    uint32_t chance;
    memcpy(&chance, broker->id, sizeof chance);
    network->id = (uint64_t)(broker->now.wall / MILLISECOND) << RANDOM_BITS_IN_ID |
                  chance >> (32 - RANDOM_BITS_IN_ID);

    struct buffer name = {0}, place = {0};
    buffer_printf(&name, "%s%s%s", config->cluster, *config->cluster ? "/" : "", config->name);
    buffer_printf(&place, "%s on %s",
                  config->listen.count ? config->listen.items[0] : "no endpoint", config->host);
    network->full_name = name.data;
    network->place = place.data;

    network->depth = clusters_common_depth(bytes_of(config->cluster), bytes_of(config->cluster));
    network->scopes = memory_zeroed((network->depth + 1) * sizeof *network->scopes);
    for (unsigned scope = 0; scope <= network->depth; scope++)
        network->scopes[scope].own_id = network->scopes[scope].lowest_id = network->id;
    network->own_summary_is_stale = true;
    network->rebuild_at = NEVER;
    network_touch(network);
}

static void unit_destroy(struct broker *broker, struct unit *unit)
{
    struct scope *scope = &broker->network.scopes[unit->scope];
    importing_drop(broker, unit);
    flooding_drop_echo(&broker->network, unit);
    map_remove(&scope->units_by_id, MAP_KEY(unit->id));
    list_remove(&scope->units, &unit->in_scope);
    list_remove(&scope->reachable, &unit->in_reach);
    batch_release(&unit->shape.bytes);
    batch_release(&unit->summary.bytes);
    free(unit->ports);
    free(unit);
}

void network_release(struct broker *broker)
{
    struct network *network = &broker->network;
    asks_release(broker);
    for (struct scope *scope = network->scopes; scope <= network->scopes + network->depth;
         scope++) {
        list_each (unit, &scope->units, struct unit, in_scope)
            unit_destroy(broker, unit);
        map_release(&scope->units_by_id);
        free(scope->silent);
    }
    summary_release(&network->own_summary);
    free(network->scopes);
    free(network->full_name);
    free(network->place);
}

void network_touch(struct network *network)
{
    struct scope *innermost = &network->scopes[network->depth];
    network->routes_are_stale = network->needs_run = true;
    innermost->paths_are_stale = innermost->shape_is_stale = true;
}

int64_t network_run(struct broker *broker)
{
    struct network *network = &broker->network;
    network->needs_run |= broker->now.steady >= network->due;
    while (network->needs_run) {
        network->needs_run = false;
        network->due = NEVER;
        announcing_run(broker);
        int64_t borders_due = borders_run(broker);
        network->due = borders_due < network->due ? borders_due : network->due;
        flooding_finish_echoes(broker);
        announcing_confirm(broker);
        links_review(broker);
    }
    borders_run(broker); /* A gap notice may have been waiting for credit. */
    asks_run(broker);
    forwarding_report_misses(broker);
    return network->due;
}

void network_sweep(struct broker *broker)
{
    struct network *network = &broker->network;
    for (struct scope *scope = network->scopes; scope <= network->scopes + network->depth;
         scope++) {
        list_each (unit, &scope->units, struct unit, in_scope) {
            if (!unit->is_reachable && !unit_is_own(network, unit) &&
                !list_holds(&network->echoing, &unit->echo.in_network) &&
                broker->now.steady - later(unit->unreachable_since, unit->heard_at) > FORGET_AFTER)
                unit_destroy(broker, unit);
        }
    }
}

void network_hear_loss(struct broker *broker, rn_gap gap, uint64_t missed, const char *reason,
                       const struct link *from)
{
    broker->network.losses_heard++;
    broker->history.losses.noticed_at = broker->now.wall;
    if (from)
        broker->recorder.doubted_at = broker->now.steady;
    list_each (subscription, &broker->subscriptions, struct subscription, in_broker) {
        struct link *link = subscription->link;
        if (link && link->border && link != from)
            link->border->has_missed = true;
        if (link || subscription->is_replay || subscription->call ||
            failover_makes_good(subscription, from != NULL))
            continue;
        queue_append_gap(&subscription->queue, gap, missed, reason);
        subscription_wake(subscription);
    }
}

bool unit_has(const struct unit *unit, enum item_kind kind, struct bytes pattern)
{
    if (!unit->summary.bytes)
        return false;
    struct reader items = reader_of(unit->summary.bytes->events);
    for (struct summary_item item; summary_next(&items, &item);) {
        bool is_of_kind = item.kind == kind || (kind == ITEM_WANTED && item.kind <= ITEM_GROUP);
        if (is_of_kind && patterns_overlap(item.pattern, pattern))
            return true;
    }
    return false;
}

bool network_has(struct broker *broker, enum item_kind kind, struct bytes pattern)
{
    const struct network *network = &broker->network;
    for (unsigned scope = 0; scope <= network->depth; scope++) {
        list_each (unit, &network->scopes[scope].reachable, struct unit, in_reach) {
            if (!unit_is_own(network, unit) && unit_has(unit, kind, pattern))
                return true;
        }
    }
    return false;
}

static bool has_successor(const struct scope *scope, const struct unit *lost)
{
    list_each (unit, &scope->reachable, struct unit, in_reach) {
        if (bytes_equal(unit->label, lost->label))
            return true;
    }
    return false;
}

struct bytes network_find_lost(struct broker *broker, enum item_kind kind, struct bytes pattern)
{
    const struct network *network = &broker->network;
    for (unsigned scope = 0; scope <= network->depth; scope++) {
        list_each (unit, &network->scopes[scope].units, struct unit, in_scope) {
            if (!unit->is_reachable && unit->was_ever_reachable && unit_has(unit, kind, pattern) &&
                !has_successor(&network->scopes[scope], unit))
                return unit->label;
        }
    }
    return (struct bytes){0};
}

struct unit *unit_find(const struct network *network, uint64_t scope, uint64_t id)
{
    return scope <= network->depth ? map_get(&network->scopes[scope].units_by_id, MAP_KEY(id))
                                   : NULL;
}

struct unit *unit_obtain(struct broker *broker, unsigned scope, uint64_t id)
{
    struct unit *unit = unit_find(&broker->network, scope, id);
    if (!unit) {
        unit = memory_zeroed(sizeof *unit);
        unit->id = id;
        unit->scope = scope;
        unit->distance = UNREACHED;
        unit->unreachable_since = broker->now.steady;
        map_put(&broker->network.scopes[scope].units_by_id, MAP_KEY(unit->id), unit);
        list_append(&broker->network.scopes[scope].units, &unit->in_scope);
    }
    return unit;
}

void shape_append_head(struct buffer *out, struct shape shape)
{
    buffer_append_varint(out, (shape.is_broker ? SHAPE_IS_BROKER : 0u) |
                                  (shape.has_left ? SHAPE_HAS_LEFT : 0u));
    buffer_append_varint(out, shape.losses);
    buffer_append_sized(out, shape.label);
    buffer_append_sized(out, shape.place);
}

void shape_append_port(struct buffer *out, struct port port)
{
    buffer_append_varint(out, port.link);
    buffer_append_varint(out, port.far_unit);
    buffer_append_varint(out, port.scope);
}

static void replace(struct record *record, struct record with)
{
    batch_share(with.bytes);
    batch_release(&record->bytes);
    *record = with;
}

bool unit_set_shape(struct unit *unit, struct record shape)
{
    struct reader in = reader_of(shape.bytes->events);
    uint64_t flags = read_varint(&in), losses = read_varint(&in);
    struct bytes label = read_sized(&in), place = read_sized(&in);
    struct buffer ports = {0};
    while (in.rest.size) {
        struct port port;
        port.link = read_varint(&in);
        port.far_unit = read_varint(&in);
        port.scope = read_varint(&in);
        buffer_append(&ports, MAP_KEY(port));
    }
    if (in.failed) {
        buffer_release(&ports);
        return false;
    }

    replace(&unit->shape, shape);
    free(unit->ports);
    unit->ports = (struct port *)ports.data;
    unit->port_count = ports.size / sizeof *unit->ports;
    unit->label = label;
    unit->place = place;
    unit->is_broker = flags & SHAPE_IS_BROKER;
    unit->has_left = flags & SHAPE_HAS_LEFT;
    unit->losses = losses;
    return true;
}

bool unit_set_summary(struct unit *unit, struct record summary)
{
    struct reader items = reader_of(summary.bytes->events);
    struct error error;
    for (struct summary_item item; summary_next(&items, &item);) {
        if (pattern_check(item.pattern, &error) != RN_OK)
            return false;
    }
    if (items.failed)
        return false;
    replace(&unit->summary, summary);
    unit->summary_has_changed = true;
    return true;
}
