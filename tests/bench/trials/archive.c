#include "base/memory.h"
#include "tests/bench/drivers/runnel.h"
#include "tests/bench/readings.h"
#include "tests/bench/trials/trial.h"

#include <fts.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Durable publishing and replay */

static uint64_t store_until(const struct entry *entry, void *client,
                            const struct readings *readings, int64_t deadline)
{
    uint64_t between_waits = entry->trial->count, stored = 0;
    while (clock_steady() < deadline) {
        for (uint64_t i = 0; i < (between_waits ? between_waits : 256); i++)
            entry->driver->publish(client, bytes_of(TOPIC), reading_at(readings, stored++));
        if (between_waits)
            entry->driver->confirm(client);
    }
    entry->driver->confirm(client);
    return stored;
}

struct figures measure_durable(const struct entry *entry)
{
    const struct driver *driver = entry->driver;
    struct readings readings = readings_make(entry->trial->size);
    void *client = driver->connect(driver->start().port);

    int64_t start = clock_steady();
    uint64_t stored = store_until(entry, client, &readings, start + STEADY);
    double storing = per_second(stored, clock_steady() - start);

    /* Events stored one at a time are too few for a rate, and are replayed only as a check. */
    struct tally tally = {0};
    uint64_t due = 0;
    start = clock_steady();
    do {
        driver->replay(client, TOPIC, stored, &tally);
        expect_tally(tally, due += stored, readings.size);
    } while (!entry->trial->count && clock_steady() - start < STEADY);
    return (struct figures){{storing, per_second(due, clock_steady() - start)}};
}

/* Disk */

static double folder_size(const char *path)
{
    double size = 0;
    FTS *walk = fts_open((char *const *)COMMAND(path), FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *file; walk && (file = fts_read(walk));)
        if (file->fts_info == FTS_F)
            size += (double)file->fts_statp->st_size;
    if (size == 0)
        fail("the broker left nothing in its data folder");
    fts_close(walk);
    return size;
}

static void publish_file(int port, const char *path, size_t number)
{
    char topic[32];
    snprintf(topic, sizeof topic, "sensors/%02zu", number);
    struct endpoint_text broker = runnel_endpoint(port);
    struct process pub = process_start(
        COMMAND("runnel", "pub", "--broker", broker.text, topic, "--file", path, "--durable"), -1);
    process_await_success(&pub);
}

static glob_t find_files(const struct entry *entry)
{
    const char *folder = entry->readings_folder;
    if (!folder) {
        struct buffer table = readings_table(entry->trial->count);
        file_printf("generated.csv", "%s", buffer_string(&table));
        buffer_release(&table);
        folder = ".";
    }

    /* By way of a link, so that no character of the folder's name is taken for a wildcard. */
    glob_t files;
    if (symlink(folder, "readings") != 0 || glob("readings/*.[cC][sS][vV]", 0, NULL, &files) != 0)
        fail("%s holds no CSV file", folder);
    return files;
}

struct figures measure_disk(const struct entry *entry)
{
    glob_t files = find_files(entry);
    struct server server = entry->driver->start();
    for (size_t i = 0; i < files.gl_pathc; i++)
        publish_file(server.port, files.gl_pathv[i], i);

    struct tally tally = {0};
    entry->driver->replay(entry->driver->connect(server.port), "sensors/#", 0, &tally);
    process_stop(&server.process, SIGTERM);
    return (struct figures){{folder_size(RUNNEL_DATA), (double)tally.bytes}};
}

/* A large archive: 100 sensors that report in turn, one each millisecond. */

enum {
    SENSORS = 100,
    PROBES = 21,
};

#define FIRST_SECOND INT64_C(1767225600)

static void fill(rn_client *client, const struct trial *trial)
{
    struct readings readings = readings_make(trial->size);
    char topics[SENSORS][16];
    for (int i = 0; i < SENSORS; i++)
        snprintf(topics[i], sizeof topics[i], "sensors/%02d", i);
    for (uint64_t i = 0; i < trial->count; i++) {
        int64_t time = FIRST_SECOND * SECOND + (int64_t)i * MILLISECOND;
        runnel_check(client,
                     rn_publish_with(client, topics[i % SENSORS], reading_at(&readings, i).data,
                                     trial->size, RN_ENVELOPE(.flags = RN_DURABLE, .time = &time)));
    }
    runnel_check(client, rn_flush(client));
    buffer_release(&readings.text);
}

static double time_first_event(const struct entry *entry, rn_client *client, int64_t second)
{
    char since[24], until[24];
    snprintf(since, sizeof since, "%" PRId64, second * SECOND);
    snprintf(until, sizeof until, "%" PRId64, (second + 60) * SECOND);
    struct tally tally = {0};
    int64_t start = clock_steady();
    runnel_check(client,
                 rn_replay(client, TOPIC, RN_OPTIONS("since", since, "until", until), NULL));
    entry->driver->await(client, &tally);
    int64_t wait = clock_steady() - start;

    runnel_finish_replay(client, &tally);
    expect_tally(tally, 60 * 1000 / SENSORS, entry->trial->size);
    return (double)wait;
}

struct figures measure_large_archive(const struct entry *entry)
{
    struct server server = entry->driver->start();
    rn_client *client = entry->driver->connect(server.port);
    fill(client, entry->trial);
    rn_client_destroy(&client);

    process_stop(&server.process, SIGKILL);
    int64_t start = clock_steady();
    server = entry->driver->start();
    double start_up = (double)(clock_steady() - start);

    client = entry->driver->connect(server.port);
    int64_t seconds = (int64_t)entry->trial->count / 1000 - 60;
    double waits[PROBES];
    for (int i = 0; i < PROBES; i++)
        waits[i] = time_first_event(entry, client, FIRST_SECOND + seconds * i / (PROBES - 1));
    return (struct figures){{percentile(waits, PROBES, 0.5), start_up}};
}
