#include "slets/items.h"

/* Small enough to stay in the processor's cache from one slet to the next. */
enum {
    FULL_COUNT = 512,
    FULL_SIZE = 64 * KIB,
};

static struct bytes keep(struct items *items, struct bytes bytes)
{
    return (struct bytes){pool_string(&items->storage, bytes), bytes.size};
}

/* Neighbours mostly have the same envelope, and then share one copy of it. */
static struct bytes keep_unless_same(struct items *items, struct bytes bytes, struct bytes previous)
{
    return bytes_equal(bytes, previous) ? previous : keep(items, bytes);
}

static struct bytes origin_of(const struct event *item)
{
    return (struct bytes){item->origin, item->origin ? ORIGIN_SIZE : 0};
}

void items_add(struct items **added_to, const struct event *item)
{
    if (!*added_to)
        *added_to = items_share(memory_zeroed(sizeof **added_to));
    struct items *items = *added_to;
    if (items->count == items->capacity) {
        items->capacity = items->capacity ? 8 * items->capacity : 8;
        items->events = memory_resize(items->events, items->capacity * sizeof *items->events);
    }

    static const struct event none;
    const struct event *previous = items->count ? &items->events[items->count - 1] : &none;
    struct event *copy = &items->events[items->count++];
    *copy = *item;
    copy->origin =
        item->origin ? keep_unless_same(items, origin_of(item), origin_of(previous)).data : NULL;
    copy->topic = keep_unless_same(items, item->topic, previous->topic);
    copy->attributes = keep_unless_same(items, item->attributes, previous->attributes);
    copy->payload = keep(items, item->payload);
}

bool items_are_full(const struct items *items)
{
    return items && (items->count >= FULL_COUNT || items->storage.size >= FULL_SIZE);
}

struct items *items_share(struct items *items)
{
    items->references++;
    return items;
}

void items_release(struct items **items)
{
    if (*items && --(*items)->references == 0) {
        pool_release(&(*items)->storage);
        free((*items)->events);
        free(*items);
    }
    *items = NULL;
}
