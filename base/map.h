/* A hash map from bytes to pointers, seeded so that peers cannot choose keys that collide.
 *
 * A zeroed map is empty. It borrows both keys and values: a key normally lives inside its value. */
#pragma once

#include "base/bytes.h"

struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
};

/* The key that is the bytes of a variable, such as a number. */
#define MAP_KEY(variable) ((struct bytes){(const char *)&(variable), sizeof(variable)})

void map_release(struct map *map);

void *map_get(const struct map *map, struct bytes key);

/* The key must be new to the map, and the value not NULL. */
void map_put(struct map *map, struct bytes key, void *value);

/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, struct bytes key);

/* Gives each value in turn, then NULL. Start with `*position` 0, and do not change the map. */
void *map_next(const struct map *map, size_t *position);
