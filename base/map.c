/* Open addressing with linear probing. Removal shifts later entries back, so no slot is a
 * tombstone. */
#include "base/map.h"

#include "base/memory.h"
#include "base/random.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct map_slot {
    const char *key;
    void *value; /* NULL in a free slot. */
    uint32_t key_size;
    uint32_t hash;
};

static uint64_t seed; /* Constant once the program has started. */

__attribute__((constructor)) static void choose_seed(void)
{
    random_fill(&seed, sizeof seed);
}

static uint32_t hash_of(struct bytes key)
{
    return (uint32_t)XXH3_64bits_withSeed(key.data, key.size, seed);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct map_slot *find(const struct map *map, struct bytes key, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value ||
            (slot->hash == hash && bytes_equal(key, (struct bytes){slot->key, slot->key_size})))
            return slot;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 2;
    map->slots = memory_zeroed(map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_slot *slot = &old.slots[i];
        if (slot->value)
            *find(map, (struct bytes){slot->key, slot->key_size}, slot->hash) = *slot;
    }
    free(old.slots);
}

void map_release(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

void *map_get(const struct map *map, struct bytes key)
{
    return map->count ? find(map, key, hash_of(key))->value : NULL;
}

void map_put(struct map *map, struct bytes key, void *value)
{
    if (4 * (map->count + 1) > 3 * map->capacity)
        grow(map);
    uint32_t hash = hash_of(key);
    *find(map, key, hash) = (struct map_slot){key.data, value, (uint32_t)key.size, hash};
    map->count++;
}

void *map_remove(struct map *map, struct bytes key)
{
    struct map_slot *slot = map->count ? find(map, key, hash_of(key)) : NULL;
    if (!slot || !slot->value)
        return NULL;

    void *value = slot->value;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        if (((i - map->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void *map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        void *value = map->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}
