/* A zone file (TZif, RFC 8536) lists the moments at which the offset changed, and ends with a rule
 * for all later years, such as "CET-1CEST,M3.5.0,M10.5.0/3". */
#include "base/zone.h"

#include "base/calendar.h"
#include "base/memory.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

enum {
    ZONE_FILE_MAX_SIZE = 64 * KIB,
    HOUR = 3600,
};

/* Such as the last (fifth) Sunday of March, at 02:00 on the clocks before the change. */
struct yearly_change {
    int month, week, weekday, second;
};

struct zone {
    int first_offset; /* Before the first change. */
    bool has_summer;  /* After the last change. */
    int winter_offset, summer_offset;
    struct yearly_change summer_start, summer_end;
    size_t count;
    struct change {
        int64_t moment;
        int offset;
    } changes[];
};

static int64_t moment_in(int year, struct yearly_change change, int offset_before)
{
    int64_t first = day_of_date((struct date){year, change.month, 1});
    int weekday_of_first = (int)((first % 7 + 11) % 7); /* Day 0 was a Thursday. */
    int day = (change.weekday - weekday_of_first + 7) % 7 + 7 * (change.week - 1);
    if (day >= days_in_month(year, change.month))
        day -= 7;
    return (first + day) * SECONDS_PER_DAY + change.second - offset_before;
}

static int offset_by_rule(const struct zone *zone, int64_t utc)
{
    int year = date_of_day(floor_divide(utc, SECONDS_PER_DAY)).year;
    int64_t start = moment_in(year, zone->summer_start, zone->winter_offset);
    int64_t end = moment_in(year, zone->summer_end, zone->summer_offset);
    bool summer = start < end ? utc >= start && utc < end : utc >= start || utc < end;
    return summer ? zone->summer_offset : zone->winter_offset;
}

int zone_offset(const struct zone *zone, int64_t utc)
{
    if (!zone)
        return 0;
    size_t passed = 0;
    for (size_t end = zone->count; passed < end;) {
        size_t middle = (passed + end) / 2;
        if (zone->changes[middle].moment <= utc)
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed == zone->count && zone->has_summer)
        return offset_by_rule(zone, utc);
    return passed ? zone->changes[passed - 1].offset : zone->first_offset;
}

int64_t zone_to_utc(const struct zone *zone, int64_t local)
{
    int before = zone_offset(zone, local - SECONDS_PER_DAY);
    int after = zone_offset(zone, local + SECONDS_PER_DAY);
    bool changed =
        zone_offset(zone, local - before) != before && zone_offset(zone, local - after) == after;
    return local - (changed ? after : before);
}

/* The rule at the end of a file */

static bool skip(const char **at, char expected)
{
    bool found = **at == expected;
    *at += found;
    return found;
}

static int take_number(const char **at)
{
    int number = 0;
    for (; isdigit((uint8_t)(*at)[0]) && number < 1000; ++*at)
        number = number * 10 + (**at - '0');
    return number;
}

static int take_seconds(const char **at)
{
    int sign = skip(at, '-') ? -1 : 1;
    skip(at, '+');
    int seconds = take_number(at) * HOUR;
    for (int unit = 60; unit && skip(at, ':'); unit /= 60)
        seconds += take_number(at) * unit;
    return sign * seconds;
}

static void skip_abbreviation(const char **at)
{
    if (skip(at, '<')) {
        *at += strcspn(*at, ">");
        skip(at, '>');
    }
    while (isalpha((uint8_t)(*at)[0]))
        ++*at;
}

/* Rules by day of the year appear only for endless summer time, which the last change covers. */
static bool take_yearly_change(const char **at, struct yearly_change *change)
{
    if (!skip(at, ',') || !skip(at, 'M'))
        return false;
    change->month = take_number(at);
    change->week = skip(at, '.') ? take_number(at) : 0;
    change->weekday = skip(at, '.') ? take_number(at) : 0;
    change->second = skip(at, '/') ? take_seconds(at) : 2 * HOUR;
    return change->month >= 1 && change->month <= 12 && change->week >= 1 && change->week <= 5;
}

static void read_rule(struct zone *zone, const char *at)
{
    skip(&at, '\n');
    skip_abbreviation(&at);
    zone->winter_offset = -take_seconds(&at);
    skip_abbreviation(&at);
    zone->summer_offset = *at == ',' ? zone->winter_offset + HOUR : -take_seconds(&at);
    zone->has_summer =
        take_yearly_change(&at, &zone->summer_start) && take_yearly_change(&at, &zone->summer_end);
}

/* The file */

static uint64_t read_big_endian(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | read_byte(reader);
    return value;
}

struct tables {
    struct reader moments, kinds;
    struct bytes offsets; /* Six bytes for each kind, of which the offset is the first four. */
};

static struct tables read_tables(struct reader *file, size_t moment_size)
{
    if (!bytes_start_with(read_fixed(file, 20), "TZif"))
        *file = (struct reader){.failed = true};
    uint64_t flags = read_big_endian(file, 4);
    flags += read_big_endian(file, 4);
    uint64_t leaps = read_big_endian(file, 4);
    uint64_t changes = read_big_endian(file, 4);
    uint64_t kinds = read_big_endian(file, 4);
    uint64_t letters = read_big_endian(file, 4);

    struct tables tables;
    tables.moments = reader_of(read_fixed(file, changes * moment_size));
    tables.kinds = reader_of(read_fixed(file, changes));
    tables.offsets = read_fixed(file, kinds * 6);
    read_fixed(file, letters + leaps * (moment_size + 4) + flags);
    return tables;
}

static int offset_of_kind(const struct tables *tables, size_t kind)
{
    struct reader offsets = reader_of(tables->offsets);
    read_fixed(&offsets, kind * 6);
    return (int32_t)read_big_endian(&offsets, 4) % SECONDS_PER_DAY;
}

/* `content` has a NUL after it. */
static struct zone *parse_file(struct bytes content)
{
    struct reader file = reader_of(content);
    read_tables(&file, 4); /* Version 1's, which end in 2038. */
    struct tables tables = read_tables(&file, 8);
    if (file.failed)
        return NULL;

    size_t count = tables.kinds.rest.size;
    struct zone *zone = memory_zeroed(sizeof *zone + count * sizeof zone->changes[0]);
    zone->count = count;
    zone->first_offset = offset_of_kind(&tables, 0);
    for (size_t i = 0; i < count; i++) {
        zone->changes[i].moment = (int64_t)read_big_endian(&tables.moments, 8);
        zone->changes[i].offset = offset_of_kind(&tables, read_byte(&tables.kinds));
    }
    read_rule(zone, file.rest.data);
    return zone;
}

static struct zone *load_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *content = memory_zeroed(ZONE_FILE_MAX_SIZE + 1);
    size_t size = fread(content, 1, ZONE_FILE_MAX_SIZE, file);
    fclose(file);
    struct zone *zone = parse_file((struct bytes){content, size});
    free(content);
    return zone;
}

/* Names have no dots, and so cannot lead out of the database. */
static struct zone *load_named(struct bytes name)
{
    if (bytes_are(name, "local"))
        return load_file("/etc/localtime");
    if (name.size == 0 || memchr(name.data, '.', name.size) || memchr(name.data, 0, name.size))
        return NULL;
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%.*s", folder ? folder : "/usr/share/zoneinfo",
             BYTES_ARGS(name));
    return load_file(path);
}

bool zone_parse_offset(struct bytes text, int *offset)
{
    if (text.size < 2 || text.size > 6 || (text.data[0] != '+' && text.data[0] != '-'))
        return false;
    int number = 0, digits = 0;
    for (size_t i = 1; i < text.size; i++) {
        if (text.data[i] == ':' && i > 1 && i + 3 == text.size)
            continue;
        if (!isdigit((uint8_t)text.data[i]))
            return false;
        number = number * 10 + (text.data[i] - '0');
        digits++;
    }
    int hours = digits > 2 ? number / 100 : number, minutes = digits > 2 ? number % 100 : 0;
    *offset = (text.data[0] == '-' ? -1 : 1) * (hours * HOUR + minutes * 60);
    return hours < 24 && minutes < 60;
}

rn_status zone_load(struct bytes name, struct zone **zone, struct error *error)
{
    *zone = NULL;
    if (bytes_are(name, "Z") || (name.size == 3 && strncasecmp(name.data, "UTC", 3) == 0))
        return RN_OK;

    int offset;
    if (zone_parse_offset(name, &offset)) {
        *zone = memory_zeroed(sizeof **zone);
        (*zone)->first_offset = offset;
    } else if (!(*zone = load_named(name))) {
        return FAIL(error, RN_INVALID,
                    "there is no time zone \"%.*s\"; write a name from the tzdata package, such as "
                    "Europe/Zurich, or an offset, such as +02:00",
                    BYTES_ARGS(name));
    }
    return RN_OK;
}

rn_status zone_load_default(struct zone **zone, struct error *error)
{
    const char *name = getenv("RUNNEL_TZ");
    rn_status status = zone_load(bytes_of(name && *name ? name : "UTC"), zone, error);
    if (status != RN_OK)
        error_prefix(error, "$RUNNEL_TZ: ");
    return status;
}

void zone_destroy(struct zone **zone)
{
    free(*zone);
    *zone = NULL;
}
