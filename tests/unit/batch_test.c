#include "channels/batch.h"
#include "channels/origins.h"
#include "tests/support/dice.h"

#include <criterion/criterion.h>

enum {
    EVENTS = 60
};

static void roll_events(struct dice *dice, struct event *events)
{
    static const char *const origins[] = {"0123456789abcdef", "fedcba9876543210"};
    static const char *const texts[] = {"", "a", "sensors/hall", "\x01\x01x"};
    static const int64_t times[] = {0, 1, -1, INT64_MIN, INT64_MAX, 1700000000000000000};
    struct event event = {.origin = origins[0]};
    for (size_t i = 0; i < EVENTS; i++) {
        event.origin = dice_one_in(dice, 5) ? DICE_PICK(dice, origins) : event.origin;
        event.counter = dice_one_in(dice, 5) ? dice_roll(dice) : event.counter + 1;
        event.published = dice_one_in(dice, 2) ? DICE_PICK(dice, times) : event.published;
        event.time = dice_one_in(dice, 2) ? DICE_PICK(dice, times) : event.published;
        event.seq = dice_one_in(dice, 4) ? dice_below(dice, 3) * 500 : event.seq + (event.seq > 0);
        event.flags = dice_one_in(dice, 5) ? (uint32_t)dice_roll(dice) : event.flags;
        event.topic = dice_one_in(dice, 3) ? bytes_of(DICE_PICK(dice, texts)) : event.topic;
        event.attributes =
            dice_one_in(dice, 3) ? bytes_of(DICE_PICK(dice, texts)) : event.attributes;
        event.payload = bytes_of(DICE_PICK(dice, texts));
        events[i] = event;
    }
}

static struct batch *encode(const struct event *events, size_t count)
{
    struct batch_writer writer = {0};
    for (size_t i = 0; i < count; i++)
        batch_append(&writer, &events[i]);
    return batch_finish(&writer);
}

static bool same_but_for_seq(const struct event *a, const struct event *b)
{
    return memcmp(a->origin, b->origin, ORIGIN_SIZE) == 0 && a->counter == b->counter &&
           a->published == b->published && a->time == b->time && a->flags == b->flags &&
           bytes_equal(a->topic, b->topic) && bytes_equal(a->attributes, b->attributes) &&
           bytes_equal(a->payload, b->payload);
}

Test(batch, any_events_are_read_as_they_were_written)
{
    struct dice dice = {1};
    for (int round = 0; round < 500; round++) {
        struct event events[EVENTS];
        roll_events(&dice, events);
        struct batch *batch = encode(events, EVENTS);
        struct batch_reader reader = batch_read(batch);
        size_t read = 0, recorded = 0;
        for (; batch_next(&reader) && same_but_for_seq(&reader.event, &events[read]) &&
               reader.event.seq == events[read].seq;
             read++)
            recorded += events[read].seq > 0;
        cr_assert(read == EVENTS && !reader.events.failed);
        cr_assert_eq(batch_recorded(batch).count, recorded);
        batch_release(&batch);
    }
}

Test(batch, two_batches_laid_end_to_end_are_a_batch)
{
    struct event events[EVENTS];
    roll_events(&(struct dice){5}, events);
    for (size_t cut = 1; cut < EVENTS; cut++) {
        struct batch *parts[] = {encode(events, cut), encode(events + cut, EVENTS - cut)};
        struct buffer joined = {0};
        for (size_t i = 0; i < 2; i++) {
            buffer_append(&joined, parts[i]->events);
            batch_release(&parts[i]);
        }
        struct batch_reader reader = batch_reader_of(buffer_bytes(&joined), (struct bytes){0});
        size_t read = 0;
        while (batch_next(&reader) && same_but_for_seq(&reader.event, &events[read]))
            read++;
        cr_assert_eq(read, EVENTS);
        buffer_release(&joined);
    }
}

Test(batch, the_bytes_are_those_of_the_protocol_page)
{
    struct event events[2] = {{.origin = "0123456789abcdef",
                               .counter = 1,
                               .published = 1000,
                               .time = 1000,
                               .topic = bytes_of("a/b"),
                               .payload = bytes_of("hi")}};
    events[1] = events[0];
    events[1].counter = 2;
    static const char expected[] = "\x0d"
                                   "0123456789abcdef"
                                   "\x03"
                                   "a/b"
                                   "\xd0\x0f"
                                   "\x02hi"
                                   "\x00\x02hi";
    struct batch *batch = encode(events, 2);
    cr_assert(bytes_equal(batch->events, (struct bytes){expected, sizeof expected - 1}));
    batch_release(&batch);
}

Test(batch, damage_never_leads_outside_the_bytes)
{
    struct dice dice = {7};
    struct event events[EVENTS];
    roll_events(&dice, events);
    struct batch *batch = encode(events, EVENTS);
    unsigned refused = 0;
    for (int round = 0; round < 3000; round++) {
        size_t size = 1 + dice_below(&dice, batch->events.size);
        char *damaged = memory_string(batch->events.data, size);
        damaged[dice_below(&dice, size)] = (char)dice_roll(&dice);
        struct batch_reader reader =
            batch_reader_of((struct bytes){damaged, size}, (struct bytes){0});
        bool inside = true;
        while (batch_next(&reader))
            inside &= reader.event.payload.data + reader.event.payload.size <= damaged + size;
        cr_assert(inside);
        refused += reader.events.failed;
        free(damaged);
    }
    cr_assert_gt(refused, 2000);
    batch_release(&batch);
}

static bool offer(struct origins *origins, uint64_t origin, uint64_t counter, bool *forgotten)
{
    uint64_t name[2] = {origin};
    struct event event = {
        .origin = (const char *)name, .counter = counter, .published = (int64_t)origin + 1};
    *forgotten = origins_may_have_forgotten(origins, &event);
    return origins_accept(origins, &event);
}

Test(batch, duplicates_are_known_within_the_horizon_and_suspected_beyond_it)
{
    struct origins origins = {0};
    bool forgotten, all_new = true;
    for (uint64_t origin = 0; origin <= ORIGINS_MAX; origin++)
        all_new &= offer(&origins, origin, 5, &forgotten) && !forgotten;
    cr_assert(all_new);
    cr_assert(!offer(&origins, 1, 5, &forgotten) && !forgotten);
    cr_assert(offer(&origins, 1, 9, &forgotten));
    cr_assert(offer(&origins, 0, 5, &forgotten) && forgotten);
    origins_release(&origins);
}
