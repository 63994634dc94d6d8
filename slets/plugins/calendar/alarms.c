#include "base/calendar.h"
#include "base/clock.h"
#include "base/json/write.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "slets/plugins/calendar/entry.h"

#include <stdlib.h>

enum {
    ALARMS_MAX = 100000,
    REPEATS_MAX = 1000,
    LAST_YEAR = 2260, /* That a time in nanoseconds can have. */
};

#define each_alarm(alarm, entry)                                                                   \
    for (icalcomponent * (alarm) =                                                                 \
             icalcomponent_get_first_component((entry)->component, ICAL_VALARM_COMPONENT);         \
         (alarm);                                                                                  \
         (alarm) = icalcomponent_get_next_component((entry)->component, ICAL_VALARM_COMPONENT))

struct trigger {
    icalproperty *property; /* NULL if it never rings. */
    struct icaltriggertype value;
    bool is_fixed, is_from_end, is_cut_short;
    int64_t repeats, gap;
};

static struct trigger trigger_of(icalcomponent *alarm)
{
    icalproperty *property = icalcomponent_get_first_property(alarm, ICAL_TRIGGER_PROPERTY);
    icalproperty *action = icalcomponent_get_first_property(alarm, ICAL_ACTION_PROPERTY);
    if (!property || (action && icalproperty_get_action(action) == ICAL_ACTION_NONE))
        return (struct trigger){0};
    icalparameter *related = icalproperty_get_first_parameter(property, ICAL_RELATED_PARAMETER);
    icalproperty *repeat = icalcomponent_get_first_property(alarm, ICAL_REPEAT_PROPERTY);
    icalproperty *gap = icalcomponent_get_first_property(alarm, ICAL_DURATION_PROPERTY);
    struct trigger trigger = {property, .value = icalproperty_get_trigger(property)};
    trigger.is_fixed = !icaltime_is_null_time(trigger.value.time);
    trigger.is_from_end = related && icalparameter_get_related(related) == ICAL_RELATED_END;
    trigger.gap = gap ? icaldurationtype_as_int(icalproperty_get_duration(gap)) : 0;
    if (repeat && trigger.gap > 0 && icalproperty_get_repeat(repeat) > 0) {
        trigger.repeats = earlier(icalproperty_get_repeat(repeat), REPEATS_MAX);
        trigger.is_cut_short = icalproperty_get_repeat(repeat) > REPEATS_MAX;
    }
    return trigger;
}

static bool has_own(const struct entry *entry)
{
    each_alarm(alarm, entry)
    {
        if (trigger_of(alarm).property)
            return true;
    }
    return false;
}

int64_t alarms_reach(const struct entry *entry)
{
    int64_t reach = entry->agenda->lead && !has_own(entry) ? entry->agenda->lead : -1;
    each_alarm(alarm, entry)
    {
        struct trigger trigger = trigger_of(alarm);
        int64_t own = llabs(icaldurationtype_as_int(trigger.value.duration)) +
                      trigger.repeats * trigger.gap +
                      (trigger.is_from_end ? llabs(icaldurationtype_as_int(entry->length)) : 0);
        if (trigger.property && !trigger.is_fixed && own > reach)
            reach = own;
    }
    return reach;
}

/* Mended here and not in the file, where a folded line may cut a character of UTF-8 in two. */
static void write_text(struct buffer *json, const char *name, const char *text)
{
    if (!text)
        return;
    struct buffer mended = {0};
    utf8_append_mended(&mended, bytes_of(text));
    buffer_printf(json, ",\"%s\":", name);
    json_write_string(json, buffer_bytes(&mended));
    buffer_release(&mended);
}

static void write_time(struct buffer *json, const char *name, int64_t utc, const struct zone *zone)
{
    char text[TIMESTAMP_SIZE];
    if (llabs(utc) < day_of_date((struct date){LAST_YEAR, 1, 1}) * SECONDS_PER_DAY) {
        timestamp_format(utc * SECOND, zone, text);
        write_text(json, name, text);
    }
}

static void add(const struct entry *entry, struct moment start, icalcomponent *alarm, int64_t due)
{
    struct agenda *agenda = entry->agenda;
    if (due <= agenda->after || due > agenda->until)
        return;
    if (agenda->alarms.size == ALARMS_MAX * sizeof(struct alarm)) {
        entry_fail(entry, "the calendar has too many alarms in one week");
        return;
    }
    struct buffer json = {0};
    write_text(&json, "id", icalcomponent_get_uid(entry->component));
    write_text(&json, "title", icalcomponent_get_summary(entry->component));
    write_time(&json, "time", due, NULL);
    write_time(&json, "start", moment_utc(start), agenda->zone);
    write_time(&json, "end", moment_utc_after(start, entry->length), agenda->zone);
    buffer_printf(&json, ",\"all_day\":%s", start.is_date ? "true" : "false");
    write_text(&json, "location", icalcomponent_get_location(entry->component));
    write_text(&json, "description", icalcomponent_get_description(entry->component));
    write_text(&json, "alarm", alarm ? icalcomponent_get_description(alarm) : NULL);
    struct alarm added = {due, pool_printf(&agenda->pool, "{%s}", buffer_string(&json) + 1)};
    buffer_append(&agenda->alarms, (struct bytes){(const char *)&added, sizeof added});
    buffer_release(&json);
}

static void add_repeated(const struct entry *entry, struct moment start, icalcomponent *alarm,
                         const struct trigger *trigger, int64_t first)
{
    if (trigger->is_cut_short)
        entry_fail(entry, "an alarm may REPEAT only 1,000 times");
    for (int64_t i = 0; i <= trigger->repeats; i++)
        add(entry, start, alarm, first + i * trigger->gap);
}

void alarms_add(const struct entry *entry, struct moment start)
{
    if (entry->agenda->lead && !has_own(entry))
        add(entry, start, NULL, moment_utc(start) - entry->agenda->lead);
    struct moment end = moment_at(start, moment_utc_after(start, entry->length));
    each_alarm(alarm, entry)
    {
        struct trigger trigger = trigger_of(alarm);
        if (!trigger.property || trigger.is_fixed)
            continue;
        int64_t due = moment_utc_after(trigger.is_from_end ? end : start, trigger.value.duration);
        add_repeated(entry, start, alarm, &trigger, due);
    }
}

void alarms_add_fixed(const struct entry *entry)
{
    each_alarm(alarm, entry)
    {
        struct trigger trigger = trigger_of(alarm);
        struct moment due;
        if (!trigger.is_fixed || !moment_read(entry->calendar, trigger.property, trigger.value.time,
                                              entry->agenda->zone, &due))
            continue;
        add_repeated(entry, entry->start, alarm, &trigger, moment_utc(due));
    }
}
