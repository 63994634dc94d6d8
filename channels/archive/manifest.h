/* A manifest names events without holding them, as stretches of each origin's counters. A publisher
 * that leaves no holes takes a few dozen bytes, however many of its events are named. Archives
 * compare manifests to learn what the other lacks. */
#pragma once

#include "channels/event.h"

enum {
    MANIFEST_MAX_EVENTS = 1 << 20 /* In one that is decoded. */
};

#define NOT_LISTED SIZE_MAX

struct stretch {
    char origin[ORIGIN_SIZE];
    uint64_t first, last; /* Counters. */
    size_t index;         /* Of its first event, among all of the manifest's. */

    /* Bounds, which tell an archive where to look. */
    int64_t earliest, latest; /* Event times. */
    int64_t published;        /* None was published before. */
};

/* A zeroed one is empty. */
struct manifest {
    struct stretch *stretches;
    size_t count, capacity;
    size_t events, origins;
};

void manifest_release(struct manifest *manifest);

/* Add in any order, and settle before any other use. An event that is added twice counts once. */
void manifest_add(struct manifest *manifest, const struct event *event);
void manifest_settle(struct manifest *manifest);

/* The event's index, below `events`; or NOT_LISTED. */
size_t manifest_find(const struct manifest *manifest, const struct event *event);

bool manifests_overlap(const struct manifest *a, const struct manifest *b);

/* Removes the marked events. There is a mark for each index. */
void manifest_strike(struct manifest *manifest, const bool *marks);

/* Roughly, in bytes. */
size_t manifest_encoded_size(const struct manifest *manifest);
void manifest_encode(const struct manifest *manifest, struct buffer *out);

/* Replaces the contents. False if it is malformed or too large. */
bool manifest_decode(struct manifest *manifest, struct bytes encoded);
