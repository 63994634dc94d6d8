#include "connectors/discovery/datagram.h"

#include "base/memory.h"
#include "base/text.h"
#include "connectors/wire/endpoint.h"
#include "connectors/wire/message.h"

#define QUERY "runnel?\1"
#define ANSWER "runnel!\1"

void datagram_write_query(struct buffer *out)
{
    buffer_append(out, bytes_of(QUERY));
    while (out->size < DATAGRAM_SIZE)
        buffer_append_byte(out, '\0');
}

bool datagram_is_query(struct bytes datagram)
{
    return datagram.size == DATAGRAM_SIZE && bytes_start_with(datagram, QUERY);
}

void datagram_write_answer(const struct sighting *sighting, struct buffer *out)
{
    buffer_append(out, bytes_of(ANSWER));
    options_append(out, "id", sighting->id);
    options_append(out, "name", sighting->name);
    options_append(out, "cluster", sighting->cluster);
    options_append(out, "endpoint", sighting->endpoint);
}

static bool is_printable(struct bytes text)
{
    char *copy = memory_string(text.data, text.size);
    text_make_printable(copy);
    bool unchanged = bytes_are(text, copy);
    free(copy);
    return unchanged;
}

static bool is_plain_endpoint(struct bytes text)
{
    struct buffer parsed = {0};
    struct error error;
    bool is_plain =
        bytes_start_with(text, "tcp://") && endpoint_parse(text, &parsed, &error) == RN_OK &&
        bytes_equal(text, buffer_bytes(&parsed)) &&
        strspn(buffer_string(&parsed) + strlen("tcp://"), "0123456789abcdefABCDEF.:[]") ==
            text.size - strlen("tcp://");
    buffer_release(&parsed);
    return is_plain;
}

bool datagram_read_answer(struct bytes datagram, struct sighting *sighting)
{
    if (datagram.size > DATAGRAM_SIZE || !bytes_start_with(datagram, ANSWER))
        return false;
    struct bytes options = {datagram.data + strlen(ANSWER), datagram.size - strlen(ANSWER)};
    *sighting = (struct sighting){.id = options_find(options, "id"),
                                  .name = options_find(options, "name"),
                                  .cluster = options_find(options, "cluster"),
                                  .endpoint = options_find(options, "endpoint")};
    return sighting->id.size && sighting->name.size && sighting->cluster.data &&
           is_printable(sighting->name) && is_printable(sighting->cluster) &&
           is_plain_endpoint(sighting->endpoint);
}
