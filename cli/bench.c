/* runnel bench: what a running broker gives to one publisher and one subscriber, seen from here. */
#include "base/clock.h"
#include "base/random.h"
#include "channels/event.h"
#include "cli/command.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define LONGEST_DURATION (3600 * SECOND)

enum {
    PATIENCE_SECONDS = 5,
    MOST_TRIPS = 100000,
};

struct bench {
    rn_client *publisher, *subscriber;
    char topic[32];
    char *payload;
    uint64_t size;
    int64_t duration;

    /* The publishing thread's, until it is joined. */
    uint64_t published;
    rn_status publishing;
    atomic_bool abandoned;
};

struct findings {
    uint64_t delivered;
    double seconds;
    size_t trips;
    double median, slow; /* Microseconds; `slow` is the 99th percentile. */
};

static rn_status blame(const rn_client *client, rn_status status, struct error *error)
{
    return status == RN_OK ? RN_OK : FAIL(error, status, "%s", rn_error(client));
}

static rn_status take(struct bench *bench, const rn_event **event, struct error *error)
{
    rn_status status = rn_next(bench->subscriber, PATIENCE_SECONDS * 1000, event);
    if (status == RN_TIMEOUT)
        return FAIL(error, status, "nothing came back for %d s; check that the broker still runs",
                    PATIENCE_SECONDS);
    if (status == RN_GAP)
        return FAIL(error, RN_FAILED,
                    "events were lost on the way; the broker's log may say why, "
                    "or try again when it is less busy");
    return blame(bench->subscriber, status, error);
}

/* Round trip */

static int compare_durations(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static rn_status time_trip(struct bench *bench, int64_t *duration, struct error *error)
{
    const rn_event *event;
    int64_t start = clock_steady();
    rn_status status = rn_publish(bench->subscriber, bench->topic, bench->payload, bench->size);
    if (status != RN_OK)
        return blame(bench->subscriber, status, error);
    status = take(bench, &event, error);
    *duration = clock_steady() - start;
    return status;
}

static rn_status measure_round_trip(struct bench *bench, struct findings *findings,
                                    struct error *error)
{
    int64_t *trips = memory_zeroed(MOST_TRIPS * sizeof *trips);
    int64_t deadline = clock_steady() + bench->duration;
    size_t count = 0;
    rn_status status;
    do
        status = time_trip(bench, &trips[count++], error);
    while (status == RN_OK && count < MOST_TRIPS && clock_steady() < deadline);

    qsort(trips, count, sizeof *trips, compare_durations);
    size_t median = count / 2, slow = count * 99 / 100;
    findings->trips = count;
    findings->median = (double)trips[median] / MICROSECOND;
    findings->slow = (double)trips[slow] / MICROSECOND;
    free(trips);
    return status;
}

/* Throughput. An empty event marks the end. */

static void *publish_for_duration(void *argument)
{
    struct bench *bench = argument;
    uint64_t between_looks = 1 + 16 * KIB / bench->size, published = 0;
    int64_t deadline = clock_steady() + bench->duration;
    rn_status status;
    do
        status = rn_publish(bench->publisher, bench->topic, bench->payload, bench->size);
    while (status == RN_OK &&
           (++published % between_looks || (clock_steady() < deadline && !bench->abandoned)));

    if (status == RN_OK)
        status = rn_publish(bench->publisher, bench->topic, "", 0);
    bench->publishing = status == RN_OK ? rn_flush(bench->publisher) : status;
    bench->published = published;
    return NULL;
}

static rn_status measure_throughput(struct bench *bench, struct findings *findings,
                                    struct error *error)
{
    int64_t start = clock_steady();
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, publish_for_duration, bench);
    if (failure)
        return FAIL(error, RN_FAILED, "cannot start a thread: %s", strerror(failure));

    const rn_event *event;
    rn_status status;
    while ((status = take(bench, &event, error)) == RN_OK && rn_event_size(event))
        findings->delivered++;
    findings->seconds = (double)(clock_steady() - start) / SECOND;
    bench->abandoned = true;
    pthread_join(thread, NULL);

    if (bench->publishing != RN_OK)
        return blame(bench->publisher, bench->publishing, error);
    if (status == RN_OK && findings->delivered != bench->published)
        return FAIL(error, RN_FAILED,
                    "%" PRIu64 " events were published to %s but %" PRIu64
                    " arrived; check that nothing else publishes there",
                    bench->published, bench->topic, findings->delivered);
    return status;
}

/* The command */

static void print_findings(const struct bench *bench, const struct findings *findings, bool json)
{
    double rate = (double)findings->delivered / findings->seconds;
    if (json) {
        printf("{\"size\":%" PRIu64 ",\"events\":%" PRIu64 ",\"seconds\":%.6f,"
               "\"events_per_second\":%.0f,\"round_trips\":%zu,"
               "\"round_trip_p50_us\":%.1f,\"round_trip_p99_us\":%.1f}\n",
               bench->size, findings->delivered, findings->seconds, rate, findings->trips,
               findings->median, findings->slow);
        return;
    }
    printf("throughput  %.0f events/s, %.1f MB/s (%" PRIu64 " events of %" PRIu64
           " B, none lost)\n",
           rate, rate * (double)bench->size / 1e6, findings->delivered, bench->size);
    printf("round trip  p50 %.0f us, p99 %.0f us (%zu trips)\n", findings->median, findings->slow,
           findings->trips);
}

static rn_status read_settings(const struct arguments *arguments, struct bench *bench,
                               struct error *error)
{
    if (argument_size(arguments, "size", &bench->size, error) != RN_OK ||
        argument_duration(arguments, "duration", &bench->duration, error) != RN_OK)
        return RN_INVALID;
    if (bench->size < 1 || bench->size > PAYLOAD_MAX_SIZE)
        return FAIL(error, RN_INVALID, "--size: give a size from 1 to %zuMiB",
                    PAYLOAD_MAX_SIZE / MIB);
    if (bench->duration < MILLISECOND || bench->duration > LONGEST_DURATION)
        return FAIL(error, RN_INVALID, "--duration: give a duration from 1ms to 1h");
    return RN_OK;
}

static rn_status prepare(struct bench *bench, const char *brokers, struct error *error)
{
    uint64_t name;
    random_fill(&name, sizeof name);
    snprintf(bench->topic, sizeof bench->topic, "bench/%016" PRIx64, name);
    bench->payload = memset(memory_zeroed(bench->size), 'x', bench->size);
    bench->publisher = rn_client_new();
    bench->subscriber = rn_client_new();

    rn_status status = rn_connect(bench->publisher, brokers);
    if (status != RN_OK)
        return blame(bench->publisher, status, error);
    status = rn_connect(bench->subscriber, brokers);
    if (status == RN_OK)
        status = rn_subscribe(bench->subscriber, bench->topic, NULL, NULL);
    return blame(bench->subscriber, status, error);
}

static rn_status run(const struct arguments *arguments, struct error *error)
{
    struct bench bench = {.size = 128, .duration = SECOND};
    if (read_settings(arguments, &bench, error) != RN_OK)
        return RN_INVALID;

    struct findings findings = {0};
    rn_status status = prepare(&bench, argument_text(arguments, "broker"), error);
    if (status == RN_OK)
        status = measure_round_trip(&bench, &findings, error);
    if (status == RN_OK)
        status = measure_throughput(&bench, &findings, error);
    if (status == RN_OK)
        print_findings(&bench, &findings, argument_given(arguments, "json"));
    rn_client_destroy(&bench.publisher);
    rn_client_destroy(&bench.subscriber);
    free(bench.payload);
    return status;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "Measures a broker's throughput and round trip from here.\n"
               "It publishes at full speed to a new topic under bench/. Whatever subscribes to\n"
               "that or records it, such as #, gets the events too.",
    .example = "runnel bench --size 1KiB --duration 5s",
    .options =
        (const struct command_option[]){
            BROKER_OPTION,
            OPTION("size", "SIZE", "of each payload (128)"),
            OPTION("duration", "DURATION", "of each of the two measurements (1s)"),
            OPTION("json", NULL, "print one JSON object"),
            {0},
        },
    .run = run,
};
