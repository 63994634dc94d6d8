#include "broker/statistics.h"

#include "broker/links/link.h"
#include "broker/report.h"
#include "broker/state.h"

static void read_meter(struct meter *meter, uint64_t counter, int64_t elapsed)
{
    meter->rate = (uint64_t)((double)(counter - meter->reading) * SECOND / (double)elapsed + 0.5);
    meter->reading = counter;
}

static void read_meters(struct broker *broker)
{
    struct statistics *statistics = &broker->statistics;
    int64_t elapsed = broker->now.steady - statistics->read_at;
    elapsed = elapsed < SECOND ? SECOND : elapsed;
    statistics->read_at = broker->now.steady;
    read_meter(&statistics->published, broker->counters.published, elapsed);
    read_meter(&statistics->delivered, broker->counters.delivered, elapsed);
    read_meter(&statistics->dropped, broker->counters.dropped, elapsed);
    list_each (link, &broker->links, struct link, in_broker) {
        read_meter(&link->sending, link->subscription->delivered, elapsed);
        read_meter(&link->receiving, link->received, elapsed);
    }
}

static void publish(struct broker *broker, struct bytes topic)
{
    json_t *status;
    struct error error;
    report_status(broker, (struct bytes){0}, &status, &error);
    char *text = report_encode(status);
    struct buffer attributes = {0};
    attributes_append(&attributes, ATTRIBUTE_CONTENT_TYPE, bytes_of("application/json"));
    if (text)
        voice_say(broker, (struct event){.topic = topic,
                                         .time = broker->now.wall,
                                         .attributes = buffer_bytes(&attributes),
                                         .payload = bytes_of(text)});
    buffer_release(&attributes);
    free(text);
    json_decref(status);
}

static void note_interest(void *context, struct trie_leaf *leaf)
{
    (void)leaf;
    *(bool *)context = true;
}

void statistics_sweep(struct broker *broker)
{
    read_meters(broker);
    struct buffer topic = {0};
    buffer_printf(&topic, "$SYS/brokers/%s/stats", broker->network.full_name);
    bool is_wanted = recorder_covers(broker, buffer_bytes(&topic));
    trie_match(&broker->router.trie, buffer_bytes(&topic), note_interest, &is_wanted);
    if (is_wanted && !broker->draining)
        publish(broker, buffer_bytes(&topic));
    buffer_release(&topic);
}
