/* The real broker with no sockets or threads, on a clock that the test moves. */
#pragma once

#include "broker/broker.h"

struct rig {
    struct config *config;
    struct broker *broker;
    struct moment now;
    struct list clients;
    struct buffer jobs; /* Of pointers. */
    bool disk_is_stuck; /* Jobs wait while it is. */
};

/* A session, and what the broker has sent it. */
struct rig_client {
    struct peer peer;
    struct list_node in_rig;
    struct rig *rig;
    struct session *session; /* NULL once it has ended. */
    char origin[ORIGIN_SIZE];

    uint64_t counter, published, acknowledged; /* An event; and batch numbers. */
    uint64_t refused;
    enum ack_level level;

    bool reads; /* It gives credit at each step, rather than when the test says. */
    uint64_t cost, credited;
    uint64_t events, missed, last_counter, last_seq;
    uint64_t assured_by;
    unsigned gaps, subscribed, ends, echoes, doubtful_echoes;
    bool out_of_order, unaccounted; /* The second: a hole in the counters that no gap explained. */
    struct buffer log;              /* Payloads and notices in words, up to some kilobytes. */
    char reason[512];               /* From the last ACK, END or BYE that had one. */
};

void rig_start(struct rig *rig, const char *in_broker);
void rig_start_in(struct rig *rig, const char *cluster, const char *in_broker);
void rig_stop(struct rig *rig);

/* Turns the broker and runs its jobs until all is quiet. */
void rig_settle(struct rig *rig);

/* Runs the oldest job, even if the disk is stuck, and turns the broker. */
void rig_run_one_job(struct rig *rig);

/* In steps of 10 ms. */
void rig_advance(struct rig *rig, int64_t duration);

struct rig_client *rig_connect(struct rig *rig);
struct rig_client *rig_connect_with(struct rig *rig, struct bytes options); /* Of its HELLO. */
void rig_send(struct rig_client *client, struct message message);

/* A new client with one subscription, whose id is 1. */
struct rig_client *rig_subscriber(struct rig *rig, const char *pattern, const char *const *options);
void rig_subscribe(struct rig_client *client, uint64_t id, const char *pattern,
                   const char *const *options, uint64_t flags);
void rig_credit(struct rig_client *client, uint64_t cost);

/* One batch of `count` events. */
void rig_publish(struct rig_client *client, const char *topic, const char *payload, unsigned count,
                 uint32_t flags);

/* Publishes batches of 64 events of 1 KiB until the broker pauses the client, or `batches` are
 * out. Returns how many were. */
unsigned rig_flood(struct rig_client *client, const char *topic, unsigned batches);

/* Takes the log so far. */
const char *rig_log(struct rig_client *client);
