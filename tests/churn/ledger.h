/* The checker. It sees only what the clients wrote down, and knows nothing of brokers or faults.
 *
 * A hole is a run of one publisher's events that one subscriber never got. Gap notices cover it if
 * they are large enough, and came no more than NEAR before its first event was sent, nor more than
 * NEAR after the event that ends it arrived. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

#define NEAR (2 * SECOND)
#define ANY_NUMBER UINT32_MAX

/* An event's number is its index in `sent`. Each was confirmed. */
struct publisher_book {
    unsigned topic;
    struct buffer sent; /* Of int64_t: when each was published. */
};

struct delivery {
    int64_t time;
    uint32_t publisher, number;
};

struct notice {
    int64_t time;
    uint64_t most; /* How many events it admits to, or ANY_NUMBER. */
};

/* The subscription was confirmed before anything was published. */
struct subscriber_book {
    unsigned topic;
    struct buffer deliveries, notices; /* Of the structures above, in the order of arrival. */
};

struct ledger {
    struct publisher_book *publishers;
    struct subscriber_book *subscribers;
    size_t publisher_count, subscriber_count;
    int64_t start;      /* Findings give their times from here. */
    int64_t last_round; /* From here on, nothing may be lost and no gap reported. */
};

struct account {
    uint64_t events, owed, delivered, covered, notices, owed_in_last_round;

    /* Each of these is a broken promise. */
    uint64_t unaccounted, duplicates, out_of_order, strays, notices_in_last_round;
    struct buffer findings; /* A line for each of the first few. The caller releases it. */
};

struct account ledger_reconcile(const struct ledger *ledger);
bool account_is_clean(const struct account *account);

/* The longest wait between two of a publisher's events that ended within the given time. */
int64_t ledger_longest_pause(const struct subscriber_book *book, size_t publisher, int64_t from,
                             int64_t until);

void book_sent(struct publisher_book *book, int64_t time);
void book_delivery(struct subscriber_book *book, struct delivery delivery);
void book_notice(struct subscriber_book *book, struct notice notice);
void ledger_close(struct ledger *ledger);
