#include "tests/sim/scale.h"

#include "broker/links/link.h"
#include "broker/session.h"
#include "broker/state.h"
#include "tests/sim/cables.h"

#define STARTS_WITHIN (1 * SECOND)
#define QUIET_FOR (1 * SECOND)
#define GIVE_UP_AFTER (15 * SECOND)
#define IDLE_FOR (4 * SECOND)
#define FORGETTING_TAKES (61 * SECOND)

enum {
    CHILDREN = 10,
    FIXED_INTERESTS = 20,
    GROWTH_ALLOWED = 3,
};

/* The one client at each broker. */
struct resident {
    struct peer peer;
    struct host *host;
    struct session *session;
    char topic[32];
    uint64_t confirmations, events;
    int64_t confirmed_at;
};

struct spread {
    double mean, most;
};

struct cost {
    struct spread bytes; /* Sent by a broker. */
    int64_t time;
};

struct figures {
    struct spread state, units;
    struct cost start, idle, failure, subscription;
    bool works;
};

struct run {
    struct world world;
    struct resident *residents;
    struct cable *outermost;
};

static void spread_add(struct spread *spread, const struct world *world, uint64_t value)
{
    spread->mean += (double)value / (double)world->host_count;
    spread->most = (double)value > spread->most ? (double)value : spread->most;
}

static bool take_message(struct peer *peer, const struct message *message)
{
    struct resident *resident = (struct resident *)peer;
    resident->events += message->type == MESSAGE_DELIVER ? message->count : 0;
    if (message->type == MESSAGE_SUBSCRIBED) {
        resident->confirmations++;
        resident->confirmed_at = resident->host->world->now;
    }
    return true;
}

static void note_closed(struct peer *peer)
{
    ((struct resident *)peer)->session = NULL;
}

static void say(struct resident *resident, struct message message)
{
    host_wake(resident->host);
    session_receive(resident->session, &message);
}

static void start(void *context)
{
    struct resident *resident = context;
    struct message hello = greeting_with_window(DEFAULT_WINDOW);
    host_start(resident->host);
    resident->session = session_open(resident->host->broker, &resident->peer, &hello);
    say(resident,
        (struct message){.type = MESSAGE_SUBSCRIBE, .id = 1, .text = bytes_of(resident->topic)});
}

/* Each child of a cluster is linked to the next and to the third next, between random brokers. */
static void lay_cables(struct run *run)
{
    struct world *world = &run->world;
    int64_t delay = 200 * MICROSECOND;
    for (size_t size = 1; size < world->host_count; size *= CHILDREN, delay *= 3) {
        for (size_t child = 0; child < world->host_count / size; child++) {
            for (size_t step = 1; step <= 3; step += 2) {
                size_t other = child - child % CHILDREN + (child + step) % CHILDREN;
                struct host *from = &world->hosts[child * size + dice_below(&world->dice, size)];
                struct host *to = &world->hosts[other * size + dice_below(&world->dice, size)];
                run->outermost = cable_new(from, to, delay);
            }
        }
    }
}

static void build(struct run *run, size_t count, bool are_distinct)
{
    struct world *world = &run->world;
    world_init(world, count, count);
    run->residents = memory_zeroed(count * sizeof *run->residents);
    for (size_t i = 0; i < count; i++) {
        struct resident *resident = &run->residents[i];
        resident->peer = (struct peer){.send = take_message, .closed = note_closed};
        resident->host = &world->hosts[i];
        snprintf(resident->topic, sizeof resident->topic, "devices/%zu",
                 are_distinct ? i : (size_t)dice_below(&world->dice, FIXED_INTERESTS));
        char *end = resident->host->cluster;
        for (size_t size = count / CHILDREN; size > 1; size /= CHILDREN) {
            *end++ = (char)('0' + i / size % CHILDREN);
            *end++ = size > CHILDREN ? '/' : '\0';
        }
        world_after(world, world_roll(world, STARTS_WITHIN), start, resident);
    }
    lay_cables(run);
}

static struct spread take_traffic(struct world *world)
{
    struct spread bytes = {0};
    for (size_t i = 0; i < world->host_count; i++) {
        spread_add(&bytes, world, world->hosts[i].control_bytes);
        world->hosts[i].control_bytes = world->hosts[i].routing_bytes = 0;
    }
    return bytes;
}

/* Runs until routing has been quiet for a while. What an idle link sends is not part of the cost.
 */
static struct cost settle(struct world *world)
{
    int64_t began = world->last_routing_at = world->now;
    while (world->now - world->last_routing_at < QUIET_FOR && world->now - began < GIVE_UP_AFTER)
        world_run(world, QUIET_FOR / 4);
    struct cost cost = {.time = world->last_routing_at - began};
    for (size_t i = 0; i < world->host_count; i++)
        world->hosts[i].control_bytes = world->hosts[i].routing_bytes;
    cost.bytes = take_traffic(world);
    return cost;
}

static size_t size_of_record(struct record record)
{
    return record.bytes ? sizeof *record.bytes + record.bytes->events.size : 0;
}

static size_t size_of_unit(const struct unit *unit)
{
    size_t size = sizeof *unit + size_of_record(unit->shape) + size_of_record(unit->summary) +
                  unit->port_count * sizeof *unit->ports;
    list_each (interest, &unit->interests, struct interest, in_router)
        size += sizeof *interest + interest->pattern.size + interest->where_text.size;
    return size;
}

static void measure_state(const struct world *world, struct figures *figures)
{
    for (size_t i = 0; i < world->host_count; i++) {
        const struct broker *broker = world->hosts[i].broker;
        size_t units = 0, size = broker->links.count * sizeof(struct link);
        for (unsigned scope = 0; scope <= broker->network.depth; scope++) {
            units += broker->network.scopes[scope].units.count;
            list_each (unit, &broker->network.scopes[scope].units, struct unit, in_scope)
                size += size_of_unit(unit);
        }
        spread_add(&figures->units, world, units);
        spread_add(&figures->state, world, size);
    }
}

/* Whether an event from the first broker reaches just those who want it. */
static bool carries_an_event(struct run *run)
{
    const char *topic = run->residents[run->world.host_count - 1].topic;
    struct batch_writer writer = {0};
    batch_append(
        &writer,
        &(struct event){.origin = (char[ORIGIN_SIZE]){1}, .counter = 1, .topic = bytes_of(topic)});
    struct batch *batch = batch_finish(&writer);
    say(run->residents, (struct message){.type = MESSAGE_PUBLISH, .id = 1, .batch = batch});
    batch_release(&batch);
    world_run(&run->world, SECOND);
    for (size_t i = 0; i < run->world.host_count; i++) {
        if (run->residents[i].events != (strcmp(run->residents[i].topic, topic) == 0))
            return false;
    }
    return true;
}

static struct figures measure(size_t count, bool are_distinct)
{
    struct run run;
    struct world *world = &run.world;
    build(&run, count, are_distinct);
    struct figures figures = {.start = settle(world)};
    world->skipped = FORGETTING_TAKES;
    world_run(world, SECOND);
    take_traffic(world);
    world_run(world, IDLE_FOR);
    figures.idle.bytes = take_traffic(world);
    measure_state(world, &figures);

    cable_set_state(run.outermost, CABLE_CUT);
    figures.failure = settle(world);

    struct resident *resident = &run.residents[count / 2];
    int64_t asked = world->now;
    say(resident, (struct message){.type = MESSAGE_SUBSCRIBE, .id = 2, .text = bytes_of("news")});
    figures.subscription = settle(world);
    figures.subscription.time = resident->confirmed_at - asked;
    figures.works = resident->confirmations == 2 && carries_an_event(&run);

    world_release(world);
    free(run.residents);
    return figures;
}

static void print_spread(struct spread spread, double unit, int decimals)
{
    printf(" %.*f / %.*f |", decimals, spread.mean / unit, decimals, spread.most / unit);
}

static void print_row(size_t count, bool are_distinct, const struct figures *figures)
{
    printf("| %s | %zu |", are_distinct ? "Distinct" : "Fixed", count);
    print_spread(figures->state, KIB, 0);
    print_spread(figures->units, 1, 0);
    print_spread(figures->idle.bytes, (double)IDLE_FOR / (double)SECOND, 0);
    const struct cost *costs[] = {&figures->start, &figures->failure, &figures->subscription};
    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        print_spread(costs[i]->bytes, KIB, i > 0);
        printf(" %.0f |", (double)costs[i]->time / (double)MILLISECOND);
    }
    putchar('\n');
}

bool scale_report(size_t largest)
{
    bool passes = true;
    puts("| Interests | Brokers | State, KiB | Units | Idle, B/s | Start-up, KiB | ms "
         "| Link failure, KiB | ms | Subscription, KiB | ms |\n"
         "|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (int are_distinct = 0; are_distinct < 2; are_distinct++) {
        double before = 0;
        for (size_t count = 100; count <= largest; count *= CHILDREN) {
            struct figures figures = measure(count, are_distinct);
            print_row(count, are_distinct, &figures);
            bool grew = !are_distinct && before > 0 && figures.state.mean > GROWTH_ALLOWED * before;
            if (grew || !figures.works)
                printf("FAILED: %s\n", grew ? "the state grew more than threefold"
                                            : "a subscription or an event went astray");
            passes &= figures.works && !grew;
            before = figures.state.mean;
        }
    }
    return passes;
}
