/* The slots lie in one array, in order of position, so that a reader finds its place by bisection.
 * An item that leaves from the middle leaves a hole, and holes are closed when the array is full.
 * Only the oldest item of a key ever leaves, so each key's items are a chain that runs one way. */
#include "channels/buffer/window.h"

#include "base/list.h"
#include "base/map.h"

struct window_key {
    struct list_node by_silence;
    uint64_t count, first, last; /* The last two are positions. */
    size_t size;
    char text[];
};

struct window {
    struct window_form form;
    struct window_slot *slots;
    size_t start, end, capacity; /* The slot at `start` is no hole. */
    struct map keys;
    struct list by_silence;
    uint64_t items, size, dropped;
};

struct kept *kept_new(const struct event *event, uint64_t position, int64_t arrived)
{
    static const char nobody[ORIGIN_SIZE];
    struct event whole = *event;
    whole.origin = event->origin ? event->origin : nobody;
    struct kept *item = memory_resize(NULL, sizeof *item);
    *item = (struct kept){event_copy(&whole), position, arrived, .references = 1};
    return item;
}

struct kept *kept_share(struct kept *item)
{
    item->references++;
    return item;
}

void kept_release(struct kept **item)
{
    if (*item && --(*item)->references == 0) {
        free((*item)->event);
        free(*item);
    }
    *item = NULL;
}

struct window *window_new(struct window_form form)
{
    struct window *window = memory_zeroed(sizeof *window);
    window->form = form;
    return window;
}

void window_destroy(struct window **window)
{
    if (!*window)
        return;
    window_release_before(*window, UINT64_MAX);
    map_release(&(*window)->keys);
    free((*window)->slots);
    free(*window);
    *window = NULL;
}

/* Finding */

struct window_slot *window_from(const struct window *window, uint64_t position)
{
    size_t low = window->start, high = window->end;
    if (low < high && window->slots[low].position >= position)
        high = low;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (window->slots[middle].position < position)
            low = middle + 1;
        else
            high = middle;
    }
    while (low < window->end && !window->slots[low].item)
        low++;
    return low < window->end ? &window->slots[low] : NULL;
}

struct window_slot *window_first_of(const struct window *window, struct bytes key)
{
    const struct window_key *found = map_get(&window->keys, key);
    return found ? window_from(window, found->first) : NULL;
}

struct window_slot *window_next_of(const struct window *window, const struct window_slot *slot)
{
    return slot->next_of_key ? window_from(window, slot->next_of_key) : NULL;
}

struct bytes window_key_of(const struct window_slot *slot)
{
    return (struct bytes){slot->key->text, slot->key->size};
}

struct window_fill window_fill(const struct window *window)
{
    return (struct window_fill){window->items, window->size, window->keys.count, window->dropped};
}

bool window_is_over(const struct window *window)
{
    return window->size > window->form.max_size || window->keys.count > window->form.max_keys;
}

/* Leaving */

static size_t size_of_item(const struct kept *item)
{
    return sizeof(struct window_slot) + sizeof *item + event_copy_size(item->event);
}

static size_t size_of_key(struct bytes key)
{
    return sizeof(struct window_key) + key.size;
}

/* The slot must be the oldest of its key. */
static void vacate(struct window *window, struct window_slot *slot)
{
    struct window_key *key = slot->key;
    key->first = slot->next_of_key;
    if (--key->count == 0) {
        window->size -= size_of_key(window_key_of(slot));
        map_remove(&window->keys, window_key_of(slot));
        list_remove(&window->by_silence, &key->by_silence);
        free(key);
    }
    window->items--;
    window->size -= size_of_item(slot->item);
    kept_release(&slot->item);
    while (window->start < window->end && !window->slots[window->start].item)
        window->start++;
}

void window_release_before(struct window *window, uint64_t position)
{
    while (window->items && window->slots[window->start].position < position)
        vacate(window, &window->slots[window->start]);
}

void window_expire(struct window *window, int64_t now)
{
    if (!window->form.age)
        return;
    for (size_t i = window->start; i < window->end; i++) {
        struct window_slot *slot = &window->slots[i];
        if (slot->item && now - slot->item->arrived < window->form.age)
            return;
        if (slot->item)
            vacate(window, slot);
    }
}

static void drop_oldest(struct window *window)
{
    while (window_is_over(window)) {
        const struct window_key *quietest =
            LIST_ITEM(window->by_silence.first, struct window_key, by_silence);
        bool for_keys = window->keys.count > window->form.max_keys;
        vacate(window, window_from(window, for_keys ? quietest->first : 0));
        window->dropped++;
    }
}

/* Arriving */

static struct window_slot *append_slot(struct window *window)
{
    if (window->end == window->capacity) {
        size_t count = 0;
        for (size_t i = window->start; i < window->end; i++) {
            if (window->slots[i].item)
                window->slots[count++] = window->slots[i];
        }
        window->start = 0;
        window->end = count;
        window->capacity = 2 * count + 8;
        window->slots = memory_resize(window->slots, window->capacity * sizeof *window->slots);
    }
    return &window->slots[window->end++];
}

static struct window_key *add_key(struct window *window, struct bytes text)
{
    struct window_key *key = memory_zeroed(size_of_key(text));
    key->size = text.size;
    if (text.size)
        memcpy(key->text, text.data, text.size);
    map_put(&window->keys, (struct bytes){key->text, key->size}, key);
    window->size += size_of_key(text);
    return key;
}

static bool has_room(const struct window *window, const struct kept *item, struct bytes text,
                     const struct window_key *key)
{
    const struct window_form *form = &window->form;
    if (form->overflow != OVERFLOW_DROP_NEWEST) /* One that can never fit must not oust the rest. */
        return form->overflow == OVERFLOW_ALLOW ||
               size_of_item(item) + size_of_key(text) <= form->max_size;

    uint64_t size = window->size + size_of_item(item) + (key ? 0 : size_of_key(text));
    if (key && key->count == form->count)
        size -= size_of_item(window_from(window, key->first)->item);
    return size <= form->max_size && (key || window->keys.count < form->max_keys);
}

struct window_slot *window_add(struct window *window, struct kept *item, struct bytes text)
{
    window_expire(window, item->arrived);
    struct window_key *key = map_get(&window->keys, text);
    if (!has_room(window, item, text, key)) {
        window->dropped++;
        return NULL;
    }
    if (key) {
        window_from(window, key->last)->next_of_key = item->position;
    } else {
        key = add_key(window, text);
        key->first = item->position;
    }
    key->last = item->position;
    key->count++;
    list_remove(&window->by_silence, &key->by_silence);
    list_append(&window->by_silence, &key->by_silence);

    struct window_slot *slot = append_slot(window);
    *slot = (struct window_slot){kept_share(item), .position = item->position, .key = key};
    window->items++;
    window->size += size_of_item(item);

    if (window->form.count && key->count > window->form.count)
        vacate(window, window_from(window, key->first));
    if (window->form.overflow == OVERFLOW_DROP_OLDEST)
        drop_oldest(window);
    return slot;
}
