/* The other side of copies.h: tells a broker which events of an outline this archive has synced.
 * The question overtakes the events, so the answer waits a little for those that are not here yet.
 * It has a bit for each event, lowest first. */
#pragma once

#include "broker/network/ask.h"

/* A zeroed one is ready. */
struct witness {
    struct list all, waiting; /* Testimonies. */
};

responder witness_answer;

/* Returns when it next needs a turn. */
int64_t witness_run(struct broker *broker);

/* Once no job is running. */
void witness_release(struct witness *witness);
