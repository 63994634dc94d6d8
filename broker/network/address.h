/* The names of units, as they travel with a batch or a question: three varints each. */
#pragma once

#include "base/buffer.h"

enum {
    HOPS_MAX = 1024 /* Only routes that are changing can make a path this long. */
};

struct address {
    uint64_t scope, unit;
    uint64_t group; /* The one that the unit is to choose a member of; or 0 for all else. */
};

static inline void address_append(struct buffer *addresses, struct address address)
{
    buffer_append_varint(addresses, address.scope);
    buffer_append_varint(addresses, address.unit);
    buffer_append_varint(addresses, address.group);
}

static inline bool address_next(struct reader *addresses, struct address *address)
{
    if (addresses->rest.size == 0)
        return false;
    address->scope = read_varint(addresses);
    address->unit = read_varint(addresses);
    address->group = read_varint(addresses);
    return !addresses->failed;
}

/* Appends it unless it is there. */
static inline void address_include(struct buffer *addresses, struct address address)
{
    struct reader reader = reader_of(buffer_bytes(addresses));
    for (struct address other; address_next(&reader, &other);) {
        if (other.scope == address.scope && other.unit == address.unit &&
            other.group == address.group)
            return;
    }
    address_append(addresses, address);
}
