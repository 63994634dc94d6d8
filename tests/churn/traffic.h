/* The publishers and subscribers. Each has a thread and stays with one broker through its faults.
 * They write the ledger, which may be read once traffic_end() has returned. */
#pragma once

#include "tests/churn/fleet.h"
#include "tests/churn/ledger.h"

#include <pthread.h>
#include <runnel/runnel.h>
#include <stdatomic.h>

#define PUBLISHING_INTERVAL (200 * MILLISECOND)

struct client {
    struct traffic *traffic;
    uint32_t index;
    size_t broker;
    rn_client *connection;
    pthread_t thread;

    _Atomic uint32_t published; /* A publisher's: how many events it has begun to send. */
    uint32_t mark;              /* A publisher's: how far its subscribers are to get. */
    _Atomic uint32_t *reached; /* A subscriber's: for each publisher, its latest number plus one. */
};

struct traffic {
    struct ledger ledger;
    struct client *publishers, *subscribers;
    _Atomic int64_t last_notice;
    atomic_bool is_publishing, is_listening;
};

/* Subscribes, and then starts to publish. */
void traffic_start(struct traffic *traffic, const struct fleet *fleet, struct dice *dice);

/* Each sets the publishers' marks: at the next event, or at the last that there will be. */
void traffic_mark(struct traffic *traffic);
void traffic_stop_publishing(struct traffic *traffic);

/* Whether every subscriber has the marked event, or a later one, from each of its publishers. */
bool traffic_has_reached_marks(const struct traffic *traffic);

/* Ends the clients, and leaves the ledger and each client's `broker`. */
void traffic_end(struct traffic *traffic);
