/* Real brokers, each with a clock of its own, joined by wires that take time. */
#include "broker/links/link.h"
#include "broker/session.h"
#include "broker/state.h"
#include "tests/support/dice.h"
#include "tests/support/rig.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>

#define TRUE_EPOCH (1700000000 * SECOND)

struct host {
    struct config *config;
    struct broker *broker; /* NULL while it is down. */
    int64_t boot, skew, due;
};

/* One end of a wire, with what is on its way there. */
struct end {
    struct peer peer;
    struct host *host;
    struct end *other;
    struct session *session;
    int64_t delay;
    struct list coming;
};

struct letter {
    struct list_node node;
    int64_t arrives;
    struct buffer head;
    struct batch *batch;
};

static struct host hosts[12];
static struct end ends[64];
static size_t end_count;
static int64_t now;

static struct moment moment_at(const struct host *host)
{
    return (struct moment){host->boot + now, TRUE_EPOCH + now + host->skew};
}

static void fill_with_index(void *host, void *out, size_t size)
{
    memset(out, (int)((struct host *)host - hosts) + 1, size);
}

static void start(size_t index, int64_t skew, const char *attributes)
{
    struct host *host = &hosts[index];
    *host = (struct host){.boot = (int64_t)(index + 1) * 777 * SECOND, .skew = skew};
    const char *path =
        scratch_write("broker.xml", scratch_printf("<runnel><broker name='%c' %s/></runnel>",
                                                   'a' + (int)index, attributes));
    struct buffer report = {0};
    struct error error;
    struct broker_host around = {.context = host, .fill_random = fill_with_index};
    cr_assert_eq(config_load(path, &host->config, &report), RN_OK);
    cr_assert_eq(broker_new(host->config, &around, moment_at(host), &host->broker, &error), RN_OK);
    buffer_release(&report);
}

static void stop(size_t index)
{
    if (!hosts[index].broker)
        return;
    broker_close(hosts[index].broker);
    broker_destroy(&hosts[index].broker);
    config_destroy(&hosts[index].config);
}

static bool post(struct peer *peer, const struct message *message)
{
    struct end *to = ((struct end *)peer)->other;
    struct letter *letter = memory_zeroed(sizeof *letter);
    letter->arrives = now + to->delay;
    message_encode_head(message, &letter->head);
    letter->batch = message->batch ? batch_copy(message->batch->events) : NULL;
    list_append(&to->coming, &letter->node);
    return true;
}

static void note_closed(struct peer *peer)
{
    ((struct end *)peer)->session = NULL;
}

static void join(size_t a, size_t b, int64_t there, int64_t back)
{
    struct end *near = &ends[end_count++], *far = &ends[end_count++];
    struct peer peer = {.send = post, .closed = note_closed};
    *near = (struct end){.peer = peer, .host = &hosts[a], .other = far, .delay = back};
    *far = (struct end){.peer = peer, .host = &hosts[b], .other = near, .delay = there};

    struct buffer options = {0};
    link_introduce(hosts[a].broker, &options);
    post(&near->peer, &(struct message){.type = MESSAGE_HELLO,
                                        .code = PROTOCOL_VERSION,
                                        .text = bytes_of(PROTOCOL_NAME),
                                        .options = buffer_bytes(&options)});
    buffer_release(&options);
}

static void hand_over(struct end *end, const struct letter *letter)
{
    struct broker *broker = end->host->broker;
    struct message message;
    cr_assert(message_decode_head(buffer_bytes(&letter->head), &message, &(struct bytes){0}));
    message.batch = letter->batch;
    broker_set_time(broker, moment_at(end->host));
    end->host->due = 0;
    if (message.type == MESSAGE_HELLO)
        end->session = session_open(broker, &end->peer, &message);
    else if (message.type == MESSAGE_WELCOME)
        end->session = session_adopt(broker, &end->peer, &message);
    else if (end->session)
        session_receive(end->session, &message);
}

static void deliver(int64_t until)
{
    for (struct end *end = ends; end < ends + end_count; end++) {
        list_each (letter, &end->coming, struct letter, node) {
            if (letter->arrives > until)
                break;
            list_remove(&end->coming, &letter->node);
            if (end->host->broker)
                hand_over(end, letter);
            buffer_release(&letter->head);
            batch_release(&letter->batch);
            free(letter);
        }
    }
}

static void run_for(int64_t duration)
{
    for (int64_t end = now + duration; now < end;) {
        now += MILLISECOND;
        deliver(now);
        for (struct host *host = hosts; host < hosts + COUNT_OF(hosts); host++) {
            if (host->broker && moment_at(host).steady >= host->due) {
                broker_set_time(host->broker, moment_at(host));
                host->due = broker_turn(host->broker);
            }
        }
    }
}

static void clear_away(void)
{
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        stop(i);
    deliver(NEVER);
    end_count = 0;
}

/* How far the broker's time is from the true one. */
static int64_t error_at(size_t index)
{
    broker_set_time(hosts[index].broker, moment_at(&hosts[index]));
    return hosts[index].broker->now.wall - (TRUE_EPOCH + now);
}

static const struct pulse *pulse_at(size_t index)
{
    return &hosts[index].broker->timekeeper.pulse;
}

static void expect_all(const char *reference, int64_t error)
{
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        if (hosts[i].broker) {
            cr_assert_str_eq(pulse_at(i)->name, reference, "at %zu", i);
            cr_assert_eq(error_at(i), error, "at %zu: %lld", i, (long long)error_at(i));
        }
    }
}

TestSuite(timekeeper, .init = cr_redirect_stderr, .fini = clear_away);

Test(timekeeper, a_newcomer_with_a_wrong_clock_never_drags_the_network)
{
    start(1, 0, "");
    run_for(50 * MILLISECOND);
    start(2, 0, "");
    join(1, 2, MILLISECOND, MILLISECOND);
    run_for(700 * MILLISECOND);
    start(0, -3600 * SECOND, "");
    join(0, 2, 9 * MILLISECOND, 9 * MILLISECOND);
    for (int i = 0; i < 100; i++) {
        run_for(MILLISECOND);
        cr_assert(error_at(1) == 0 && error_at(2) == 0);
    }
    expect_all("b", 0);
    cr_assert_eq(pulse_at(0)->distance, 2);
    cr_assert_eq(timekeeper_system_time(hosts[0].broker), moment_at(&hosts[0]).wall);
    cr_assert_eq(ends[2].session->link->round_trip, 18 * MILLISECOND);
}

Test(timekeeper, a_trusted_newcomer_does)
{
    start(0, 5 * SECOND, "");
    start(1, 7 * SECOND, "");
    join(0, 1, MILLISECOND, MILLISECOND);
    run_for(3 * SECOND);
    expect_all("a", 5 * SECOND);
    start(2, 0, "clock='trusted'");
    join(2, 1, MILLISECOND, MILLISECOND);
    run_for(50 * MILLISECOND);
    expect_all("c", 0);
}

Test(timekeeper, machines_that_agree_stay_exact_over_lopsided_links)
{
    for (size_t i = 0; i < 4; i++)
        start(i, 0, i ? "" : "clock='trusted'");
    for (size_t i = 0; i < 3; i++)
        join(i, i + 1, 40 * MILLISECOND, MILLISECOND);
    run_for(3 * SECOND);
    expect_all("a", 0);
}

Test(timekeeper, a_followers_jump_moves_nobody_and_the_references_moves_everybody)
{
    for (size_t i = 0; i < 3; i++)
        start(i, 0, "");
    join(0, 1, MILLISECOND, MILLISECOND);
    join(1, 2, MILLISECOND, MILLISECOND);
    run_for(2 * SECOND);
    hosts[1].skew = 90 * SECOND;
    expect_all("a", 0);
    run_for(2 * SECOND);
    expect_all("a", 0);

    hosts[0].skew = -4 * SECOND;
    hosts[0].due = 0;
    run_for(10 * MILLISECOND);
    expect_all("a", -4 * SECOND);
}

Test(timekeeper, a_successor_holds_the_time_until_its_own_clock_is_set)
{
    start(0, 0, "");
    run_for(SECOND);
    start(1, 30 * SECOND, "");
    join(1, 0, MILLISECOND, MILLISECOND);
    run_for(SECOND);
    stop(0);
    run_for(7 * SECOND);
    expect_all("b", 0);
    hosts[1].skew = SECOND;
    expect_all("b", SECOND);
}

static void expect_agreement(uint64_t seed, size_t first, int64_t error)
{
    for (size_t i = first; i < COUNT_OF(hosts); i++) {
        cr_assert_str_eq(pulse_at(i)->name, pulse_at(first)->name, "seed %d", (int)seed);
        cr_assert_geq((size_t)(pulse_at(i)->name[0] - 'a'), first, "the reference is dead");
        cr_assert_lt(pulse_at(i)->distance, COUNT_OF(hosts));
        cr_assert_leq(llabs(error_at(i) - error), 4 * MILLISECOND, "seed %d", (int)seed);
    }
}

Test(timekeeper, any_graph_agrees_and_keeps_its_time_as_references_die)
{
    for (uint64_t seed = 0; seed < 3; seed++) {
        struct dice dice = {seed};
        for (size_t i = 0; i < COUNT_OF(hosts); i++) {
            start(i, ((int64_t)dice_below(&dice, 200) - 100) * SECOND, "");
            run_for(seed % 2 ? 100 * MILLISECOND : 0);
        }
        for (size_t i = 0; i + 1 < COUNT_OF(hosts); i++) {
            int64_t delay = (int64_t)(1 + dice_below(&dice, 60)) * MILLISECOND;
            size_t across = i + 2 + dice_below(&dice, COUNT_OF(hosts));
            join(i, i + 1, delay, delay);
            if (across < COUNT_OF(hosts))
                join(across, i, delay, delay + (int64_t)(seed % 3) * MILLISECOND / 2);
        }
        run_for(3 * SECOND);
        int64_t error = error_at(0);
        expect_agreement(seed, 0, error);
        for (size_t dead = 0; dead < 2; dead++) {
            stop(dead);
            run_for(8 * SECOND);
            expect_agreement(seed, dead + 1, error);
        }
        clear_away();
    }
}
