#include "channels/batch.h"

/* An event's first byte says which of these follow, in this order, before its payload. */
enum {
    HAS_ORIGIN = 0x01, /* Also forgets everything that earlier events stated. */
    HAS_COUNTER = 0x02,
    HAS_TOPIC = 0x04,
    HAS_PUBLISHED = 0x08,
    HAS_TIME = 0x10,
    HAS_FLAGS = 0x20,
    HAS_ATTRIBUTES = 0x40,
    HAS_RESERVED = 0x80,
};

enum {
    LONGEST_HEAD = 1 + ORIGIN_SIZE + 7 * VARINT_MAX_SIZE,
    READ_AHEAD = 1 * KIB,
};

struct batch *batch_wrap(struct bytes events, void *storage, void (*free_storage)(void *))
{
    struct batch *batch = memory_resize(NULL, sizeof *batch);
    *batch = (struct batch){
        .events = events, .references = 1, .storage = storage, .free_storage = free_storage};
    return batch;
}

struct batch *batch_copy(struct bytes events)
{
    char *copy = memory_string(events.data, events.size);
    return batch_wrap((struct bytes){copy, events.size}, copy, free);
}

struct batch *batch_share(struct batch *batch)
{
    atomic_fetch_add_explicit(&batch->references, 1, memory_order_relaxed);
    return batch;
}

void batch_release(struct batch **batch)
{
    struct batch *released = *batch;
    *batch = NULL;
    if (!released || atomic_fetch_sub_explicit(&released->references, 1, memory_order_acq_rel) > 1)
        return;
    released->free_storage(released->storage);
    buffer_release(&released->positions);
    free(released);
}

/* Times travel as zigzag differences, in arithmetic that wraps so that any two have one. */
static uint64_t step_between(int64_t from, int64_t to)
{
    uint64_t difference = (uint64_t)to - (uint64_t)from;
    return difference << 1 ^ -(difference >> 63);
}

static int64_t after_step(int64_t from, uint64_t step)
{
    return (int64_t)((uint64_t)from + (step >> 1 ^ -(step & 1)));
}

struct batch_reader batch_reader_of(struct bytes events, struct bytes positions)
{
    return (struct batch_reader){.events = reader_of(events), .positions = reader_of(positions)};
}

struct batch_reader batch_read(const struct batch *batch)
{
    return batch_reader_of(batch->events, buffer_bytes(&batch->positions));
}

static uint64_t next_seq(struct batch_reader *reader, uint64_t last)
{
    if (reader->run_left) {
        reader->run_left--;
        return last ? last + 1 : 0;
    }
    if (!reader->positions.rest.size)
        return 0;
    reader->run_left = read_varint(&reader->positions) - 1;
    return read_varint(&reader->positions);
}

static const struct event nothing_stated;

/* `before` may be `event` itself. */
static bool read_event(struct batch_reader *reader, const struct event *before, struct event *event)
{
    if (reader->events.rest.size == 0)
        return false;
    struct reader in = reader_of(reader->events.rest);

    /* Each event says where the next begins, so in a batch that has waited, every miss counts. */
    __builtin_prefetch(in.rest.data + (in.rest.size > READ_AHEAD ? READ_AHEAD : 0));

    uint8_t has = read_byte(&in);
    event->seq = next_seq(reader, before->seq);
    event->origin = has & HAS_ORIGIN ? read_fixed(&in, ORIGIN_SIZE).data : before->origin;
    if (has & HAS_ORIGIN) {
        before = &nothing_stated;
        reader->stated_time = 0;
    }
    event->counter = before->counter + (has & HAS_COUNTER ? read_varint(&in) : 1);
    event->topic = has & HAS_TOPIC ? read_sized(&in) : before->topic;
    event->published = after_step(before->published, has & HAS_PUBLISHED ? read_varint(&in) : 0);
    event->time = event->published;
    if (has & HAS_TIME)
        event->time = reader->stated_time = after_step(reader->stated_time, read_varint(&in));
    event->flags = has & HAS_FLAGS ? (uint32_t)read_varint(&in) : before->flags;
    event->attributes = has & HAS_ATTRIBUTES ? read_sized(&in) : before->attributes;
    event->payload = read_sized(&in);

    if (has & HAS_RESERVED || !event->origin)
        in = (struct reader){.failed = true};
    reader->events.rest = in.rest;
    reader->events.failed = in.failed;
    return !in.failed;
}

__attribute__((flatten)) bool batch_next(struct batch_reader *reader)
{
    return read_event(reader, &reader->event, &reader->event);
}

/* Each is read into its place. To copy one that has just been filled in would stall. */
__attribute__((flatten)) bool batch_unpack(const struct batch *batch, struct event *events,
                                           uint32_t *count)
{
    struct batch_reader reader = batch_read(batch);
    const struct event *before = &nothing_stated;
    struct event *next = events;
    while (next < events + BATCH_MAX_EVENTS && read_event(&reader, before, next))
        before = next++;
    *count = (uint32_t)(next - events);
    return !reader.events.failed && reader.events.rest.size == 0;
}

struct recorded batch_recorded(const struct batch *batch)
{
    struct recorded recorded = {0};
    struct reader runs = reader_of(buffer_bytes(&batch->positions));
    while (runs.rest.size) {
        uint64_t count = read_varint(&runs), seq = read_varint(&runs);
        if (seq == 0)
            continue;
        if (recorded.count == 0)
            recorded.first_seq = seq;
        recorded.count += count;
        recorded.last_seq = seq + count - 1;
    }
    return recorded;
}

static void end_run(struct positions_writer *writer)
{
    if (writer->run_count) {
        buffer_append_varint(&writer->runs, writer->run_count);
        buffer_append_varint(&writer->runs, writer->run_seq);
    }
}

void positions_append(struct positions_writer *writer, uint64_t seq)
{
    if (seq != (writer->run_seq ? writer->run_seq + writer->run_count : 0)) {
        end_run(writer);
        writer->run_seq = seq;
        writer->run_count = 0;
        writer->any_recorded = true;
    }
    writer->run_count++;
}

struct buffer positions_finish(struct positions_writer *writer)
{
    if (writer->any_recorded)
        end_run(writer);
    struct buffer runs = writer->runs;
    *writer = (struct positions_writer){0};
    return runs;
}

static char *put_sized(char *out, struct bytes bytes)
{
    out = put_varint(out, bytes.size);
    return bytes.size ? mempcpy(out, bytes.data, bytes.size) : out;
}

static bool repeats(const struct batch_writer *writer, struct span stated, struct bytes bytes)
{
    return short_bytes_equal((struct bytes){writer->events.data + stated.offset, stated.size},
                             bytes);
}

static char *restate(struct batch_writer *writer, char *out, struct span *span, struct bytes bytes)
{
    out = put_sized(out, bytes);
    *span = (struct span){(size_t)(out - writer->events.data) - bytes.size, bytes.size};
    return out;
}

void batch_append(struct batch_writer *writer, const struct event *event)
{
    size_t variable = event->topic.size + event->attributes.size + event->payload.size;
    char *first = buffer_reserve(&writer->events, LONGEST_HEAD + variable);
    char *out = first + 1;
    unsigned has = 0;

    if (writer->count == 0 || memcmp(writer->previous.origin, event->origin, ORIGIN_SIZE) != 0) {
        has |= HAS_ORIGIN;
        memset(&writer->previous, 0, sizeof writer->previous);
        memcpy(writer->previous.origin, event->origin, ORIGIN_SIZE);
        out = mempcpy(out, event->origin, ORIGIN_SIZE);
    }
    if (event->counter != writer->previous.counter + 1) {
        has |= HAS_COUNTER;
        out = put_varint(out, event->counter - writer->previous.counter);
    }
    if (!repeats(writer, writer->previous.topic, event->topic)) {
        has |= HAS_TOPIC;
        out = restate(writer, out, &writer->previous.topic, event->topic);
    }
    if (event->published != writer->previous.published) {
        has |= HAS_PUBLISHED;
        out = put_varint(out, step_between(writer->previous.published, event->published));
    }
    if (event->time != event->published) {
        has |= HAS_TIME;
        out = put_varint(out, step_between(writer->previous.stated_time, event->time));
        writer->previous.stated_time = event->time;
    }
    if (event->flags != writer->previous.flags) {
        has |= HAS_FLAGS;
        writer->all_flags |= event->flags;
        out = put_varint(out, event->flags);
    }
    if (!repeats(writer, writer->previous.attributes, event->attributes)) {
        has |= HAS_ATTRIBUTES;
        out = restate(writer, out, &writer->previous.attributes, event->attributes);
    }
    out = put_sized(out, event->payload);
    *first = (char)has;

    writer->previous.counter = event->counter;
    writer->previous.published = event->published;
    writer->previous.flags = event->flags;
    writer->events.size = (size_t)(out - writer->events.data);
    writer->count++;
    positions_append(&writer->positions, event->seq);
}

struct batch *batch_finish(struct batch_writer *writer)
{
    if (writer->count == 0)
        return NULL;
    /* Queues count a batch by its size, so it must not hold much more than that. */
    struct buffer events = writer->events;
    if (events.capacity > events.size + events.size / 4 + LONGEST_HEAD)
        events.data = memory_resize(events.data, events.size);

    struct batch *batch = batch_wrap(buffer_bytes(&events), events.data, free);
    batch->positions = positions_finish(&writer->positions);
    batch->count = writer->count;
    batch->is_frameless = !(writer->all_flags & EVENT_FRAME);
    *writer = (struct batch_writer){0};
    return batch;
}

void batch_writer_release(struct batch_writer *writer)
{
    buffer_release(&writer->events);
    buffer_release(&writer->positions.runs);
    *writer = (struct batch_writer){0};
}
