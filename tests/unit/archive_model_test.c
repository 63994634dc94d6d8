/* Random appends, rules, restarts, retention and queries, against a plain list of all that was
 * stored. */
#include "base/clock.h"
#include "channels/topic.h"
#include "tests/support/archives.h"
#include "tests/support/dice.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <stdio.h>

enum {
    ORIGINS = 5,
    MAX_GROUP = 1500,
    MAX_STORED = 60000,
    STEPS = 90,
};

static const char *const topics[] = {"a", "a/x", "a/y", "a/x/deep", "b/x", "b/y", "c", "$SYS/x"};
static const char *const patterns[] = {"#", "a/#", "+/x", "b/+", "a/x", "c", "$SYS/#", "a/+/deep"};

struct stored {
    const char *topic;
    size_t rule; /* In `all_rules`. */
    int64_t time, recorded;
    uint64_t counter;
    bool is_gone;
};

struct model {
    struct dice dice;
    const char *name;
    struct record_rule all_rules[4], rules[4];
    size_t order[4], rule_count;
    struct archive *archive;
    struct archive_reader *reader;
    int64_t now;
    uint64_t sent[ORIGINS];
    struct stored stored[MAX_STORED + MAX_GROUP + 1]; /* By seq. */
    uint64_t last_seq;

    /* The query under way. */
    struct archive_query asked;
    uint64_t checked_seq, announced, gaps;
    bool is_survey;
};

#define CHECK(model, condition)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail("%s, after seq %lu: %s", (model)->name, (model)->checked_seq,           \
                           #condition);                                                            \
    } while (0)

static void restart(struct model *model)
{
    archive_close(&model->archive);
    size_t first = dice_below(&model->dice, 4);
    model->rule_count = 1 + dice_below(&model->dice, 4);
    for (size_t i = 0; i < model->rule_count; i++) {
        model->order[i] = (first + i) % 4;
        model->rules[i] = model->all_rules[model->order[i]];
    }
    model->archive = open_archive(model->name, model->rules, model->rule_count);
    CHECK(model, archive_last_seq(model->archive) == model->last_seq);
}

static uint64_t expected_seq(struct model *model, struct stored event)
{
    for (size_t i = 0; i < model->rule_count; i++) {
        if (!pattern_matches(bytes_of(model->rules[i].pattern), bytes_of(event.topic)))
            continue;
        event.rule = model->order[i];
        model->stored[++model->last_seq] = event;
        return model->last_seq;
    }
    return 0;
}

static void append(struct model *model)
{
    struct dice *dice = &model->dice;
    size_t count = 1 + dice_below(dice, dice_one_in(dice, 2) ? 3 : MAX_GROUP);
    uint64_t expected[MAX_GROUP], seqs[MAX_GROUP];
    struct batch_writer writer = {0};
    const char *topic = DICE_PICK(dice, topics);
    for (size_t i = 0; i < count; i++) {
        uint32_t origin = (uint32_t)dice_below(dice, ORIGINS);
        struct stored event = {.recorded = model->now, .time = model->now};
        event.topic = topic =
            dice_one_in(dice, count % 2 ? 2 : 300) ? DICE_PICK(dice, topics) : topic;
        event.counter = ++model->sent[origin];
        if (dice_one_in(dice, 100))
            event.time = ((int64_t)dice_below(dice, 2000) - 1000) * SECOND;
        char payload[64];
        snprintf(payload, sizeof payload, "%s %lx%lx", topic, dice_roll(dice), dice_roll(dice));
        write_event(&writer, origin, event.counter, topic, event.time, payload, 0);
        expected[i] = expected_seq(model, event);
    }
    struct error error;
    CHECK(model, append_written(model->archive, &writer, model->now, seqs, &error) == RN_OK);
    CHECK(model, memcmp(seqs, expected, count * sizeof *seqs) == 0);
}

static bool is_asked(const struct model *model, const struct stored *event)
{
    return pattern_matches(model->asked.pattern, bytes_of(event->topic)) &&
           event->time >= model->asked.since && event->time < model->asked.until;
}

/* A survey learns what retention took, and checks that it was allowed to. Any other query must
 * have been told of each such event before it passes it. */
static void pass_up_to(struct model *model, uint64_t end)
{
    while (++model->checked_seq < end) {
        struct stored *event = &model->stored[model->checked_seq];
        const struct record_rule *rule = &model->all_rules[event->rule];
        if (!is_asked(model, event))
            continue;
        if (model->is_survey && !event->is_gone)
            event->is_gone =
                rule->max_size || (rule->keep && event->recorded <= model->now - rule->keep);
        CHECK(model, event->is_gone);
        if (model->asked.from_seq)
            CHECK(model, model->announced-- > 0);
    }
}

static bool check_event(void *context, const struct event *event)
{
    struct model *model = context;
    CHECK(model, event->seq > model->checked_seq && event->seq <= model->asked.to_seq);
    pass_up_to(model, event->seq);
    const struct stored *stored = &model->stored[event->seq];
    CHECK(model, is_asked(model, stored) && !stored->is_gone);
    CHECK(model, bytes_are(event->topic, stored->topic) && event->time == stored->time);
    CHECK(model, event->counter == stored->counter);
    CHECK(model, bytes_start_with(event->payload, stored->topic));
    return !dice_one_in(&model->dice, 700);
}

static void note_gap(void *context, uint64_t count, const char *reason)
{
    struct model *model = context;
    CHECK(model, model->asked.from_seq && count > 0 && strstr(reason, "expired"));
    CHECK(model, count <= model->asked.to_seq - model->asked.from_seq + 1 && !model->gaps++);
    model->announced += count;
}

static void run(struct model *model, struct archive_query query, bool is_survey)
{
    model->asked = query;
    model->is_survey = is_survey;
    model->checked_seq = query.from_seq ? query.from_seq - 1 : 0;
    model->announced = model->gaps = 0;
    struct archive_visitor visitor = {model, check_event, note_gap};
    struct error error;
    while (query.from_seq <= query.to_seq)
        CHECK(model, archive_read(model->reader, &query, &visitor, &error) == RN_OK);
    pass_up_to(model, query.to_seq + 1);
}

static void survey(struct model *model)
{
    run(model, query_of("#", 0, model->last_seq), true);
    run(model, query_of("$SYS/#", 0, model->last_seq), true);
    uint64_t events = 0, first_seq = 0;
    for (uint64_t seq = model->last_seq; seq > 0; seq--) {
        events += !model->stored[seq].is_gone;
        first_seq = model->stored[seq].is_gone ? first_seq : seq;
    }
    struct archive_totals totals = archive_totals(model->archive);
    CHECK(model, totals.events == events && totals.first_seq == first_seq);
    struct archive_findings findings = verify_sound(model->name);
    CHECK(model, findings.events == events && findings.lost == 0);
}

static void query_at_random(struct model *model)
{
    struct dice *dice = &model->dice;
    uint64_t to_seq =
        dice_one_in(dice, 2) ? model->last_seq : dice_below(dice, model->last_seq + 1);
    uint64_t from_seq = dice_one_in(dice, 3) ? 0 : dice_below(dice, to_seq + 1);
    struct archive_query query = query_of(DICE_PICK(dice, patterns), from_seq, to_seq);
    if (dice_one_in(dice, 2)) {
        query.since = ((int64_t)dice_below(dice, 700) - 100) * SECOND;
        query.until = query.since + (int64_t)dice_below(dice, 60) * SECOND;
    }
    run(model, query, false);
}

static void play(uint64_t seed)
{
    struct model *model = memory_zeroed(sizeof *model);
    model->dice.state = seed;
    model->name = scratch_printf("seed-%lu", seed);
    model->all_rules[0] = (struct record_rule){"a/#", 0, seed % 2 ? 0 : 40 * KIB, 1};
    model->all_rules[1] = (struct record_rule){"+/x", 100 * SECOND, 0, 1};
    model->all_rules[2] = (struct record_rule){"#", 0, seed % 3 ? 100 * KIB : 0, 1};
    model->all_rules[3] = (struct record_rule){"$SYS/#", 0, 0, 1};
    restart(model);
    struct error error;
    CHECK(model, archive_reader_open(scratch_path(model->name), &model->reader, &error) == RN_OK);

    for (int step = 1; step <= STEPS && model->last_seq < MAX_STORED; step++) {
        model->now += (int64_t)dice_below(&model->dice, 10) * SECOND;
        append(model);
        if (dice_one_in(&model->dice, 5))
            maintain_fully(model->archive, model->now);
        if (dice_one_in(&model->dice, 15))
            restart(model);
        if (step % 30 == 0) {
            survey(model);
            for (int i = 0; i < 10; i++)
                query_at_random(model);
        }
    }
    archive_reader_close(&model->reader);
    archive_close(&model->archive);
    free(model);
}

Test(archive_model, agrees_with_a_plain_list)
{
    for (uint64_t seed = 1; seed <= 3; seed++)
        play(seed);
}
