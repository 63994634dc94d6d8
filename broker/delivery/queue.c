#include "broker/delivery/queue.h"

enum {
    ENTRY_OVERHEAD = 192, /* The entry, its batch, and what the allocator adds to each. */
    JOINED_MAX_SIZE = 64 * KIB,
};

static struct entry *entry_new(struct entry value)
{
    struct entry *entry = memory_resize(NULL, sizeof *entry);
    *entry = value;
    return entry;
}

struct entry *entry_of_events(struct batch *batch, enum source source)
{
    struct entry *entry =
        entry_new((struct entry){.kind = ENTRY_EVENTS, .batch = batch, .source = source});
    if (source != SOURCE_RETAINED)
        entry->recorded = batch_recorded(batch);
    return entry;
}

struct entry *entry_of_gap(rn_gap gap, uint64_t missed, const char *reason)
{
    return entry_new((struct entry){.kind = ENTRY_GAP,
                                    .gap = gap,
                                    .missed = gap == RN_GAP_UNKNOWN ? 0 : missed,
                                    .reason = memory_string(reason, strlen(reason))});
}

struct entry *entry_of_history(struct archive_query range)
{
    return entry_new((struct entry){.kind = ENTRY_HISTORY, .range = range});
}

struct entry *entry_of_recall(void)
{
    return entry_new((struct entry){.kind = ENTRY_RECALL});
}

void entry_destroy(struct entry **entry)
{
    if ((*entry)->kind == ENTRY_EVENTS) {
        batch_release(&(*entry)->batch);
        batch_release(&(*entry)->hop);
    } else if ((*entry)->kind == ENTRY_GAP) {
        free((*entry)->reason);
    }
    free(*entry);
    *entry = NULL;
}

void entry_widen_gap(struct entry *entry, rn_gap gap, uint64_t missed)
{
    if (gap > entry->gap)
        entry->gap = gap;
    entry->missed = entry->gap == RN_GAP_UNKNOWN ? 0 : entry->missed + missed;
}

static size_t size_of(const struct entry *entry)
{
    if (entry->kind != ENTRY_EVENTS)
        return ENTRY_OVERHEAD;
    return ENTRY_OVERHEAD + entry->batch->events.size + entry->batch->positions.size;
}

static bool is_wholly_recorded(const struct entry *entry)
{
    return entry->kind == ENTRY_EVENTS && entry->source == SOURCE_LIVE &&
           entry->recorded.count == entry->batch->count;
}

static void link_entry(struct queue *queue, struct entry *next, struct entry *entry)
{
    list_insert_before(&queue->entries, next ? &next->node : NULL, &entry->node);
    queue->entries_size += size_of(entry);
    queue->recorded_entries += is_wholly_recorded(entry);
}

void queue_seal(struct queue *queue)
{
    if (queue->tail.count)
        link_entry(queue, NULL, entry_of_events(batch_finish(&queue->tail), SOURCE_LIVE));
}

void queue_put(struct queue *queue, struct entry *next, struct entry *entry)
{
    if (!next)
        queue_seal(queue);
    link_entry(queue, next, entry);
}

void queue_take(struct queue *queue, struct entry *entry)
{
    list_remove(&queue->entries, &entry->node);
    queue->entries_size -= size_of(entry);
    queue->recorded_entries -= is_wholly_recorded(entry);
}

void queue_release(struct queue *queue)
{
    list_each (entry, &queue->entries, struct entry, node)
        entry_destroy(&entry);
    batch_writer_release(&queue->tail);
    *queue = (struct queue){0};
}

bool queue_has_live_events(const struct queue *queue)
{
    list_each (entry, &queue->entries, struct entry, node) {
        if (entry->kind == ENTRY_EVENTS && entry->source != SOURCE_ARCHIVE &&
            entry->source != SOURCE_RECALLED)
            return true;
    }
    return queue->tail.count > 0;
}

void queue_share(struct queue *queue, struct batch *batch)
{
    queue_put(queue, NULL, entry_of_events(batch_share(batch), SOURCE_LIVE));
}

void queue_append_gap(struct queue *queue, rn_gap gap, uint64_t missed, const char *reason)
{
    queue_seal(queue);
    struct entry *last = entry_at(queue->entries.last);
    if (last && last->kind == ENTRY_GAP)
        entry_widen_gap(last, gap, missed);
    else
        link_entry(queue, NULL, entry_of_gap(gap, missed, reason));
}

void queue_append_end(struct queue *queue)
{
    queue_put(queue, NULL, entry_new((struct entry){.kind = ENTRY_END}));
}

void queue_insert(struct queue *queue, struct entry *next, struct queue *from, enum source source)
{
    for (struct entry *entry; (entry = queue_first(from));) {
        queue_take(from, entry);
        if (entry->kind == ENTRY_EVENTS)
            entry->source = source;
        if (entry->kind == ENTRY_EVENTS && source == SOURCE_RETAINED)
            entry->recorded = (struct recorded){0};
        queue_put(queue, next, entry);
    }
}

static bool may_join(const struct entry *entry, const struct batch *hop, size_t size,
                     uint32_t count)
{
    return entry && entry->hop == hop && size + entry->batch->events.size <= JOINED_MAX_SIZE &&
           count + entry->batch->count <= BATCH_MAX_EVENTS;
}

struct entry *queue_join_first(struct queue *queue)
{
    struct entry *first = entry_at(queue->entries.first);
    if (!may_join(entry_at(first->node.next), first->hop, first->batch->events.size,
                  first->batch->count))
        return first;

    struct batch *hop = batch_share(first->hop);
    struct buffer events = {0};
    uint32_t count = 0;
    for (; may_join(first, hop, events.size, count); first = entry_at(queue->entries.first)) {
        buffer_append(&events, first->batch->events);
        count += first->batch->count;
        queue_take(queue, first);
        entry_destroy(&first);
    }
    struct entry *joined =
        entry_of_events(batch_wrap(buffer_bytes(&events), events.data, free), SOURCE_LIVE);
    joined->batch->count = count;
    joined->hop = hop;
    link_entry(queue, first, joined);
    return joined;
}

struct entry *queue_first(struct queue *queue)
{
    if (queue->entries.count == 0)
        queue_seal(queue);
    return entry_at(queue->entries.first);
}
