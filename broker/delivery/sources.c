#include "broker/delivery/sources.h"

#include "channels/topic.h"

static void source_release(struct archive_source *source)
{
    ask_cancel(&source->ask);
    batch_release(&source->page);
    buffer_release(&source->patterns);
    buffer_release(&source->rules);
    free(source->name);
}

void sources_release(struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        source_release(&sources->items[i]);
    free(sources->items);
    *sources = (struct sources){0};
}

struct archive_source *sources_add(struct sources *sources, struct bytes name,
                                   const struct remote_archive *archive)
{
    sources->items = memory_resize(sources->items, (sources->count + 1) * sizeof *sources->items);
    struct archive_source *source = &sources->items[sources->count++];
    *source = (struct archive_source){.name = memory_string(name.data, name.size)};
    memcpy(source->id, archive->id.data, ORIGIN_SIZE);

    struct error error;
    for (struct reader in = reader_of(archive->patterns); in.rest.size;) {
        struct bytes pattern = read_sized(&in);
        if (pattern_check(pattern, &error) == RN_OK)
            buffer_append_sized(&source->patterns, pattern);
    }
    return source;
}

struct archive_source *sources_find(const struct sources *sources, struct bytes id)
{
    for (size_t i = 0; i < sources->count; i++) {
        if (bytes_equal(id, (struct bytes){sources->items[i].id, ORIGIN_SIZE}))
            return &sources->items[i];
    }
    return NULL;
}

static int by_merit(const void *left, const void *right)
{
    const struct archive_source *a = left, *b = right;
    if (a->covers != b->covers)
        return a->covers ? -1 : 1;
    if (a->is_doubted != b->is_doubted)
        return a->is_doubted ? 1 : -1;
    if (a->hops != b->hops)
        return a->hops < b->hops ? -1 : 1;
    return strcmp(a->name, b->name);
}

static bool rules_cover(struct bytes rules, struct bytes pattern)
{
    struct bytes rule;
    int64_t published_since;
    for (struct reader in = reader_of(rules); remote_next_rule(&in, &rule, &published_since);) {
        if (pattern_covers(rule, pattern))
            return true;
    }
    return false;
}

/* Gives the source what it records of the pattern and is not yet `taken`. False if that is none. */
static bool take_part(struct archive_source *source, struct bytes pattern, struct buffer *taken)
{
    size_t before = taken->size;
    buffer_append(&source->rules, buffer_bytes(taken));
    for (struct reader in = reader_of(buffer_bytes(&source->patterns)); in.rest.size;) {
        struct bytes recorded = read_sized(&in);
        if (patterns_overlap(recorded, pattern) && !rules_cover(buffer_bytes(taken), recorded)) {
            remote_append_rule(&source->rules, recorded, INT64_MIN);
            remote_append_rule(taken, recorded, INT64_MAX);
        }
    }
    return taken->size > before;
}

void sources_choose(struct sources *sources, struct bytes pattern)
{
    if (sources->count == 0)
        return;
    qsort(sources->items, sources->count, sizeof *sources->items, by_merit);
    bool one_is_enough = sources->items[0].covers;
    struct buffer taken = {0};
    size_t kept = 0;
    for (size_t i = 0; i < sources->count; i++) {
        if (one_is_enough ? i == 0 : take_part(&sources->items[i], pattern, &taken))
            sources->items[kept++] = sources->items[i];
        else
            source_release(&sources->items[i]);
    }
    sources->count = kept;
    buffer_release(&taken);
}

static bool comes_before(const struct event *a, const struct event *b)
{
    if (memcmp(a->origin, b->origin, ORIGIN_SIZE) == 0)
        return a->counter < b->counter;
    return a->published < b->published;
}

struct archive_source *sources_next(const struct sources *sources)
{
    struct archive_source *next = NULL;
    for (size_t i = 0; i < sources->count; i++) {
        struct archive_source *source = &sources->items[i];
        if (source_needs_page(source))
            return NULL;
        if (source->page && (!next || comes_before(&source->reader.event, &next->reader.event)))
            next = source;
    }
    return next;
}

bool sources_are_read(const struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        if (sources->items[i].page || source_needs_page(&sources->items[i]))
            return false;
    }
    return true;
}

void source_set_page(struct archive_source *source, struct batch *page)
{
    if (!page)
        return;
    source->page = batch_share(page);
    source->reader = batch_read(page);
    source_advance(source);
}

void source_advance(struct archive_source *source)
{
    if (!batch_next(&source->reader))
        batch_release(&source->page);
}
