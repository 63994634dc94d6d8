#include "tests/sim/trial.h"

#include "broker/network/network.h"
#include "tests/sim/cables.h"

#define HEALS_WITHIN (2 * SECOND)
#define HEALS_FROM_SILENCE_WITHIN (4 * SECOND)

#define LONG_CALM (FORGET_AFTER + 10 * SECOND)

enum {
    ROUNDS = 8,
    FLOODED_HOSTS_MAX = 6, /* A flood takes real time for each broker that it reaches. */
};

struct trial {
    struct world world;
    struct ledger ledger;
    struct clients clients;
    int64_t publish_every; /* On average. */
    struct calm next_calm;
};

static struct host *any_host(struct trial *trial)
{
    return &trial->world.hosts[dice_below(&trial->world.dice, trial->world.host_count)];
}

static struct cable *any_cable(struct trial *trial)
{
    const struct buffer *cables = &trial->world.cables;
    return ARRAY_AT(cables, struct cable *,
                    dice_below(&trial->world.dice, ARRAY_COUNT(cables, struct cable *)));
}

/* The network */

static void place_in_clusters(struct trial *trial)
{
    struct dice *dice = &trial->world.dice;
    uint64_t depth = dice_below(dice, 4), width = 2 + dice_below(dice, 2);
    bool is_uneven = dice_one_in(dice, 2), clocks_differ = dice_one_in(dice, 2);
    trial->ledger.is_flat = depth == 0;
    for (size_t i = 0; i < trial->world.host_count; i++) {
        struct host *host = &trial->world.hosts[i];
        char *end = host->cluster;
        for (uint64_t level = is_uneven ? dice_below(dice, depth + 1) : depth; level > 0; level--) {
            *end++ = (char)('p' + dice_below(dice, width));
            *end++ = level > 1 ? '/' : '\0';
        }
        host->clock_error = clocks_differ ? world_roll(&trial->world, 100 * SECOND) : 0;
    }
}

static size_t kinship(const struct host *a, const struct host *b)
{
    size_t shared = 0;
    while (a->cluster[shared] && a->cluster[shared] == b->cluster[shared])
        shared++;
    return shared;
}

/* A tree, and then some spares. The more candidates, the more links stay within a cluster; with
 * few, most clusters are in several parts. */
static void lay_cables(struct trial *trial)
{
    static const int64_t longest_delays[] = {MILLISECOND / 5, 3 * MILLISECOND, 12 * MILLISECOND};
    struct world *world = &trial->world;
    size_t count = world->host_count, spares = dice_below(&world->dice, count + 1);
    uint64_t candidates = 1 + dice_below(&world->dice, 12);
    int64_t longest_delay = DICE_PICK(&world->dice, longest_delays);
    for (size_t i = 1; i < count + spares; i++) {
        struct host *host = i < count ? &world->hosts[i] : any_host(trial), *best = NULL;
        for (uint64_t tried = 0; !best || tried < (i % 3 ? candidates : 1); tried++) {
            struct host *other = &world->hosts[dice_below(&world->dice, i < count ? i : count)];
            if (other != host && (!best || kinship(host, other) > kinship(host, best)))
                best = other;
        }
        struct cable *cable =
            cable_new(host, best, 20 * MICROSECOND + world_roll(world, longest_delay));
        cable->time_per_byte = world_roll(world, 80); /* Down to 100 Mbit/s. */
    }
}

/* Troubles. Each says whether it may go unnoticed until a lease runs out. */

static bool cut_cable(struct trial *trial)
{
    cable_set_state(any_cable(trial), CABLE_CUT);
    return false;
}

static bool silence_cable(struct trial *trial)
{
    cable_set_state(any_cable(trial), CABLE_SILENT);
    return true;
}

static bool reset_cable(struct trial *trial)
{
    struct cable *cable = any_cable(trial);
    cable_set_state(cable, CABLE_CUT);
    cable_set_state(cable, CABLE_WORKS);
    return false;
}

static bool partition(struct trial *trial)
{
    uint64_t sides = dice_roll(&trial->world.dice);
    bool is_silent = dice_one_in(&trial->world.dice, 3);
    array_each (cable, &trial->world.cables, struct cable *) {
        if ((sides >> (*cable)->hosts[0]->index ^ sides >> (*cable)->hosts[1]->index) & 1)
            cable_set_state(*cable, is_silent ? CABLE_SILENT : CABLE_CUT);
    }
    return is_silent;
}

static bool crash_host(struct trial *trial)
{
    bool loses_power = dice_one_in(&trial->world.dice, 3);
    struct host *host = any_host(trial);
    host_crash(host, loses_power);
    if (dice_one_in(&trial->world.dice, 2))
        host_start(host);
    return loses_power;
}

static bool stop_host(struct trial *trial)
{
    host_stop(any_host(trial));
    return false;
}

static void mend_one_in(struct trial *trial, uint64_t chances)
{
    array_each (cable, &trial->world.cables, struct cable *) {
        if ((*cable)->state != CABLE_WORKS && dice_one_in(&trial->world.dice, chances))
            cable_set_state(*cable, CABLE_WORKS);
    }
    for (size_t i = 0; i < trial->world.host_count; i++) {
        if (dice_one_in(&trial->world.dice, chances))
            host_start(&trial->world.hosts[i]);
    }
}

static bool mend(struct trial *trial)
{
    mend_one_in(trial, 1 + dice_below(&trial->world.dice, 2));
    return false;
}

/* Traffic */

static void publish(void *context)
{
    struct trial *trial = context;
    struct host *host = any_host(trial);
    clients_publish(&trial->clients, host, 1 + (unsigned)dice_below(&trial->world.dice, 3), 40);
}

static void subscribe_or_leave(void *context)
{
    struct trial *trial = context;
    if (dice_one_in(&trial->world.dice, 3))
        clients_lose_one(&trial->clients);
    else
        clients_subscribe(&trial->clients, any_host(trial));
}

static void scatter(struct trial *trial, int64_t count, int64_t within, void (*act)(void *))
{
    for (; count > 0; count--)
        world_after(&trial->world, world_roll(&trial->world, within), act, trial);
}

static void run_with_traffic(struct trial *trial, int64_t duration)
{
    scatter(trial, duration / trial->publish_every, duration, publish);
    scatter(trial, duration / SECOND, duration, subscribe_or_leave);
    world_run(&trial->world, duration);
}

/* Rounds */

static void expect_calm_after(struct trial *trial, bool is_silent)
{
    struct calm *calm = &trial->next_calm;
    int64_t from = trial->world.now + (is_silent ? HEALS_FROM_SILENCE_WITHIN : HEALS_WITHIN);
    calm->disturbed = trial->world.now;
    calm->was_silent |= is_silent;
    if (is_silent)
        ARRAY_APPEND(&trial->ledger.silences, trial->world.now);
    calm->from = from > calm->from ? from : calm->from;
}

/* Traffic is at its thickest just before and after, where it is most easily lost. */
static void disturb(struct trial *trial)
{
    static bool (*const troubles[])(struct trial *) = {
        cut_cable,  silence_cable, reset_cable, partition, crash_host,
        crash_host, stop_host,     mend,        mend,      mend};
    struct world *world = &trial->world;
    int64_t lead = world_roll(world, 20 * MILLISECOND);
    scatter(trial, world_roll(world, 60), 3 * lead, publish);
    scatter(trial, world_roll(world, 60), 300 * MILLISECOND, publish);
    scatter(trial, world_roll(world, 2), 3 * lead, subscribe_or_leave);
    scatter(trial, world_roll(world, 2), 300 * MILLISECOND, subscribe_or_leave);
    world_run(world, lead);
    expect_calm_after(trial, DICE_PICK(&world->dice, troubles)(trial));
}

static bool is_any_stopping(const struct world *world)
{
    for (size_t i = 0; i < world->host_count; i++) {
        if (world->hosts[i].is_stopping)
            return true;
    }
    return false;
}

static void keep_calm(struct trial *trial)
{
    struct world *world = &trial->world;
    while (is_any_stopping(world)) {
        world_run(world, 10 * MILLISECOND);
        expect_calm_after(trial, false);
    }
    run_with_traffic(trial, trial->next_calm.from - world->now);
    world_trace(world, "all should be calm");
    int64_t busy = PROMPTLY + 500 * MILLISECOND + world_roll(world, SECOND);
    int64_t idle = dice_one_in(&world->dice, 20) ? world_roll(world, LONG_CALM) + LONG_CALM / 2 : 0;
    trial->next_calm.until = world->now + busy + idle;
    ARRAY_APPEND(&trial->ledger.calms, trial->next_calm);
    trial->next_calm = (struct calm){0};
    run_with_traffic(trial, busy);
    world_run(world, idle);
}

/* More than a link's queue can hold, for a cable that has become slow. */
static void flood(struct trial *trial)
{
    struct world *world = &trial->world;
    struct cable *cable = any_cable(trial);
    struct host *host = any_host(trial);
    world_trace(world, "%s floods, and cable %zu is slow", host->name, cable->index);
    cable->time_per_byte = 400;
    for (int64_t passed = 0; passed < 3 * SECOND; passed += 20 * MILLISECOND) {
        clients_publish(&trial->clients, host, 16, 64 * KIB);
        run_with_traffic(trial, 20 * MILLISECOND);
    }
    cable->time_per_byte = 0;
    expect_calm_after(trial, true);
    keep_calm(trial);
}

static void play_round(struct trial *trial)
{
    static const int64_t pauses[] = {0, 10 * MILLISECOND, 300 * MILLISECOND, 4 * SECOND};
    struct world *world = &trial->world;
    for (int64_t more = dice_one_in(&world->dice, 2) ? 0 : world_roll(world, 4); more > 0; more--) {
        disturb(trial);
        run_with_traffic(trial, world_roll(world, DICE_PICK(&world->dice, pauses)));
    }
    disturb(trial);
    keep_calm(trial);
}

/* A broker is cut off, and returns just when some of the others have forgotten it. */
static void play_absence(struct trial *trial)
{
    struct world *world = &trial->world;
    mend_one_in(trial, 1);
    expect_calm_after(trial, false);
    keep_calm(trial);
    const struct host *absent = any_host(trial);
    array_each (cable, &world->cables, struct cable *) {
        if ((*cable)->hosts[0] == absent || (*cable)->hosts[1] == absent)
            cable_set_state(*cable, CABLE_CUT);
    }
    world_run(world, FORGET_AFTER + world_roll(world, SECOND));
    mend_one_in(trial, 1);
    expect_calm_after(trial, false);
    keep_calm(trial);
}

static void come_to_rest(struct trial *trial)
{
    struct world *world = &trial->world;
    trial->clients.all_read_fast = true;
    world_run(world, 2 * PROMPTLY);
    int64_t rested = world->now;
    world_run(world, 5 * SECOND);
    if (world->last_routing_at > rested)
        ledger_fail(&trial->ledger, "brokers still talked of routes at %.6f",
                    in_seconds(world->last_routing_at));
}

static void start_any_host(void *context)
{
    host_start(any_host(context));
}

static void play(struct trial *trial)
{
    static const int64_t spacings[] = {10 * MILLISECOND, 40 * MILLISECOND, 400 * MILLISECOND};
    struct world *world = &trial->world;
    int64_t hosts = (int64_t)world->host_count;
    trial->publish_every = DICE_PICK(&world->dice, spacings);
    place_in_clusters(trial);
    lay_cables(trial);
    scatter(trial, 4 * hosts, 300 * MILLISECOND, start_any_host);
    scatter(trial, 4 + world_roll(world, hosts), SECOND, subscribe_or_leave);
    run_with_traffic(trial, 300 * MILLISECOND);
    expect_calm_after(trial, false);
    keep_calm(trial);
    if (hosts <= FLOODED_HOSTS_MAX && dice_one_in(&world->dice, 4))
        flood(trial);
    for (unsigned round = 0; round < ROUNDS; round++)
        play_round(trial);
    if (dice_one_in(&world->dice, 4))
        play_absence(trial);
    come_to_rest(trial);
}

struct outcome trial_run(uint64_t seed, enum plant plant, bool is_traced)
{
    struct trial trial = {.ledger.world = &trial.world,
                          .clients = {.ledger = &trial.ledger, .plant = plant}};
    struct dice dice = {seed};
    size_t most = dice_one_in(&dice, 2) ? 8 : HOSTS_MAX;
    world_init(&trial.world, dice.state, 2 + dice_below(&dice, most - 1));
    trial.world.on_crossing = ledger_note_crossing;
    trial.world.observer = &trial.ledger;
    if (is_traced)
        world_start_tracing(&trial.world);

    play(&trial);
    ledger_audit(&trial.ledger);
    struct outcome outcome = {trial.ledger.fault, trial.world.digest, trial.ledger.tally};
    world_release(&trial.world);
    clients_release(&trial.clients);
    ledger_release(&trial.ledger);
    return outcome;
}
