/* Which channels somebody subscribes to. The broker's thread says so before it confirms the
 * subscription, and the meshes' thread looks before each batch, so a tap misses nothing. */
#pragma once

#include "base/bytes.h"
#include "base/list.h"

#include <pthread.h>
#include <stdatomic.h>

/* Initialise it with TAPS_EMPTY. It holds no memory once all that was added is removed. */
struct taps {
    pthread_mutex_t lock;
    struct list patterns;
    atomic_uint_fast64_t generation; /* Changes with them. */
};

#define TAPS_EMPTY ((struct taps){.lock = PTHREAD_MUTEX_INITIALIZER})

/* A pattern may be added many times, and counts until it is removed as often. */
void taps_change(struct taps *taps, struct bytes pattern, bool is_added);

bool taps_want(struct taps *taps, struct bytes topic);

static inline uint64_t taps_generation(struct taps *taps)
{
    return taps ? atomic_load(&taps->generation) : 0;
}
