/* One end of a link that compresses, or that stripes over several connections. Each message travels
 * inside a numbered STRAND, and the far end hands them on in that order, so the session above sees
 * one ordered connection. If any connection fails, the session ends as it would with one.
 *
 * It does no I/O, and belongs to one thread at a time. */
#pragma once

#include "connectors/wire/message.h"

enum {
    STRIPES_MAX = 16
};

/* How a link travels. Zeroed, it has no braid. */
struct carriage {
    bool compresses;
    unsigned stripes;
};

/* What a HELLO must ask for. */
uint64_t carriage_capabilities(struct carriage carriage);

struct braid;

/* For the capabilities that were agreed; NULL if they call for none. */
struct braid *braid_new(uint64_t capabilities);
void braid_destroy(struct braid **braid);

/* Makes the next strand, and says on which of `stripes` connections to send it. The strand lasts
 * until the next call, and no longer than the message. */
unsigned braid_wrap(struct braid *braid, const struct message *message, unsigned stripes,
                    struct message *strand);

/* False if it is malformed or too large, came before, or is too far ahead of one that is missing.
 * The objection then says which. */
bool braid_take(struct braid *braid, const struct message *strand);
const char *braid_objection(const struct braid *braid, const struct message *strand);

/* The next in order, or NULL. It outlives the braid, which acting on it may end. */
struct message *braid_next(struct braid *braid);
void braid_free_message(struct message **message);
