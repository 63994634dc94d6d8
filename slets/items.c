#include "slets/items.h"

/* Small enough to stay in the processor's cache from one slet to the next. */
enum {
    FULL_COUNT = 512,
    FULL_SIZE = 64 * KIB,
};

enum {
    KEPT_SCAN_MAX_NODES = 64,  /* A larger one would take many times its payload's memory. */
    LEAST_SHARE_TO_BORROW = 4, /* Fewer than one in so many are copied, and pin no storage. */
};

static struct bytes keep(struct items *items, struct bytes bytes)
{
    return (struct bytes){pool_string(&items->storage, bytes), bytes.size};
}

/* Neighbours mostly have the same envelope, and then share one copy of it. */
static struct bytes keep_unless_same(struct items *items, struct bytes bytes, struct bytes previous)
{
    return short_bytes_equal(bytes, previous) ? previous : keep(items, bytes);
}

static struct bytes origin_of(const struct event *item)
{
    return (struct bytes){item->origin, item->origin ? ORIGIN_SIZE : 0};
}

static void reserve(struct items *items, size_t capacity)
{
    items->capacity = capacity;
    items->events = memory_resize(items->events, capacity * sizeof *items->events);
    items->scans = memory_resize(items->scans, capacity * sizeof *items->scans);
}

/* Gives the place of one more item, whose scan it has kept. */
static inline struct event *extend(struct items *items, const struct json_node *scan)
{
    if (items->count == items->capacity)
        reserve(items, items->capacity ? 8 * items->capacity : 8);
    items->scans[items->count] = scan && scan->extent <= KEPT_SCAN_MAX_NODES
                                     ? pool_copy(&items->storage, scan, scan->extent * sizeof *scan)
                                     : NULL;
    return &items->events[items->count++];
}

static inline void add(struct items **added_to, const struct event *item, struct bytes payload,
                       const struct json_node *scan)
{
    if (!*added_to)
        *added_to = items_share(memory_zeroed(sizeof **added_to));
    struct items *items = *added_to;
    struct event *copy = extend(items, scan);

    static const struct event none;
    const struct event *previous = items->count > 1 ? copy - 1 : &none;
    *copy = *item;
    copy->origin =
        item->origin ? keep_unless_same(items, origin_of(item), origin_of(previous)).data : NULL;
    copy->topic = keep_unless_same(items, item->topic, previous->topic);
    event_unsign(copy); /* It is for an event, and an item leaves a mesh as another. */
    copy->attributes = keep_unless_same(items, copy->attributes, previous->attributes);
    copy->payload = keep(items, payload);
}

void items_add(struct items **added_to, const struct event *item)
{
    add(added_to, item, item->payload, NULL);
}

void items_add_scanned(struct items **added_to, const struct event *item,
                       const struct json_node *scan)
{
    add(added_to, item, item->payload, scan);
}

void items_add_changed(struct items **added_to, const struct event *item, struct bytes payload)
{
    add(added_to, item, payload, NULL);
}

void items_add_like_first(struct items *items, struct bytes payload, const struct json_node *scan)
{
    struct event *copy = extend(items, scan);
    *copy = items->events[0];
    copy->payload = keep(items, payload);
}

struct items *items_pick(struct items *items, const size_t *places, size_t count)
{
    if (count == items->count)
        return items_share(items);
    struct items *picked = NULL, *lender = items->lender ? items->lender : items;
    if (count * LEAST_SHARE_TO_BORROW < lender->count) {
        for (size_t i = 0; i < count; i++)
            items_add_scanned(&picked, &items->events[places[i]], items->scans[places[i]]);
        return picked;
    }
    picked = items_share(memory_zeroed(sizeof *picked));
    picked->lender = items_share(lender);
    reserve(picked, count);
    for (; picked->count < count; picked->count++) {
        picked->events[picked->count] = items->events[places[picked->count]];
        picked->scans[picked->count] = items->scans[places[picked->count]];
    }
    return picked;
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
        items_release(&(*items)->lender);
        free((*items)->events);
        free((*items)->scans);
        free(*items);
    }
    *items = NULL;
}

void item_save(const struct event *item, struct buffer *out)
{
    buffer_append_varint(out, (uint64_t)item->published);
    buffer_append_varint(out, (uint64_t)item->time);
    buffer_append_sized(out, item->topic);
    buffer_append_sized(out, item->attributes);
    buffer_append_sized(out, item->payload);
}

struct event item_restore(struct reader *saved)
{
    struct event item = {.published = (int64_t)read_varint(saved)};
    item.time = (int64_t)read_varint(saved);
    item.topic = read_sized(saved);
    item.attributes = read_sized(saved);
    item.payload = read_sized(saved);
    return item;
}
