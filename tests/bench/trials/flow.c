#include "tests/bench/trials/flow.h"

#include "base/memory.h"
#include "tests/bench/readings.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>

/* Without a delivery for this long, what is missing counts as lost. */
#define PATIENCE (5 * SECOND)

/* Bounds the window for large events, where a longer backlog only costs a server its cache. */
#define WINDOW_BYTES (4 * MIB)

#define PAUSE (200 * MICROSECOND)
#define STILL_PUBLISHING UINT64_MAX

struct subscriber {
    void *client;
    struct tally tally;
};

struct flow {
    const struct trial *trial;
    const struct driver *driver;
    struct readings readings;
    void *publisher;
    struct subscriber *subscribers;
    struct buffer *topics;
    int poller;

    _Atomic uint64_t delivered, due;
    int64_t last_delivery;
};

struct flow *flow_open(const struct entry *entry, struct chain chain)
{
    const struct trial *trial = entry->trial;
    const struct driver *driver = entry->driver;
    struct flow *flow = memory_zeroed(sizeof *flow);
    flow->trial = trial;
    flow->driver = driver;
    flow->readings = readings_make(trial->size);
    flow->publisher = driver->connect(chain.near);
    flow->subscribers = memory_zeroed(trial->subscribers * sizeof *flow->subscribers);
    flow->topics = memory_zeroed(trial->subscribers * sizeof *flow->topics);
    flow->poller = epoll_create1(EPOLL_CLOEXEC);

    for (unsigned i = 0; i < trial->subscribers; i++) {
        struct subscriber *subscriber = &flow->subscribers[i];
        buffer_printf(&flow->topics[i], "sensors/%02u", trial->separate_topics ? i : 0);
        subscriber->client = driver->connect(chain.far);
        driver->subscribe(subscriber->client, buffer_string(&flow->topics[i]),
                          trial->filtered ? HALF_OF_THE_READINGS : NULL);
        struct epoll_event interest = {.events = EPOLLIN, .data.ptr = subscriber};
        if (epoll_ctl(flow->poller, EPOLL_CTL_ADD, driver->descriptor(subscriber->client),
                      &interest) != 0)
            fail("cannot watch a subscriber: %s", strerror(errno));
    }
    chain_settle(driver, chain);
    return flow;
}

static unsigned topic_count(const struct trial *trial)
{
    return trial->separate_topics ? trial->subscribers : 1;
}

/* How many of the events published each subscriber should get. */
static uint64_t share_of(const struct trial *trial, uint64_t published)
{
    return published / topic_count(trial) / (trial->filtered ? 2 : 1);
}

/* Returns how many bytes of payload came. */
static uint64_t serve_ready(struct flow *flow)
{
    struct epoll_event ready[128];
    int count = epoll_wait(flow->poller, ready, COUNT_OF(ready), 20);
    uint64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        struct subscriber *subscriber = ready[i].data.ptr;
        struct tally arrived = {0};
        flow->driver->receive(subscriber->client, &arrived);
        subscriber->tally.events += arrived.events;
        subscriber->tally.bytes += arrived.bytes;
        flow->delivered += arrived.events;
        bytes += arrived.bytes;
    }
    return bytes;
}

static void *serve_subscribers(void *argument)
{
    struct flow *flow = argument;
    while (flow->delivered < flow->due && clock_steady() - flow->last_delivery < PATIENCE) {
        uint64_t bytes = serve_ready(flow);
        if (bytes)
            flow->last_delivery = clock_steady();

        /* A raw socket that is read at once makes its server pay for a wake-up with each small
         * write, which can halve the rate. */
        if (flow->driver->window && bytes < 16 * KIB)
            clock_sleep_until(clock_steady() + PAUSE);
    }
    if (flow->due == STILL_PUBLISHING)
        fail("deliveries stopped after %llu", (unsigned long long)flow->delivered);
    return NULL;
}

/* Holds the publisher back for a server that would otherwise queue without bound, or drop. */
static void keep_within_window(struct flow *flow, uint64_t published)
{
    const struct trial *trial = flow->trial;
    uint64_t by_size = WINDOW_BYTES / trial->size * trial->subscribers;
    uint64_t window = flow->driver->window < by_size ? flow->driver->window : by_size;
    uint64_t owed = share_of(trial, published) * trial->subscribers;
    while (owed > flow->delivered + window) {
        flow->driver->push(flow->publisher);
        clock_sleep_until(clock_steady() + PAUSE);
    }
}

/* Goes round the topics an even number of times, so that every share is exact. */
static uint64_t publish_until(struct flow *flow, int64_t deadline)
{
    const struct driver *driver = flow->driver;
    const struct readings readings = flow->readings;
    const struct buffer *names = flow->topics;
    void *publisher = flow->publisher;
    unsigned topics = topic_count(flow->trial);
    size_t rounds = 2 * (1 + 4 * KIB / (readings.size * topics));

    uint64_t published = 0;
    while (clock_steady() < deadline) {
        for (size_t round = 0; round < rounds; round++)
            for (unsigned topic = 0; topic < topics; topic++)
                driver->publish(publisher, buffer_bytes(&names[topic]),
                                reading_at(&readings, published++));
        if (driver->window)
            keep_within_window(flow, published);
    }
    if (driver->push)
        driver->push(publisher);
    return published;
}

double flow_run(struct flow *flow, int64_t duration)
{
    const struct trial *trial = flow->trial;
    flow->delivered = 0;
    flow->due = STILL_PUBLISHING;
    flow->last_delivery = clock_steady();
    pthread_t server;
    if (pthread_create(&server, NULL, serve_subscribers, flow) != 0)
        fail("cannot start the subscribers' thread");

    int64_t start = clock_steady();
    uint64_t published = publish_until(flow, start + duration);
    uint64_t share = share_of(trial, published);
    flow->due = share * trial->subscribers;
    pthread_join(server, NULL);

    for (unsigned i = 0; i < trial->subscribers; i++) {
        expect_tally(flow->subscribers[i].tally, share, trial->size);
        flow->subscribers[i].tally = (struct tally){0};
    }
    return per_second(published, flow->last_delivery - start);
}
