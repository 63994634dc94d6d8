#include "base/memory.h"
#include "tests/bench/drivers/runnel.h"
#include "tests/bench/readings.h"
#include "tests/bench/trials/trial.h"

#include <math.h>

struct figures measure_pacing(const struct entry *entry)
{
    size_t count = entry->trial->count, size = entry->trial->size;
    struct readings readings = readings_make(size);
    rn_client *client = entry->driver->connect(entry->driver->start().port);
    for (size_t i = 0; i < count; i++) {
        int64_t time = (int64_t)i * MILLISECOND;
        runnel_check(client, rn_publish_with(client, TOPIC, reading_at(&readings, i).data, size,
                                             RN_ENVELOPE(.flags = RN_DURABLE, .time = &time)));
    }
    runnel_check(client, rn_flush(client));

    runnel_check(client, rn_replay(client, TOPIC, RN_OPTIONS("speed", "1"), NULL));
    double *errors = memory_zeroed(count * sizeof *errors);
    struct tally tally = {0};
    for (int64_t start = 0; tally.events < count; tally.events++) {
        const rn_event *event;
        runnel_check(client, rn_next(client, 5000, &event));
        int64_t now = clock_steady();
        start = start ? start : now;
        errors[tally.events] = fabs((double)(now - start - rn_event_time(event)));
        tally.bytes += rn_event_size(event);
    }
    runnel_finish_replay(client, &tally);
    expect_tally(tally, count, size);
    return (struct figures){{percentile(errors, count, 0.5)}};
}
