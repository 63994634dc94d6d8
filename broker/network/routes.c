#include "broker/network/routes.h"

#include "broker/links/link.h"
#include "broker/network/flooding.h"
#include "broker/network/forwarding.h"
#include "broker/network/importing.h"
#include "broker/state.h"

/* A neighbour may have forgotten a unit that has been unreachable for this long. */
#define PERHAPS_FORGOTTEN_AFTER (20 * SECOND)

static uint64_t cost_of(const struct port *port)
{
    return (UINT64_C(1) << 32) + (port->link & 0xffffff);
}

static const struct port *port_of(const struct unit *unit, uint64_t link)
{
    for (size_t i = 0; i < unit->port_count; i++) {
        if (unit->ports[i].link == link)
            return &unit->ports[i];
    }
    return NULL;
}

/* The frontier holds the units that have a distance and are not yet settled, the nearest first. */
static void place_in_frontier(struct list *frontier, struct unit *unit)
{
    list_remove(frontier, &unit->in_frontier);
    struct list_node *next = NULL;
    for (struct list_node *node = frontier->last;
         node && LIST_ITEM(node, struct unit, in_frontier)->distance > unit->distance;
         node = node->previous)
        next = node;
    list_insert_before(frontier, next, &unit->in_frontier);
}

/* A link counts only if both ends name each other, which is how a dead unit's shape stops counting.
 */
static void relax(const struct network *network, const struct unit *from, const struct port *port,
                  struct list *frontier)
{
    struct unit *to =
        port->scope == from->scope ? unit_find(network, from->scope, port->far_unit) : NULL;
    if (!to || from->distance + cost_of(port) >= to->distance)
        return;
    const struct port *back = port_of(to, port->link);
    if (back && back->far_unit == from->id) {
        to->distance = from->distance + cost_of(port);
        to->first_port = from->distance ? from->first_port : port->link;
        place_in_frontier(frontier, to);
    }
}

/* Dijkstra's algorithm. It adds to the reachable units; note_changes() takes the lost ones out. */
static void explore(const struct network *network, struct scope *scope)
{
    list_each (unit, &scope->reachable, struct unit, in_reach) {
        unit->distance = UNREACHED;
        unit->is_settled = false;
    }
    struct list frontier = {0};
    struct unit *unit = map_get(&scope->units_by_id, MAP_KEY(scope->own_id));
    if (unit)
        unit->distance = 0;
    scope->lowest_id = scope->own_id;
    for (; unit; unit = LIST_POP(&frontier, struct unit, in_frontier)) {
        unit->is_settled = true;
        if (!unit->is_reachable)
            list_append(&scope->reachable, &unit->in_reach);
        if (unit->id < scope->lowest_id)
            scope->lowest_id = unit->id;
        for (size_t i = 0; i < unit->port_count; i++)
            relax(network, unit, &unit->ports[i], &frontier);
    }
}

/* The way to a link that leaves our unit in `scope` is the way to the inner unit that has it. */
static struct link *way_to_port(struct broker *broker, unsigned scope, uint64_t port)
{
    const struct network *network = &broker->network;
    struct link *own = links_find(broker, port);
    for (unsigned inner = scope + 1; !own && inner <= network->depth; inner++) {
        list_each (unit, &network->scopes[inner].reachable, struct unit, in_reach) {
            if (!unit_is_own(network, unit) && port_of(unit, port))
                return unit->via;
        }
    }
    return own;
}

static bool leads_above(const struct network *network, unsigned scope)
{
    return scope > 0 && network->scopes[scope - 1].leads;
}

static void note_arrival(struct broker *broker, struct unit *unit)
{
    struct network *network = &broker->network;
    for (unsigned scope = 0; scope <= network->depth; scope++)
        network->scopes[scope].is_doubted = true; /* It has not confirmed our summaries. */

    /* It may never have noticed that it was out of our sight, and so out of our summary. */
    if (unit->was_ever_reachable && !unit_is_own(network, unit) &&
        (unit->expansions_when_lost != network->expansions || leads_above(network, unit->scope)))
        forwarding_note_miss(network, unit, RN_GAP_UNKNOWN, 0);
    if (unit->was_withheld ||
        broker->now.steady - unit->unreachable_since > PERHAPS_FORGOTTEN_AFTER)
        flooding_repeat(broker, unit);
    unit->was_ever_reachable = true;
    unit->was_withheld = false;
    unit->known_losses = unit->losses;
}

/* Returns whether events may have been lost to this broker's subscribers. */
static bool note_changes(struct broker *broker, struct unit *unit)
{
    struct network *network = &broker->network;
    struct scope *scope = &network->scopes[unit->scope];
    bool lost = false;
    if (unit->is_settled != unit->is_reachable) {
        network->generation++;
        if (unit->scope > 0)
            network->scopes[unit->scope - 1].inputs_changed = true;
    }
    if (unit->is_settled && !unit->is_reachable) {
        note_arrival(broker, unit);
    } else if (!unit->is_settled && unit->is_reachable) {
        list_remove(&scope->reachable, &unit->in_reach);
        unit->unreachable_since = broker->now.steady;
        unit->expansions_when_lost = network->expansions;
        lost = !unit->has_left && unit->id != network->id;
    } else if (unit->is_settled) {
        lost = unit->known_losses != unit->losses;
        unit->known_losses = unit->losses;
    }
    unit->is_reachable = unit->is_settled;
    scope->losses += lost;
    return lost && !unit_is_own(network, unit);
}

/* Events on their way to our unit under its old id will not find it. */
static bool change_own_id(struct scope *scope, uint64_t id)
{
    bool had_neighbours = false;
    list_each (unit, &scope->reachable, struct unit, in_reach) {
        had_neighbours |= unit->id != scope->own_id;
        unit->was_own |= unit->id == scope->own_id;
    }
    scope->own_id = id;
    scope->paths_are_stale = true;
    return had_neighbours;
}

static void choose_ways(struct broker *broker, unsigned level)
{
    const struct network *network = &broker->network;
    list_each (unit, &network->scopes[level].reachable, struct unit, in_reach) {
        bool is_other = unit->is_settled && !unit_is_own(network, unit);
        unit->via = is_other ? way_to_port(broker, level, unit->first_port) : NULL;
    }
}

/* Returns whether events may have been lost to this broker's subscribers. */
static bool review_units(struct broker *broker, struct scope *scope, uint64_t former_own_id)
{
    bool lost = false;
    list_each (unit, &scope->reachable, struct unit, in_reach) {
        bool has_loss = note_changes(broker, unit);
        if (has_loss && unit->id != former_own_id)
            failover_note_loss(broker, unit->is_reachable ? NULL : unit);
        lost |= has_loss;
        importing_update(broker, unit);
    }
    return lost;
}

void routes_refresh(struct broker *broker)
{
    struct network *network = &broker->network;
    if (!network->routes_are_stale)
        return;
    network->routes_are_stale = false;

    bool lost = false, ways_are_stale = false;
    uint64_t own_id = network->id;
    for (unsigned level = network->depth + 1; level-- > 0;) {
        struct scope *scope = &network->scopes[level];
        uint64_t former_id = scope->own_id;
        if (former_id != own_id && change_own_id(scope, own_id)) {
            lost = true;
            failover_note_loss(broker, NULL);
        }
        if (scope->paths_are_stale) {
            explore(network, scope);
            ways_are_stale = true;
            if (level > 0)
                network->scopes[level - 1].shape_is_stale = true;
        }
        if (ways_are_stale)
            choose_ways(broker, level);
        if (scope->paths_are_stale || scope->interests_are_stale)
            lost |= review_units(broker, scope, former_id);
        scope->paths_are_stale = scope->interests_are_stale = false;
        own_id = scope->lowest_id;
    }
    broker->pressure_eased |= broker->paused.count > 0;
    if (lost)
        network_hear_loss(broker, RN_GAP_UNKNOWN, 0, "a part of the network is out of reach", NULL);
}

void routes_forget_link(struct network *network, const struct link *link)
{
    for (unsigned scope = 0; scope <= network->depth; scope++) {
        list_each (unit, &network->scopes[scope].reachable, struct unit, in_reach)
            unit->via = unit->via == link ? NULL : unit->via;
    }
}

bool routes_lead_outside(const struct network *network, unsigned scope)
{
    list_each (unit, &network->scopes[scope + 1].reachable, struct unit, in_reach) {
        for (size_t i = 0; i < unit->port_count; i++) {
            if (unit->ports[i].scope <= scope)
                return true;
        }
    }
    return false;
}
