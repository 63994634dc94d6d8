/* A pulse: a broker's claim to be the network's reference for time. See timekeeper.h. */
#pragma once

#include "base/buffer.h"
#include "channels/batch.h"

enum {
    PULSE_NAME_SIZE = 256
};

/* Its times are by the steady clock of the broker that holds it. */
struct pulse {
    char reference[ORIGIN_SIZE]; /* That broker's id, */
    char name[PULSE_NAME_SIZE];  /* and as much of its full name as fits. */
    bool is_trusted;
    int64_t uptime; /* The reference's, when it issued this. It numbers the pulses. */
    int64_t issued_at;
    uint64_t distance; /* In links. */
};

bool pulse_is_from(const struct pulse *pulse, const char *reference);

/* Trusted before untrusted, then the longer running, then by name. */
bool pulse_outranks(const struct pulse *a, const struct pulse *b, int64_t now);

/* As options of a message. Reading counts the link that it came over; false if it is malformed. */
void pulse_write(const struct pulse *pulse, int64_t now, struct buffer *options);
bool pulse_read(struct bytes options, int64_t now, struct pulse *pulse);
