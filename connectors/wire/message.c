#include "connectors/wire/message.h"

void message_encode_head(const struct message *message, struct buffer *out)
{
    bool has_positions = message->type == MESSAGE_DELIVER && message->batch;
    buffer_append_byte(out, (char)message->type);
    buffer_append_varint(out, message->id);
    buffer_append_varint(out, message->code);
    buffer_append_varint(out, message->count);
    buffer_append_varint(out, message->flags);
    buffer_append_sized(out,
                        has_positions ? buffer_bytes(&message->batch->positions) : message->text);
    buffer_append_sized(out, message->options);
}

static bool options_are_well_formed(struct bytes options)
{
    struct reader reader = reader_of(options);
    struct bytes name, value;
    while (options_next(&reader, &name, &value))
        continue;
    return !reader.failed;
}

bool message_decode_head(struct bytes frame, struct message *message, struct bytes *rest)
{
    struct reader reader = reader_of(frame);
    *message = (struct message){.type = read_byte(&reader)};
    message->id = read_varint(&reader);
    message->code = read_varint(&reader);
    message->count = read_varint(&reader);
    message->flags = read_varint(&reader);
    message->text = read_sized(&reader);
    message->options = read_sized(&reader);
    *rest = reader.rest;
    return !reader.failed && options_are_well_formed(message->options);
}

void options_append(struct buffer *options, const char *name, struct bytes value)
{
    buffer_append_sized(options, bytes_of(name));
    buffer_append_sized(options, value);
}

bool options_next(struct reader *options, struct bytes *name, struct bytes *value)
{
    if (options->rest.size == 0)
        return false;
    *name = read_sized(options);
    *value = read_sized(options);
    return !options->failed;
}

struct bytes options_find(struct bytes options, const char *name)
{
    struct reader reader = reader_of(options);
    for (struct bytes found, value; options_next(&reader, &found, &value);) {
        if (bytes_are(found, name))
            return value;
    }
    return (struct bytes){0};
}

bool options_append_list(struct buffer *options, const char *const *list)
{
    for (; list && list[0]; list += 2) {
        if (!list[1])
            return false;
        options_append(options, list[0], bytes_of(list[1]));
    }
    return true;
}
