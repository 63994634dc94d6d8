#include "base/memory.h"
#include "tests/bench/readings.h"
#include "tests/bench/trials/trial.h"

#include <pthread.h>

#define ECHO_TOPIC "answers/00"

enum {
    WARM_UP_TRIPS = 200,
    MOST_TRIPS = 200000,
};

struct player {
    const struct driver *driver;
    void *client;
    struct bytes topic;
    struct readings readings;
    struct tally tally;
};

static struct player *player_new(const struct entry *entry, int port, const char *from,
                                 const char *to)
{
    struct player *player = memory_zeroed(sizeof *player);
    player->driver = entry->driver;
    player->client = entry->driver->connect(port);
    player->topic = bytes_of(to);
    player->readings = readings_make(entry->trial->size);
    entry->driver->subscribe(player->client, from, NULL);
    return player;
}

static void send_one(struct player *player)
{
    struct bytes payload = reading_at(&player->readings, player->tally.events);
    player->driver->publish(player->client, player->topic, payload);
    if (player->driver->push)
        player->driver->push(player->client);
}

static void *echo(void *argument)
{
    for (struct player *player = argument;; send_one(player))
        player->driver->await(player->client, &player->tally);
    return NULL;
}

static double time_trip(struct player *player)
{
    int64_t start = clock_steady();
    send_one(player);
    player->driver->await(player->client, &player->tally);
    return (double)(clock_steady() - start);
}

static struct figures time_trips(const struct entry *entry, unsigned hops)
{
    bool echoed = entry->trial->echoed;
    struct chain chain = chain_start(entry->driver, hops);
    struct player *player = player_new(entry, chain.near, echoed ? ECHO_TOPIC : TOPIC, TOPIC);
    pthread_t thread;
    if (echoed &&
        pthread_create(&thread, NULL, echo, player_new(entry, chain.far, TOPIC, ECHO_TOPIC)))
        fail("cannot start a thread");
    chain_settle(entry->driver, chain);

    for (int i = 0; i < WARM_UP_TRIPS; i++)
        time_trip(player);
    double *trips = memory_zeroed(MOST_TRIPS * sizeof *trips);
    size_t count = 0;
    for (int64_t end = clock_steady() + STEADY; count < MOST_TRIPS && clock_steady() < end;)
        trips[count++] = time_trip(player);

    expect_tally(player->tally, WARM_UP_TRIPS + count, entry->trial->size);
    return (struct figures){{percentile(trips, count, 0.5), percentile(trips, count, 0.99)}};
}

struct figures measure_round_trip(const struct entry *entry)
{
    return time_trips(entry, 0);
}

/* A round trip crosses each link twice, and the clients' share cancels out. */
struct figures measure_hop(const struct entry *entry)
{
    unsigned hops = entry->trial->hops;
    double direct = time_trips(entry, 0).of[0], chained = time_trips(entry, hops).of[0];
    return (struct figures){{(chained - direct) / (2 * hops)}};
}
