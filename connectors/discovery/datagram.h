/* What `runnel discover` and brokers say to each other over UDP. See docs/discovery.md. */
#pragma once

#include "base/buffer.h"

enum {
    DISCOVERY_PORT = 7460,

    /* A query is padded to this and no answer is larger, so a forged sender gains nothing. */
    DATAGRAM_SIZE = 1200,
};

/* What a broker says of itself. It borrows its bytes. */
struct sighting {
    struct bytes id; /* The same in all the answers of one running broker. */
    struct bytes name, cluster, endpoint;
};

void datagram_write_query(struct buffer *out);
bool datagram_is_query(struct bytes datagram);

void datagram_write_answer(const struct sighting *sighting, struct buffer *out);

/* Anybody can have sent it. True only if the names are UTF-8 without control characters, and the
 * endpoint is a tcp one that is safe to paste between quotes. */
bool datagram_read_answer(struct bytes datagram, struct sighting *sighting);
