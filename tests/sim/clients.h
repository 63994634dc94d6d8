/* Simulated publishers and subscribers. Each is a session at one broker, and writes what it does
 * and sees in the ledger. */
#pragma once

#include "tests/sim/ledger.h"

/* A fault that is put between the brokers and the ledger, to show that the ledger notices. */
enum plant {
    PLANT_NOTHING,
    PLANT_LOSS,
    PLANT_DUPLICATE,
    PLANT_NO_NOTICES,
};

struct clients {
    struct ledger *ledger;
    struct buffer all; /* Of pointers, also to those that have left. */
    struct client *publishers[HOSTS_MAX];
    bool all_read_fast;
    enum plant plant;
};

void clients_release(struct clients *clients);

/* One batch of random events, if the host is up and has room for it. */
void clients_publish(struct clients *clients, struct host *host, unsigned count, size_t padding);

/* With random terms, if the host is up. */
void clients_subscribe(struct clients *clients, struct host *host);

/* A random subscriber unsubscribes, or just goes. */
void clients_lose_one(struct clients *clients);
