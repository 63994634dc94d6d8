#include "tests/bench/readings.h"

#include "base/memory.h"
#include "tests/support/dice.h"

#include <assert.h>
#include <time.h>

/* Many times an archive's block, so that repetition does not flatter compression. */
static const size_t TOTAL_SIZE = MIB;

static unsigned between(struct dice *dice, unsigned least, unsigned most)
{
    return least + (unsigned)dice_below(dice, most - least + 1);
}

/* Four-digit samples, and a last one of whatever length makes the object end at `end`. */
static void append_samples(struct buffer *text, size_t end, struct dice *dice)
{
    buffer_printf(text, "\"samples\":[");
    while (end - text->size >= strlen("1000,1]}"))
        buffer_printf(text, "%u,", between(dice, 1000, 4095));
    while (end - text->size > strlen("]}"))
        buffer_printf(text, "%u", between(dice, 1, 9));
    buffer_printf(text, "]}");
}

static void append_reading(struct readings *readings, bool warm, struct dice *dice)
{
    static const char *const rooms[] = {"hall", "kitchen", "cellar", "office", "garage", "attic"};
    struct buffer *text = &readings->text;
    size_t end = text->size + readings->size;
    double temp = (warm ? 20 : 10) + between(dice, 0, 99000) / 1e4;
    if (readings->size == 16) {
        buffer_printf(text, "{\"temp\":%.4f}", temp);
    } else {
        buffer_printf(text, "{\"sensor\":\"%s-", DICE_PICK(dice, rooms));
        buffer_printf(text, "%02u\",", between(dice, 1, 40));
        buffer_printf(text, "\"time\":%zu,\"temp\":%.2f,", 1767225600 + readings->count, temp);
        buffer_printf(text, "\"humidity\":%.1f,", between(dice, 300, 700) / 10.0);
        buffer_printf(text, "\"battery\":%u,", between(dice, 10, 99));
        append_samples(text, end, dice);
    }
    assert(text->size == end);
    readings->count++;
}

struct readings readings_make(size_t size)
{
    struct readings readings = {.size = size};
    struct dice dice = {1};
    while (readings.text.size < TOTAL_SIZE) {
        bool warm = dice_one_in(&dice, 2);
        append_reading(&readings, warm, &dice);
        append_reading(&readings, !warm, &dice);
    }
    return readings;
}

/* All eight decimals are noise, as in a logger's export, so they do not compress. */
struct buffer readings_table(size_t rows)
{
    struct buffer table = {0};
    struct dice dice = {1};
    double value = 70;
    buffer_printf(&table, "timestamp,value\n");
    for (size_t row = 0; row < rows; row++) {
        time_t time = 1767225600 + 300 * (time_t)row;
        char timestamp[32];
        strftime(timestamp, sizeof timestamp, "%F %T", gmtime_r(&time, &(struct tm){0}));
        value += (70 - value) / 100 + between(&dice, 0, 400000000) / 1e8 - 2;
        buffer_printf(&table, "%s,%.8f\n", timestamp, value);
    }
    return table;
}
