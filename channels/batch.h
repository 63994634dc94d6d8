/* A batch: events encoded one after another, the same on the wire, between threads and on disk.
 *
 * Each event states only how it differs from the one before, and the first states everything, so
 * two batches laid end to end are a batch. docs/protocol.md gives the bytes.
 *
 * Archive positions differ from node to node, so they stand beside the events, as runs: a varint
 * count, then the varint seq of the run's first event, or 0 for events that are not recorded. */
#pragma once

#include "channels/event.h"

#include <stdatomic.h>

enum {
    BATCH_MAX_EVENTS = 4096,

    /* A writer stops here; one large event may carry it further. Each message costs system calls
     * and a wake-up, and 64 KiB measured a third slower. */
    BATCH_FULL_SIZE = 224 * KIB,
    BATCH_MAX_SIZE = PAYLOAD_MAX_SIZE + 256 * KIB,
};

/* Immutable once shared. Any thread may share or release it. */
struct batch {
    struct bytes events;
    struct buffer positions; /* Empty when no event is recorded. */
    uint32_t count;          /* 0 until somebody has counted. */
    bool is_frameless;       /* Somebody has looked, and found no EVENT_FRAME. */

    atomic_uint references;
    void *storage;
    void (*free_storage)(void *storage);
};

/* A batch over `events`, which lie in `storage`; the last release frees that. */
struct batch *batch_wrap(struct bytes events, void *storage, void (*free_storage)(void *));
struct batch *batch_copy(struct bytes events);
struct batch *batch_share(struct batch *batch);
void batch_release(struct batch **batch);

/* Reading. The reader checks the encoding, but not that topics and sizes are allowed. */

struct batch_reader {
    struct event event; /* The one just read. While its topic repeats, so does `topic.data`. */
    struct reader events;
    struct reader positions;
    int64_t stated_time;
    uint64_t run_left;
};

struct batch_reader batch_reader_of(struct bytes events, struct bytes positions);
struct batch_reader batch_read(const struct batch *batch);

/* Moves to the next event. False at the end, and at a fault, which sets `events.failed`. */
bool batch_next(struct batch_reader *reader);

/* Reads all into room for BATCH_MAX_EVENTS. False at a fault, or if there are more. */
bool batch_unpack(const struct batch *batch, struct event *events, uint32_t *count);

/* Which of a batch's events are recorded. */
struct recorded {
    uint64_t count, first_seq, last_seq;
};

struct recorded batch_recorded(const struct batch *batch);

/* Writing. A zeroed writer is ready. */

struct positions_writer {
    struct buffer runs;
    uint64_t run_seq, run_count;
    bool any_recorded;
};

void positions_append(struct positions_writer *writer, uint64_t seq);

/* Hands over the runs, or an empty buffer if no event was recorded, and starts afresh. */
struct buffer positions_finish(struct positions_writer *writer);

struct batch_writer {
    struct buffer events;
    struct positions_writer positions;
    uint32_t count;
    uint32_t all_flags;

    struct {
        char origin[ORIGIN_SIZE];
        uint64_t counter;
        int64_t published, stated_time;
        uint32_t flags;
        struct span {
            size_t offset, size;
        } topic, attributes;
    } previous;
};

void batch_append(struct batch_writer *writer, const struct event *event);

static inline bool batch_writer_is_full(const struct batch_writer *writer)
{
    return writer->count >= BATCH_MAX_EVENTS || writer->events.size >= BATCH_FULL_SIZE;
}

/* Hands over what was written, or NULL if nothing was, and starts afresh. */
struct batch *batch_finish(struct batch_writer *writer);
void batch_writer_release(struct batch_writer *writer);
