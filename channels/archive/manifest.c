#include "channels/archive/manifest.h"

void manifest_release(struct manifest *manifest)
{
    free(manifest->stretches);
    *manifest = (struct manifest){0};
}

static bool is_same_origin(const struct stretch *a, const struct stretch *b)
{
    return memcmp(a->origin, b->origin, ORIGIN_SIZE) == 0;
}

static void widen_bounds(struct stretch *stretch, const struct stretch *other)
{
    if (other->earliest < stretch->earliest)
        stretch->earliest = other->earliest;
    if (other->latest > stretch->latest)
        stretch->latest = other->latest;
    if (other->published < stretch->published)
        stretch->published = other->published;
}

/* False unless `next` starts within the stretch, or just after it. */
static bool absorb(struct stretch *stretch, const struct stretch *next)
{
    if (next->first < stretch->first ||
        (next->first > stretch->last && next->first - stretch->last > 1) ||
        !is_same_origin(stretch, next))
        return false;
    if (next->last > stretch->last)
        stretch->last = next->last;
    widen_bounds(stretch, next);
    return true;
}

static void append(struct manifest *manifest, const struct stretch *stretch)
{
    if (manifest->count && absorb(&manifest->stretches[manifest->count - 1], stretch))
        return;
    if (manifest->count == manifest->capacity) {
        manifest->capacity = manifest->capacity ? 2 * manifest->capacity : 4;
        manifest->stretches =
            memory_resize(manifest->stretches, manifest->capacity * sizeof *stretch);
    }
    manifest->stretches[manifest->count++] = *stretch;
}

void manifest_add(struct manifest *manifest, const struct event *event)
{
    struct stretch stretch = {.first = event->counter,
                              .last = event->counter,
                              .earliest = event->time,
                              .latest = event->time,
                              .published = event->published};
    memcpy(stretch.origin, event->origin, ORIGIN_SIZE);
    append(manifest, &stretch);
}

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    int order = memcmp(a->origin, b->origin, ORIGIN_SIZE);
    return order ? order : (a->first > b->first) - (a->first < b->first);
}

void manifest_settle(struct manifest *manifest)
{
    struct stretch *all = manifest->stretches;
    size_t kept = 0, sorted = 1;
    while (sorted < manifest->count && compare_stretches(&all[sorted - 1], &all[sorted]) <= 0)
        sorted++;
    if (sorted < manifest->count)
        qsort(all, manifest->count, sizeof *all, compare_stretches);
    for (size_t i = 0; i < manifest->count; i++)
        if (!kept || !absorb(&all[kept - 1], &all[i]))
            all[kept++] = all[i];
    manifest->count = kept;

    manifest->events = manifest->origins = 0;
    for (size_t i = 0; i < kept; i++) {
        manifest->origins += i == 0 || !is_same_origin(&all[i - 1], &all[i]);
        all[i].index = manifest->events;
        manifest->events += all[i].last - all[i].first + 1;
    }
}

size_t manifest_find(const struct manifest *manifest, const struct event *event)
{
    for (size_t low = 0, high = manifest->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct stretch *stretch = &manifest->stretches[middle];
        int order = memcmp(event->origin, stretch->origin, ORIGIN_SIZE);
        if (order == 0)
            order = (event->counter > stretch->last) - (event->counter < stretch->first);
        if (order == 0)
            return stretch->index + (event->counter - stretch->first);
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NOT_LISTED;
}

bool manifests_overlap(const struct manifest *a, const struct manifest *b)
{
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        const struct stretch *left = &a->stretches[i], *right = &b->stretches[j];
        int order = memcmp(left->origin, right->origin, ORIGIN_SIZE);
        if (order == 0)
            order = (left->first > right->last) - (left->last < right->first);
        if (order == 0)
            return true;
        ++*(order < 0 ? &i : &j);
    }
    return false;
}

void manifest_strike(struct manifest *manifest, const bool *marks)
{
    struct manifest rest = {0};
    for (size_t i = 0; i < manifest->count; i++) {
        const struct stretch *stretch = &manifest->stretches[i];
        struct stretch one = *stretch;
        for (uint64_t offset = 0; offset <= stretch->last - stretch->first; offset++) {
            one.first = one.last = stretch->first + offset;
            if (!marks[stretch->index + offset])
                append(&rest, &one);
        }
    }
    manifest_settle(&rest);
    manifest_release(manifest);
    *manifest = rest;
}

size_t manifest_encoded_size(const struct manifest *manifest)
{
    return manifest->origins * (ORIGIN_SIZE + 3 * VARINT_MAX_SIZE) + manifest->count * 2;
}

/* For each origin: its bytes, then varints of its bounds and of how many stretches it has. For each
 * of those: how far it starts after the end of the one before, and how far it ends after that. */
void manifest_encode(const struct manifest *manifest, struct buffer *out)
{
    const struct stretch *all = manifest->stretches;
    for (size_t start = 0, end = 0; start < manifest->count; start = end) {
        struct stretch whole = all[start];
        while (end < manifest->count && is_same_origin(&whole, &all[end]))
            widen_bounds(&whole, &all[end++]);
        buffer_append(out, (struct bytes){whole.origin, ORIGIN_SIZE});
        buffer_append_varint(out, (uint64_t)whole.earliest);
        buffer_append_varint(out, (uint64_t)whole.latest - (uint64_t)whole.earliest);
        buffer_append_varint(out, (uint64_t)whole.published - (uint64_t)whole.earliest);
        buffer_append_varint(out, end - start);
        for (size_t i = start; i < end; i++) {
            buffer_append_varint(out, all[i].first - (i > start ? all[i - 1].last : 0));
            buffer_append_varint(out, all[i].last - all[i].first);
        }
    }
}

static bool decode_origin(struct manifest *manifest, struct reader *in)
{
    struct bytes origin = read_fixed(in, ORIGIN_SIZE);
    if (!origin.data)
        return false;
    uint64_t earliest = read_varint(in);
    struct stretch stretch = {.earliest = (int64_t)earliest};
    memcpy(stretch.origin, origin.data, ORIGIN_SIZE);
    stretch.latest = (int64_t)(earliest + read_varint(in));
    stretch.published = (int64_t)(earliest + read_varint(in));
    for (uint64_t left = read_varint(in); left > 0; left--) {
        stretch.first = stretch.last + read_varint(in);
        stretch.last = stretch.first + read_varint(in);
        if (in->failed || stretch.last < stretch.first ||
            stretch.last - stretch.first >= MANIFEST_MAX_EVENTS - manifest->events)
            return false;
        manifest->events += stretch.last - stretch.first + 1;
        append(manifest, &stretch);
    }
    return !in->failed;
}

bool manifest_decode(struct manifest *manifest, struct bytes encoded)
{
    manifest_release(manifest);
    bool is_sound = true;
    for (struct reader in = reader_of(encoded); is_sound && in.rest.size;)
        is_sound = decode_origin(manifest, &in);
    manifest_settle(manifest);
    return is_sound;
}
