/* Holds an acknowledgement until as many archives have the events as their <record> asks for.
 *
 * Events travel as any others do. Behind those of each commit goes an outline of them, without
 * payloads, and each other archive answers which of them it has synced (witness.h). These rounds
 * overlap, so a publisher waits for one round trip and not for one per batch. */
#pragma once

#include "base/list.h"

#include <stdint.h>

struct arrival;
struct broker;
struct session;

/* A zeroed one is ready. */
struct copies {
    bool are_asked_for; /* By any rule. */
    struct list open;   /* Rounds that can take more events. */
    struct list rounds; /* Oldest first. */
    int64_t due;
};

/* For a client's arrival that the router has unpacked, duplicates included: a resend is stored, but
 * may not be copied. It raises `awaited_rounds`, and each of those ends in publishing_end_round().
 * If the archive had a `failure`, it refuses the events instead. */
void copies_await(struct arrival *arrival, const char *failure);

/* Returns when it next needs a turn. */
int64_t copies_run(struct broker *broker);

/* The session's arrivals are about to go. */
void copies_forget_session(struct session *session);

void copies_release(struct copies *copies);
