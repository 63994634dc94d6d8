#include "tests/churn/traffic.h"

#include "base/memory.h"

#include <stdio.h>

enum {
    BROKERS_PER_PUBLISHER = 5,
    BROKERS_PER_SUBSCRIBER = 2,
    PUBLISHERS_PER_TOPIC = 4,
    PATIENCE_MILLISECONDS = 60000,
};

struct payload {
    uint32_t publisher, number;
};

static void check(const struct client *client, rn_status status)
{
    if (status != RN_OK)
        fail("a client of b%zu gave up: %s\n", client->broker, rn_error(client->connection));
}

static void *publish(void *argument)
{
    struct client *client = argument;
    struct ledger *ledger = &client->traffic->ledger;
    struct publisher_book *book = &ledger->publishers[client->index];
    char topic[48];
    snprintf(topic, sizeof topic, "churn/%u/%u", book->topic, client->index);

    int64_t due =
        clock_steady() + PUBLISHING_INTERVAL * client->index / (int64_t)ledger->publisher_count;
    for (clock_sleep_until(due); client->traffic->is_publishing; clock_sleep_until(due)) {
        struct payload payload = {client->index, client->published++};
        int64_t now = clock_steady();
        book_sent(book, now);
        check(client, rn_publish(client->connection, topic, &payload, sizeof payload));
        check(client, rn_flush(client->connection));
        due = now + PUBLISHING_INTERVAL;
    }
    return NULL;
}

static void take_event(struct client *client, const rn_event *event)
{
    struct ledger *ledger = &client->traffic->ledger;
    struct payload payload = {.publisher = UINT32_MAX};
    if (rn_event_size(event) == sizeof payload)
        memcpy(&payload, rn_event_payload(event), sizeof payload);
    book_delivery(&ledger->subscribers[client->index],
                  (struct delivery){clock_steady(), payload.publisher, payload.number});
    if (payload.publisher < ledger->publisher_count)
        client->reached[payload.publisher] = payload.number + 1;
}

static void take_notice(struct client *client, const rn_event *event)
{
    struct notice notice = {.time = clock_steady()};
    if (rn_event_missed(event, &notice.most) == RN_GAP_UNKNOWN)
        notice.most = ANY_NUMBER;
    book_notice(&client->traffic->ledger.subscribers[client->index], notice);
    client->traffic->last_notice = notice.time;
}

static void *take_all(void *argument)
{
    struct client *client = argument;
    while (client->traffic->is_listening) {
        const rn_event *event;
        rn_status status = rn_next(client->connection, 500, &event);
        if (status == RN_OK)
            take_event(client, event);
        else if (status == RN_GAP)
            take_notice(client, event);
        else if (status != RN_TIMEOUT)
            check(client, status);
    }
    return NULL;
}

static struct client *connect_clients(struct traffic *traffic, size_t count,
                                      const struct fleet *fleet, struct dice *dice)
{
    struct client *clients = memory_zeroed(count * sizeof *clients);
    for (uint32_t i = 0; i < count; i++) {
        struct client *client = &clients[i];
        client->traffic = traffic;
        client->index = i;
        client->broker = dice_below(dice, fleet->count);
        client->connection = rn_client_new();
        rn_set_patience(client->connection, PATIENCE_MILLISECONDS);
        check(client, rn_connect(client->connection, fleet->members[client->broker].endpoint));
    }
    return clients;
}

static void start_thread(struct client *client, void *(*run)(void *))
{
    if (pthread_create(&client->thread, NULL, run, client) != 0)
        fail("cannot start a thread for each client; try fewer BROKERS\n");
}

static void subscribe(struct client *client, unsigned topic)
{
    struct ledger *ledger = &client->traffic->ledger;
    char pattern[32];
    snprintf(pattern, sizeof pattern, "churn/%u/#", topic);
    ledger->subscribers[client->index].topic = topic;
    client->reached = memory_zeroed(ledger->publisher_count * sizeof *client->reached);
    check(client, rn_subscribe(client->connection, pattern, NULL, NULL));
    start_thread(client, take_all);
}

void traffic_start(struct traffic *traffic, const struct fleet *fleet, struct dice *dice)
{
    size_t publishers = fleet->count / BROKERS_PER_PUBLISHER;
    size_t subscribers = fleet->count / BROKERS_PER_SUBSCRIBER;
    size_t topics = 1 + (publishers - 1) / PUBLISHERS_PER_TOPIC;
    struct ledger *ledger = &traffic->ledger;
    *ledger = (struct ledger){memory_zeroed(publishers * sizeof *ledger->publishers),
                              memory_zeroed(subscribers * sizeof *ledger->subscribers), publishers,
                              subscribers, .last_round = NEVER};
    traffic->is_publishing = traffic->is_listening = true;
    traffic->publishers = connect_clients(traffic, publishers, fleet, dice);
    traffic->subscribers = connect_clients(traffic, subscribers, fleet, dice);

    for (size_t i = 0; i < subscribers; i++)
        subscribe(&traffic->subscribers[i], (unsigned)(i % topics));
    ledger->start = clock_steady();
    for (size_t i = 0; i < publishers; i++) {
        ledger->publishers[i].topic = (unsigned)(i % topics);
        start_thread(&traffic->publishers[i], publish);
    }
}

void traffic_mark(struct traffic *traffic)
{
    for (size_t i = 0; i < traffic->ledger.publisher_count; i++)
        traffic->publishers[i].mark = traffic->publishers[i].published + 1;
}

void traffic_stop_publishing(struct traffic *traffic)
{
    traffic->is_publishing = false;
    for (size_t i = 0; i < traffic->ledger.publisher_count; i++) {
        struct client *publisher = &traffic->publishers[i];
        pthread_join(publisher->thread, NULL);
        publisher->mark = publisher->published;
        rn_client_destroy(&publisher->connection);
    }
}

bool traffic_has_reached_marks(const struct traffic *traffic)
{
    const struct ledger *ledger = &traffic->ledger;
    for (size_t to = 0; to < ledger->subscriber_count; to++)
        for (size_t from = 0; from < ledger->publisher_count; from++)
            if (ledger->publishers[from].topic == ledger->subscribers[to].topic &&
                traffic->subscribers[to].reached[from] < traffic->publishers[from].mark)
                return false;
    return true;
}

void traffic_end(struct traffic *traffic)
{
    traffic->is_listening = false;
    for (size_t i = 0; i < traffic->ledger.subscriber_count; i++) {
        struct client *subscriber = &traffic->subscribers[i];
        pthread_join(subscriber->thread, NULL);
        rn_client_destroy(&subscriber->connection);
        free((void *)subscriber->reached);
    }
}
