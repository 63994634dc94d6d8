#include "base/memory.h"
#include "tests/bench/drivers/runnel.h"
#include "tests/bench/readings.h"
#include "tests/bench/trials/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static void write_lines(const char *path, const struct trial *trial)
{
    struct readings readings = readings_make(trial->size);
    FILE *file = fopen(path, "we");
    if (!file)
        fail("cannot create %s: %s", path, strerror(errno));
    for (uint64_t i = 0; i < trial->count; i++) {
        fwrite_unlocked(reading_at(&readings, i).data, 1, trial->size, file);
        putc_unlocked('\n', file);
    }
    if (ferror(file) || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
    buffer_release(&readings.text);
}

/* Reads to the end, and notes when the last bytes came. */
static struct tally count_lines(int input, int64_t *last_delivery)
{
    struct tally tally = {0};
    char block[256 * KIB];
    for (ssize_t got; (got = read(input, block, sizeof block)) > 0;) {
        const char *end = block + got;
        for (const char *at = block; (at = memchr(at, '\n', (size_t)(end - at))); at++)
            tally.events++;
        tally.bytes += (uint64_t)got;
        *last_delivery = clock_steady();
    }
    tally.bytes -= tally.events;
    return tally;
}

struct figures measure_commands(const struct entry *entry)
{
    const struct trial *trial = entry->trial;
    write_lines("lines.txt", trial);
    struct endpoint_text broker = runnel_endpoint(entry->driver->start().port);
    char count[24];
    snprintf(count, sizeof count, "%" PRIu64, trial->count);

    int output[2];
    if (pipe2(output, O_CLOEXEC) != 0)
        fail("cannot make a pipe: %s", strerror(errno));
    fcntl(output[0], F_SETPIPE_SZ, (int)MIB);
    struct process sub = process_start(COMMAND("runnel", "sub", "--broker", broker.text, TOPIC,
                                               "--count", count, "--timeout", "5s"),
                                       output[1]);
    close(output[1]);
    process_await_log(&sub, "subscribed");

    int64_t start = clock_steady(), end = start;
    struct process pub = process_start(COMMAND("runnel", "pub", "--broker", broker.text, TOPIC,
                                               "--file", "lines.txt", "--format", "lines"),
                                       -1);
    struct tally tally = count_lines(output[0], &end);
    process_await_success(&pub);
    process_await_success(&sub);
    expect_tally(tally, trial->count, trial->size);
    return (struct figures){{per_second(trial->count, end - start)}};
}
