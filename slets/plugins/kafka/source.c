/* The `kafka` source. It reads every partition, and joins no consumer group: its offsets are in its
 * mesh's checkpoint, as one with what came of the records.
 *
 * From time to time a job surveys the topic, for partitions that are not yet being read. */
#include "base/back_off.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "slets/plugins/kafka/client.h"
#include "slets/plugins/kafka/record.h"

#include <inttypes.h>

#define FIRST_RETRY (100 * MILLISECOND)
#define SURVEY_EVERY (30 * SECOND)

enum {
    MAX_PARTITIONS = 100000
};

struct partition {
    int64_t next; /* Or RD_KAFKA_OFFSET_BEGINNING or _END, until it has been surveyed. */
    bool is_read, has_ended;
    int64_t low, high; /* In a survey. `high` is -1 if it is not known. */
};

struct partitions {
    struct partition *each;
    int32_t count;
};

struct state {
    struct client *client;
    struct partitions partitions;
    struct buffer cluster; /* Whose offsets those are. */
    bool has_surveyed;     /* Any further partition is new, and is read from its start. */
    int64_t retry;
};

struct survey {
    struct client *client;
    struct partitions partitions;
    struct buffer cluster;
    rd_kafka_resp_err_t failure;
};

static const rn_property properties[] = {
    CLIENT_PROPERTIES,
    {"from", "where to start the first time", RN_TEXT, .fallback = "earliest",
     .choices = RN_NAMES("earliest", "latest")},
    {0},
};

static void extend(struct partitions *partitions, int32_t count, int64_t next)
{
    if (count > partitions->count)
        partitions->each =
            memory_resize(partitions->each, (size_t)count * sizeof(struct partition));
    while (partitions->count < count)
        partitions->each[partitions->count++] = (struct partition){.next = next, .high = -1};
}

/* Surveys */

static void destroy_survey(void *data)
{
    struct survey *survey = data;
    client_release(survey->client);
    buffer_release(&survey->cluster);
    free(survey->partitions.each);
    free(survey);
}

static void run_survey(void *data, int closed)
{
    (void)closed; /* librdkafka's calls cannot be cut short. */
    struct survey *survey = data;
    struct client *client = survey->client;
    const struct rd_kafka_metadata *metadata;
    survey->failure =
        rd_kafka_metadata(client->handle, 0, client->topic, &metadata, client->timeout);
    if (survey->failure)
        return;
    survey->failure = metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR__BAD_MSG;
    int32_t count = survey->failure ? 0 : metadata->topics->partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    char *cluster = rd_kafka_clusterid(client->handle, 0);
    buffer_append(&survey->cluster, bytes_of(cluster));
    rd_kafka_mem_free(client->handle, cluster);

    extend(&survey->partitions, count, 0);
    for (int32_t i = 0; i < count && atomic_load(&client->references) > 1; i++) {
        struct partition *partition = &survey->partitions.each[i];
        rd_kafka_resp_err_t code = partition->is_read
                                       ? RD_KAFKA_RESP_ERR_NO_ERROR
                                       : rd_kafka_query_watermark_offsets(
                                             client->handle, rd_kafka_topic_name(client->topic), i,
                                             &partition->low, &partition->high, client->timeout);
        if (code) {
            survey->failure = code;
            partition->high = -1;
        }
    }
}

static void start_reading(rn_slet *slet, int32_t number, int64_t low, int64_t high)
{
    struct state *state = rn_slet_state(slet);
    struct partition *partition = &state->partitions.each[number];
    struct error gap = {0};
    if (partition->next == RD_KAFKA_OFFSET_END)
        partition->next = high;
    else if (partition->next > high)
        error_set(&gap,
                  "gap: unknown: partition %d ends before offset %" PRId64
                  ", so it is read from its start",
                  number, partition->next);
    else if (partition->next >= 0 && partition->next < low)
        error_set(&gap, "gap: at most %" PRId64 " records of partition %d were deleted unread",
                  low - partition->next, number);
    if (*gap.message)
        rn_slet_note_trouble(slet, gap.message);
    if (partition->next < low || partition->next > high)
        partition->next = low;

    struct client *client = state->client;
    partition->is_read = true;
    client->partitions = state->partitions.count;
    if (rd_kafka_consume_start_queue(client->topic, number, partition->next, client->events) != 0)
        rn_slet_fail(slet, rd_kafka_err2str(rd_kafka_last_error()));
}

/* False if the offsets were another cluster's. A restart then drops what is being fetched. */
static bool note_cluster(rn_slet *slet, struct bytes cluster)
{
    struct state *state = rn_slet_state(slet);
    if (!cluster.size || bytes_equal(cluster, buffer_bytes(&state->cluster)))
        return true;
    bool is_first = !state->cluster.size;
    state->cluster.size = 0;
    buffer_append(&state->cluster, cluster);
    if (!is_first) {
        state->partitions.count = 0;
        rn_slet_fail(slet, "gap: unknown: this is another cluster, so it is read from its start");
    }
    return is_first;
}

static const char *explain(rd_kafka_resp_err_t failure)
{
    if (failure == RD_KAFKA_RESP_ERR__TRANSPORT || failure == RD_KAFKA_RESP_ERR__TIMED_OUT)
        return "no broker has answered; check brokers, or raise timeout";
    return rd_kafka_err2str(failure);
}

static void take_findings(rn_slet *slet, const struct survey *survey)
{
    struct state *state = rn_slet_state(slet);
    bool is_late = !state->has_surveyed && strcmp(rn_slet_text(slet, "from"), "latest") == 0;
    extend(&state->partitions, survey->partitions.count,
           is_late ? RD_KAFKA_OFFSET_END : RD_KAFKA_OFFSET_BEGINNING);
    state->has_surveyed |=
        state->partitions.count || survey->failure == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    for (int32_t i = 0; i < survey->partitions.count; i++) {
        const struct partition *found = &survey->partitions.each[i];
        if (found->high >= 0)
            start_reading(slet, i, found->low, found->high);
    }
    if (survey->failure) {
        client_complain(slet, "cannot read %s: %s", rn_slet_text(slet, "topic"),
                        explain(survey->failure));
        state->retry = back_off_next(state->retry, FIRST_RETRY, SURVEY_EVERY);
    } else {
        rn_slet_note_success(slet);
        state->retry = 0;
    }
    rn_slet_set_timer(slet, state->retry ? state->retry : SURVEY_EVERY);
}

static void end_survey(rn_slet *slet, void *data)
{
    struct survey *survey = data;
    if (note_cluster(slet, buffer_bytes(&survey->cluster)))
        take_findings(slet, survey);
    destroy_survey(survey);
}

static void start_survey(rn_slet *slet)
{
    static const rn_job job = {run_survey, end_survey, destroy_survey};
    struct state *state = rn_slet_state(slet);
    struct survey *survey = memory_zeroed(sizeof *survey);
    survey->client = state->client;
    atomic_fetch_add(&state->client->references, 1);
    extend(&survey->partitions, state->partitions.count, 0);
    for (int32_t i = 0; i < state->partitions.count; i++)
        survey->partitions.each[i].is_read = state->partitions.each[i].is_read;
    rn_slet_start(slet, &job, survey);
}

/* Records */

/* Only in a single run, which is over when each partition has been read to its end. */
static bool note_end(rn_slet *slet, rd_kafka_event_t *event)
{
    struct state *state = rn_slet_state(slet);
    rd_kafka_topic_partition_t *ended = rd_kafka_event_topic_partition(event);
    state->partitions.each[ended->partition].has_ended = true;
    rd_kafka_topic_partition_destroy(ended);
    for (int32_t i = 0; i < state->partitions.count; i++) {
        if (!state->partitions.each[i].has_ended)
            return true;
    }
    rn_slet_watch(slet, state->client->bell, 0);
    return false;
}

static bool take_event(rn_slet *slet, rd_kafka_event_t *event)
{
    struct state *state = rn_slet_state(slet);
    if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_FETCH) {
        const rd_kafka_message_t *record = rd_kafka_event_message_next(event);
        record_emit(slet, record);
        rn_slet_note_success(slet);
        state->partitions.each[record->partition].next = record->offset + 1;
        return record->len < 64 * KIB; /* So that the node can hold it back in time. */
    }
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (code == RD_KAFKA_RESP_ERR__PARTITION_EOF)
        return note_end(slet, event);
    /* After a restart, the survey says what is missing. A single run has no survey to come. */
    if (code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        (rn_slet_is_once(slet) && state->client->partitions)) {
        rn_slet_fail(slet, rd_kafka_event_error_string(event));
        return false;
    }
    client_note_error(slet, event);
    return true;
}

static void ready(rn_slet *slet, int descriptor, unsigned events)
{
    (void)descriptor, (void)events;
    client_serve(((struct state *)rn_slet_state(slet))->client, slet, take_event);
}

/* State */

static void save(rn_slet *slet)
{
    const struct state *state = rn_slet_state(slet);
    struct buffer saved = {0};
    buffer_append_sized(&saved, bytes_of(rn_slet_text(slet, "topic")));
    buffer_append_sized(&saved, buffer_bytes(&state->cluster));
    buffer_append_varint(&saved, state->has_surveyed);
    for (int32_t i = 0; i < state->partitions.count; i++)
        buffer_append_varint(&saved, (uint64_t)state->partitions.each[i].next);
    rn_slet_save(slet, saved.data, saved.size);
    buffer_release(&saved);
}

static void restore(rn_slet *slet, const void *saved, size_t size)
{
    struct state *state = rn_slet_state(slet);
    struct reader reader = reader_of((struct bytes){saved, size});
    struct bytes topic = read_sized(&reader), cluster = read_sized(&reader);
    bool has_surveyed = read_varint(&reader);
    struct partitions partitions = {0};
    while (reader.rest.size && partitions.count < MAX_PARTITIONS)
        extend(&partitions, partitions.count + 1, (int64_t)read_varint(&reader));
    if (reader.failed || reader.rest.size || !bytes_are(topic, rn_slet_text(slet, "topic"))) {
        free(partitions.each);
        rn_slet_fail(slet, "it is not a place in this topic");
        return;
    }
    state->partitions = partitions;
    state->has_surveyed = has_surveyed;
    buffer_append(&state->cluster, cluster);
}

static bool can_resume(rn_slet *slet)
{
    (void)slet;
    return true;
}

static void open_source(rn_slet *slet)
{
    const struct client_setting settings[] = {
        {"enable.auto.commit", "false"},
        {"enable.auto.offset.store", "false"},
        {"auto.offset.reset", "error"},
        {"check.crcs", "true"},
        {"fetch.wait.max.ms", "100"},
        {"queued.max.messages.kbytes", "16384"},
        {"enable.partition.eof", rn_slet_is_once(slet) ? "true" : "false"},
        {0},
    };
    ((struct state *)rn_slet_state(slet))->client = client_open(slet, RD_KAFKA_CONSUMER, settings);
    rn_slet_set_timer(slet, 0);
}

static void close_source(rn_slet *slet)
{
    struct state *state = rn_slet_state(slet);
    client_release(state->client);
    buffer_release(&state->cluster);
    free(state->partitions.each);
}

const rn_kind kafka_source = {
    .name = "kafka",
    .help = "Reads the records of a Kafka topic.",
    .outputs = RN_NAMES("out"),
    .properties = properties,
    .state_size = sizeof(struct state),
    .check = client_check,
    .open = open_source,
    .close = close_source,
    .timer = start_survey,
    .ready = ready,
    .save = save,
    .restore = restore,
    .can_resume = can_resume,
};
