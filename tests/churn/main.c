/* The program behind `make churn`. It finds runnel on the PATH, and leaves configs and logs in the
 * working folder. Progress goes to stderr and the report to stdout.
 *
 * Faults come in waves with calm between them. A broker's death is a gap notice for everybody, so
 * under steady churn there would always be one at hand to excuse any loss. */
#include "base/memory.h"
#include "base/units.h"
#include "tests/churn/run.h"

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define TICK (20 * MILLISECOND)
#define PATIENCE (30 * SECOND)
#define LAST_ROUND (3 * SECOND)

/* Strikes are spread over the first. An absence may or may not outlast a link's timeout. */
#define STRIKING (2 * SECOND)
#define SHORTEST_ABSENCE (200 * MILLISECOND)
#define LONGEST_ABSENCE (7 * SECOND)

enum {
    BROKERS_PER_VICTIM = 10,
    OVERTIME_SECONDS = 300,
};

struct blow {
    struct member *member;
    enum fault fault;
    int64_t strike, restore; /* Each becomes NEVER when it is done. */
};

static volatile sig_atomic_t interruption;

static void on_signal(int number)
{
    interruption = number;
}

/* Waiting */

static void tick(struct run *run)
{
    clock_sleep_until(clock_steady() + TICK);
    if (interruption) {
        fleet_end(&run->fleet);
        signal(interruption, SIG_DFL);
        raise(interruption);
    }
    fleet_check(&run->fleet);
}

static void pass_time(struct run *run, int64_t duration)
{
    for (int64_t end = clock_steady() + duration; clock_steady() < end;)
        tick(run);
}

/* Returns when the condition came to hold, or NEVER. */
static int64_t await(struct run *run, bool (*holds)(const struct run *))
{
    for (int64_t end = clock_steady() + PATIENCE; !holds(run); tick(run))
        if (clock_steady() > end)
            return NEVER;
    return clock_steady();
}

static bool is_linked(const struct run *run)
{
    return fleet_is_linked(&run->fleet);
}

static bool has_reached_marks(const struct run *run)
{
    return traffic_has_reached_marks(&run->traffic);
}

static bool is_calm(const struct run *run)
{
    return clock_steady() - run->traffic.last_notice > NEAR;
}

/* Returns when every stream flowed again, or NEVER. It then waits until what follows is too far
 * from what went before for the notices of one to cover the losses of the other. */
static int64_t settle(struct run *run)
{
    traffic_mark(&run->traffic);
    int64_t recovered = await(run, has_reached_marks);
    pass_time(run, NEAR);
    return await(run, is_calm) == NEVER ? NEVER : recovered;
}

/* Waves */

static struct blow plan_blow(struct run *run, struct wave *wave, enum fault fault)
{
    size_t victim;
    do
        victim = dice_below(&run->dice, run->fleet.count);
    while (wave->victims[victim]);
    wave->victims[victim] = true;

    struct blow blow = {.member = &run->fleet.members[victim], .fault = fault};
    blow.strike = wave->start + (int64_t)dice_below(&run->dice, STRIKING);
    blow.restore = blow.strike + SHORTEST_ABSENCE +
                   (int64_t)dice_below(&run->dice, LONGEST_ABSENCE - SHORTEST_ABSENCE);
    return blow;
}

/* Returns whether there is more to do. */
static bool advance_blow(struct blow *blow)
{
    if (clock_steady() >= blow->strike) {
        member_strike(blow->member, blow->fault);
        blow->strike = NEVER;
    } else if (clock_steady() >= blow->restore) {
        member_restore(blow->member);
        blow->restore = NEVER;
    }
    return blow->restore != NEVER;
}

static struct wave *run_wave(struct run *run, size_t number)
{
    static const char *const names[] = {
        [KILL] = "Killed", [STOP] = "Stopped", [SUSPEND] = "Suspended", [FAULT_COUNT] = "Mixed"};
    size_t kind = number % COUNT_OF(names), count = run->fleet.count / BROKERS_PER_VICTIM;
    struct wave *wave = memory_zeroed(sizeof *wave);
    *wave = (struct wave){.name = names[kind],
                          .start = clock_steady(),
                          .victims = memory_zeroed(run->fleet.count * sizeof *wave->victims)};

    struct blow *blows = memory_zeroed(count * sizeof *blows);
    fprintf(stderr, "%s:", wave->name);
    for (size_t i = 0; i < count; i++) {
        blows[i] = plan_blow(run, wave, kind == FAULT_COUNT ? i % FAULT_COUNT : kind);
        fprintf(stderr, " %s", blows[i].member->name);
    }
    fputc('\n', stderr);

    for (size_t busy = count; busy;) {
        tick(run);
        busy = 0;
        for (size_t i = 0; i < count; i++)
            busy += advance_blow(&blows[i]);
    }
    free(blows);
    wave->restored = clock_steady();
    wave->recovered = settle(run);
    return wave;
}

static void run_waves(struct run *run, int64_t duration)
{
    int64_t end = clock_steady() + duration;
    struct wave **last = &run->waves;
    for (size_t number = 0; clock_steady() < end; number++) {
        *last = run_wave(run, number);
        last = &(*last)->next;
    }
}

/* What has not come when patience ends is the checker's to report. */
static void run_last_round(struct run *run)
{
    run->traffic.ledger.last_round = clock_steady();
    pass_time(run, LAST_ROUND);
    traffic_stop_publishing(&run->traffic);
    await(run, has_reached_marks);
    traffic_end(&run->traffic);
}

/* Setting up */

static uint64_t parse_setting(const char *name, const char *text, uint64_t least, uint64_t most)
{
    uint64_t value;
    if (parse_count(bytes_of(text), &value, &(struct error){0}) != RN_OK || value < least ||
        value > most)
        errx(2, "%s is \"%s\"; give a number from %" PRIu64 " to %" PRIu64, name, text, least,
             most);
    return value;
}

/* Only tick() heeds these, and setting up can go long without one. Until then a signal ends this
 * process at once, and the kernel kills the brokers with it. */
static void catch_signals(void)
{
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, 0}; *number; number++)
        sigaction(*number, &(struct sigaction){.sa_handler = on_signal}, NULL);
}

static void prepare_process(unsigned seconds)
{
    alarm(seconds + OVERTIME_SECONDS);

    /* Each client has several descriptors. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max < 20000 ? limit.rlim_max : 20000;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "run this through \"make churn\"");
    size_t brokers = parse_setting("BROKERS", argv[1], BROKERS_PER_VICTIM, 1000);
    unsigned seconds = (unsigned)parse_setting("SECONDS", argv[2], 1, 86400);
    struct run run = {.dice = {parse_setting("SEED", argv[3], 0, UINT32_MAX)}};
    prepare_process(seconds);

    fprintf(stderr, "Starting %zu brokers\n", brokers);
    run.fleet = fleet_start(brokers, &run.dice);
    if (await(&run, is_linked) == NEVER)
        fail("not every link came up; see the brokers' logs\n");
    traffic_start(&run.traffic, &run.fleet, &run.dice);
    catch_signals();
    if (settle(&run) == NEVER)
        fail("events did not flow steadily even before the first fault; see the brokers' logs\n");
    run_waves(&run, seconds * SECOND);
    run_last_round(&run);

    bool passed = run_report(&run);
    fleet_end(&run.fleet);
    exit(passed ? 0 : 1);
}
