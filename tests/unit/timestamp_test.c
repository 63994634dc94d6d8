#include "base/clock.h"
#include "base/memory.h"
#include "base/timestamp.h"
#include "tests/support/dice.h"

#include <criterion/criterion.h>
#include <time.h>

#define NOW (INT64_C(1769868000) * SECOND) /* 2026-01-31T14:00:00Z */

static struct zone *load(const char *name)
{
    struct zone *zone;
    struct error error;
    cr_assert_eq(zone_load(bytes_of(name), &zone, &error), RN_OK, "%s", error.message);
    return zone;
}

static void expect_time(const char *zone_name, const char *typed, const char *expected)
{
    struct zone *zone = load(zone_name);
    struct error error;
    int64_t time;
    char text[TIMESTAMP_SIZE];
    cr_assert_eq(timestamp_parse(bytes_of(typed), zone, NOW, &time, &error), RN_OK, "%s", typed);
    timestamp_format(time, zone, text);
    cr_expect_str_eq(text, expected, "%s gave %s", typed, text);
    zone_destroy(&zone);
}

Test(timestamp, common_spellings_name_the_same_moment)
{
    static const char *const spellings[] = {
        "2026-01-31T14:00:00Z",
        "2026-01-31t14:00:00z",
        "2026-01-31 14:00:00",
        "2026-01-31 14:00",
        "2026-01-31T19:30:00+05:30",
        "2026-01-31 09:00:00 -0500",
        "2026-01-31 15:00:00+01",
        "2026/01/31 14:00:00 UTC",
        "31.01.2026 14:00",
        "31/01/26 14:00",
        "1/31/2026 2:00:00 PM",
        "31-Jan-2026 14:00",
        "January 31, 2026, 2:00 pm",
        "Sat, 31 Jan 2026 14:00:00 GMT",
        "31/Jan/2026:15:00:00 +0100",
        "20260131T140000Z",
        "20260131140000",
        "1769868000",
        "1769868000000",
        "1769868000000000",
        "1769868000000000000",
        " now ",
        "14:00",
        "today 14:00",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        expect_time("UTC", spellings[i], "2026-01-31T14:00:00Z");
}

Test(timestamp, fractions_are_exact)
{
    expect_time("UTC", "1769868000.25", "2026-01-31T14:00:00.250Z");
    expect_time("UTC", "2026-01-31 14:00:00,000001", "2026-01-31T14:00:00.000001Z");
    expect_time("UTC", "2026-01-31T14:00:00.1234567891Z", "2026-01-31T14:00:00.123456789Z");
    expect_time("UTC", "-0.5", "1969-12-31T23:59:59.500Z");
}

Test(timestamp, relative_times_follow_the_zone)
{
    expect_time("UTC", "-10m", "2026-01-31T13:50:00Z");
    expect_time("UTC", "+1d", "2026-02-01T14:00:00Z");
    expect_time("Europe/Zurich", "yesterday 22:00", "2026-01-30T22:00:00+01:00");
    expect_time("Pacific/Auckland", "yesterday", "2026-01-31T00:00:00+13:00");
    expect_time("-03:30", "now", "2026-01-31T10:30:00-03:30");
}

Test(timestamp, a_repeated_hour_means_the_first_and_a_skipped_one_moves_on)
{
    expect_time("Europe/Zurich", "2026-10-25 02:30", "2026-10-25T02:30:00+02:00");
    expect_time("Europe/Zurich", "2026-10-25 03:00", "2026-10-25T03:00:00+01:00");
    expect_time("Europe/Zurich", "2026-03-29 02:30", "2026-03-29T03:30:00+02:00");
}

Test(timestamp, what_is_no_time_is_refused)
{
    static const char *const cases[] = {"",           "soon",
                                        "2026-02-30", "2026-13-01",
                                        "2026-01",    "2026-01-31 25:00",
                                        "2300-01-01", "2026-01-31T14:00:00+25:00",
                                        "-10x",       "99999999999",
                                        "31/31/2026", "2026-01-31 14:00 CEST",
                                        "nowhere",    "01/02/2026"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        int64_t time;
        cr_expect_eq(timestamp_parse(bytes_of(cases[i]), NULL, NOW, &time, &error), RN_INVALID,
                     "%s", cases[i]);
    }
}

Test(timestamp, an_unknown_zone_is_refused)
{
    static const char *const cases[] = {"", "Mars/Olympus", "Europe", "../zoneinfo/UTC", "+24:00"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct zone *zone;
        struct error error;
        cr_expect_eq(zone_load(bytes_of(cases[i]), &zone, &error), RN_INVALID, "%s", cases[i]);
    }
}

Test(timestamp, zones_agree_with_libc)
{
    static const char *const names[] = {"Europe/Zurich",       "America/New_York", "Asia/Kolkata",
                                        "Australia/Lord_Howe", "Europe/Dublin",    "America/Nuuk",
                                        "Africa/Casablanca",   "America/Santiago", "Etc/GMT+5"};
    struct dice dice = {1};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct zone *zone = load(names[i]);
        setenv("TZ", names[i], 1);
        tzset();
        for (int round = 0; round < 3000; round++) {
            time_t utc = (time_t)dice_below(&dice, 200 * 365 * 24) * 3600 - (round & 1);
            struct tm local;
            localtime_r(&utc, &local);
            if (zone_offset(zone, utc) != local.tm_gmtoff)
                cr_assert_fail("%s at %ld", names[i], utc);

            char ours[TIMESTAMP_SIZE], theirs[TIMESTAMP_SIZE];
            timestamp_format(utc * SECOND, zone, ours);
            if (strncmp(ours, theirs, strftime(theirs, sizeof theirs, "%FT%T", &local)) != 0)
                cr_assert_fail("%s is not %s", ours, theirs);
        }
        zone_destroy(&zone);
    }
}

Test(timestamp, every_time_that_is_written_reads_back)
{
    struct zone *zone = load("America/St_Johns");
    struct dice dice = {2};
    for (int round = 0; round < 20000; round++) {
        int64_t time = round == 0 ? INT64_MIN : round == 1 ? INT64_MAX : (int64_t)dice_roll(&dice);
        char text[TIMESTAMP_SIZE];
        struct bytes written = {text, timestamp_format(time, zone, text)};
        struct error error;
        int64_t back;
        if (timestamp_parse(written, NULL, 0, &back, &error) != RN_OK || back != time)
            cr_assert_fail("%s", text);
    }
    zone_destroy(&zone);
}
