/* Network time: linked brokers follow one of their number, the reference. See docs/time.md.
 *
 * A broker that follows nobody issues a pulse each second. The others pass a pulse on once, if it
 * is new and from the best reference that they know, and take the time from the link that brought
 * it first. So each pulse spreads as a tree, and time cannot go round a loop; and as nobody repeats
 * a pulse, a dead reference is simply no longer heard.
 *
 * Links gauge each other's uptime, which never steps. The time of day travels beside it, so a step
 * crosses the network at once and spoils no estimate. */
#pragma once

#include "broker/broker.h"
#include "broker/time/pulse.h"
#include "connectors/wire/gauge.h"

struct link;

/* Its epochs are for the steady clock. */
struct timekeeper {
    struct pulse pulse; /* The last taken or issued. */
    uint64_t pulses;    /* How many have been. */
    bool has_news;      /* For the links. */

    struct estimate estimate;
    bool keeps_own_time; /* It is the reference, and holds no time that it had from another. */
    int64_t system_epoch, announced_epoch, logged_offset;
};

/* A zeroed one is ready. */
struct link_clock {
    struct gauge gauge;
    uint64_t heard;                 /* Messages. */
    int64_t heard_uptime, heard_at; /* Of the last. */
    uint64_t brought; /* The timekeeper's `pulses`, when this link last brought a new one. */
};

/* Once `now` holds the system's clocks, and the broker has its name. */
void timekeeper_start(struct broker *broker);

/* Sets `now` from the system's clocks. */
void timekeeper_set(struct broker *broker, struct moment system);

/* The system's time of day, which no other broker can move. */
int64_t timekeeper_system_time(const struct broker *broker);

/* Once a second; and in each turn. */
void timekeeper_sweep(struct broker *broker);
void timekeeper_run(struct broker *broker);

/* For clients: a PING or PONG that states the clocks, and the option of a WELCOME that does. */
void timekeeper_tell(struct session *session, enum message_type type, uint64_t id);
void timekeeper_introduce(const struct broker *broker, struct buffer *options);

/* For links: the first CLOCK of a new one, and each that arrives. */
void timekeeper_greet(struct link *link);
void timekeeper_take_clock(struct session *session, const struct message *clock);

json_t *timekeeper_describe(const struct broker *broker);
