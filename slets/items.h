/* Items as they move between slets: many at a time, decoded, and shared rather than copied, so
 * that a hop which changes nothing costs the same for one item as for hundreds.
 *
 * Immutable once emitted. They never leave the meshes' thread. */
#pragma once

#include "base/pool.h"
#include "channels/event.h"

struct items {
    struct event *events;
    size_t count, capacity;
    size_t references;
    struct pool storage;
};

/* Appends a copy of the item. Makes `*added_to` if it is NULL. */
void items_add(struct items **added_to, const struct event *item);

/* Whether it is time to emit them. NULL is not full. */
bool items_are_full(const struct items *items);

/* The memory that they take. */
static inline size_t items_size(const struct items *items)
{
    return items->storage.size + items->capacity * sizeof *items->events;
}

struct items *items_share(struct items *items);
void items_release(struct items **items);
