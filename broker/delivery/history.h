/* Reading the archive into queues. A range in a queue is turned into events a page at a time, by a
 * job, shortly before they are needed. */
#pragma once

#include "broker/broker.h"
#include "broker/delivery/subscription.h"

/* A zeroed one is ready. */
struct history {
    struct list waiting; /* Subscriptions. */
    struct reading {
        struct job job;
        const char *folder;
        struct archive_reader *reader;
        struct subject *subject;
        struct buffer scratch;

        struct subscription *subscription; /* NULL while it is idle. */
        struct archive_query query;
        uint64_t limit;
        struct queue page;
        rn_status status;
        struct error error;
    } readings[2];
};

void history_release(struct history *history);

/* Queues the past that a new subscription asks for, or that it missed while it was away, and a gap
 * notice for what the archive cannot make good. */
rn_status history_begin(struct subscription *subscription, const struct terms *terms,
                        struct error *error);

/* Asks for a page if the subscription will soon need one. */
void history_read_ahead(struct subscription *subscription);

/* Starts the jobs for that. */
void history_run(struct broker *broker);

/* How a replay that has reached its end turned out. */
rn_status history_conclude(const struct subscription *subscription, struct error *error);
