#include "broker/time/pulse.h"

#include "base/text.h"
#include "connectors/wire/gauge.h"
#include "connectors/wire/message.h"

bool pulse_is_from(const struct pulse *pulse, const char *reference)
{
    return memcmp(pulse->reference, reference, ORIGIN_SIZE) == 0;
}

/* The reference's uptime, cut to its top three bits. No two brokers know an uptime quite alike, so
 * those that started together must come out equal, and leave the choice to their names. */
static int64_t seniority(const struct pulse *pulse, int64_t now)
{
    int64_t uptime = (pulse->uptime + now - pulse->issued_at) / MILLISECOND, unit = 1;
    while (uptime / unit >= 8)
        unit *= 2;
    return uptime - uptime % unit;
}

bool pulse_outranks(const struct pulse *a, const struct pulse *b, int64_t now)
{
    if (a->is_trusted != b->is_trusted)
        return a->is_trusted;
    int64_t lead = seniority(a, now) - seniority(b, now);
    if (lead)
        return lead > 0;
    int order = strcmp(a->name, b->name);
    return (order ? order : memcmp(a->reference, b->reference, ORIGIN_SIZE)) < 0;
}

void pulse_write(const struct pulse *pulse, int64_t now, struct buffer *options)
{
    struct buffer fields = {0};
    buffer_append(&fields, (struct bytes){pulse->reference, ORIGIN_SIZE});
    buffer_append_sized(&fields, bytes_of(pulse->name));
    buffer_append_varint(&fields, pulse->is_trusted);
    buffer_append_varint(&fields, (uint64_t)pulse->uptime);
    buffer_append_varint(&fields, (uint64_t)(now - pulse->issued_at));
    buffer_append_varint(&fields, pulse->distance);
    options_append(options, "pulse", buffer_bytes(&fields));
    buffer_release(&fields);
}

bool pulse_read(struct bytes options, int64_t now, struct pulse *pulse)
{
    struct reader fields = reader_of(options_find(options, "pulse"));
    struct bytes reference = read_fixed(&fields, ORIGIN_SIZE), name = read_sized(&fields);
    bool is_trusted = read_varint(&fields);
    uint64_t uptime = read_varint(&fields), age = read_varint(&fields);
    uint64_t distance = read_varint(&fields);
    if (fields.failed || !reference.size || !name.size || name.size >= PULSE_NAME_SIZE ||
        uptime > UPTIME_MAX || age > UPTIME_MAX)
        return false;

    *pulse = (struct pulse){.is_trusted = is_trusted,
                            .uptime = (int64_t)uptime,
                            .issued_at = now - (int64_t)age,
                            .distance = distance + 1};
    memcpy(pulse->reference, reference.data, ORIGIN_SIZE);
    memcpy(pulse->name, name.data, name.size);
    text_make_printable(pulse->name);
    return true;
}
