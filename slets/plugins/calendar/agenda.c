#include "slets/plugins/calendar/agenda.h"

#include "base/calendar.h"
#include "slets/plugins/calendar/entry.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

enum {
    STEPS_MAX = 500000,          /* Of one rule. */
    TAKEN_MAX = 31250,           /* Of one series, as each is compared with all the others. */
    SLACK = 2 * SECONDS_PER_DAY, /* More than any zone's offset, and any change of it. */
};

#define each_property(property, component, kind)                                                   \
    for (icalproperty * (property) = icalcomponent_get_first_property(component, kind);            \
         (property); (property) = icalcomponent_get_next_property(component, kind))

/* An entry's occurrences. */
struct series {
    const struct entry *entry;
    int64_t first, last; /* Local times outside these are too far from the agenda's span. */
    struct buffer taken; /* The instants that are excepted, replaced or already added. */
};

bool entry_fail(const struct entry *entry, const char *reason)
{
    const char *title = icalcomponent_get_summary(entry->component);
    if (!*entry->agenda->fault.message)
        error_set(&entry->agenda->fault, "\"%.80s\" may miss alarms: %s", title ? title : "",
                  reason);
    return false;
}

static bool read_value(const struct entry *entry, icalproperty *property, struct moment *moment)
{
    const icalvalue *value = icalproperty_get_value(property);
    struct icaltimetype time = icalvalue_isa(value) == ICAL_PERIOD_VALUE
                                   ? icalvalue_get_period(value).start
                                   : icalvalue_get_datetime(value);
    return moment_read(entry->calendar, property, time, entry->agenda->zone, moment) ||
           entry_fail(entry, "a date is wrong, or its TZID has no VTIMEZONE and is no IANA name");
}

/* Gives whether it was free. */
static bool take(struct series *series, struct moment moment)
{
    if (moment.local < series->first || moment.local > series->last)
        return false;
    int64_t utc = moment_utc(moment);
    for (size_t i = 0; i < series->taken.size / sizeof utc; i++) {
        if (((const int64_t *)series->taken.data)[i] == utc)
            return false;
    }
    buffer_append(&series->taken, (struct bytes){(const char *)&utc, sizeof utc});
    return true;
}

static void occur(struct series *series, struct moment start)
{
    if (take(series, start))
        alarms_add(series->entry, start);
}

/* Programs except a timed occurrence by its bare date, and a whole day by its midnight. */
static void except(struct series *series, icalproperty *property)
{
    struct moment moment, start = series->entry->start;
    if (!read_value(series->entry, property, &moment))
        return;
    if (moment.is_date || start.is_date) {
        start.local += (floor_divide(moment.local, SECONDS_PER_DAY) -
                        floor_divide(start.local, SECONDS_PER_DAY)) *
                       SECONDS_PER_DAY;
        moment = start;
    }
    take(series, moment);
}

/* libical steps through floating time, so that 09:00 stays 09:00; the end is then found here. */
static void follow_rule(struct series *series, struct icalrecurrencetype rule)
{
    struct moment start = series->entry->start;
    int64_t last = series->last, last_utc = INT64_MAX;
    if (icaltime_is_utc(rule.until) && !rule.until.is_date && !start.is_date)
        last_utc = local_of(rule.until);
    else if (!icaltime_is_null_time(rule.until) && local_of(rule.until) < last)
        last = local_of(rule.until) + (rule.until.is_date ? SECONDS_PER_DAY - 1 : 0);
    rule.until = icaltime_null_time();

    icalrecur_iterator *steps =
        icalrecur_iterator_new(rule, floating_of(start.local, start.is_date));
    for (size_t count = 0;
         steps && count <= STEPS_MAX && series->taken.size <= TAKEN_MAX * sizeof(int64_t);
         count++) {
        struct icaltimetype next = icalrecur_iterator_next(steps);
        if (icaltime_is_null_time(next) || (start.local = local_of(next)) > last) {
            icalrecur_iterator_free(steps);
            return;
        }
        if (start.local >= series->first && moment_utc(start) <= last_utc)
            occur(series, start);
    }
    entry_fail(series->entry, steps ? "its RRULE has too many occurrences; the limit is 500000 "
                                      "from its start, and 31250 in 11 days"
                                    : "its RRULE is wrong");
    if (steps)
        icalrecur_iterator_free(steps);
}

/* `changes` are the calendar's entries that replace an occurrence of another. */
static void add_occurrences(const struct entry *entry, int64_t reach, struct bytes changes)
{
    icalcomponent *component = entry->component;
    struct series series = {entry, entry->agenda->after - reach - SLACK,
                            .last = entry->agenda->until + reach + SLACK};
    icalproperty *replaced =
        icalcomponent_get_first_property(component, ICAL_RECURRENCEID_PROPERTY);
    if (replaced) {
        if (icalproperty_get_first_parameter(replaced, ICAL_RANGE_PARAMETER))
            entry_fail(entry, "RANGE=THISANDFUTURE is taken to change one occurrence only");
        alarms_add(entry, entry->start);
        return;
    }
    const char *id = icalcomponent_get_uid(component);
    for (size_t i = 0; id && i < changes.size / sizeof(void *); i++) {
        icalcomponent *change = ((icalcomponent *const *)changes.data)[i];
        if (strcmp(id, icalcomponent_get_uid(change)) == 0)
            except(&series, icalcomponent_get_first_property(change, ICAL_RECURRENCEID_PROPERTY));
    }
    each_property(property, component, ICAL_EXDATE_PROPERTY) except(&series, property);

    /* A component has one cursor, which any other look at its properties moves. */
    struct buffer sources = {0};
    each_property(property, component, ICAL_ANY_PROPERTY)
        buffer_append(&sources, (struct bytes){(const char *)&property, sizeof(void *)});
    occur(&series, entry->start);
    for (size_t i = 0; i < sources.size / sizeof(void *); i++) {
        icalproperty *property = ((icalproperty **)sources.data)[i];
        struct moment start;
        if (icalproperty_isa(property) == ICAL_RRULE_PROPERTY)
            follow_rule(&series, icalproperty_get_rrule(property));
        else if (icalproperty_isa(property) == ICAL_RDATE_PROPERTY &&
                 read_value(entry, property, &start))
            occur(&series, start);
    }
    buffer_release(&sources);
    buffer_release(&series.taken);
}

static bool read_times(struct entry *entry)
{
    icalcomponent *component = entry->component;
    bool is_event = icalcomponent_isa(component) == ICAL_VEVENT_COMPONENT;
    icalproperty *start = icalcomponent_get_first_property(component, ICAL_DTSTART_PROPERTY);
    icalproperty *end = icalcomponent_get_first_property(component, is_event ? ICAL_DTEND_PROPERTY
                                                                             : ICAL_DUE_PROPERTY);
    icalproperty *length = icalcomponent_get_first_property(component, ICAL_DURATION_PROPERTY);
    if (!start && (is_event || !end))
        return is_event && entry_fail(entry, "it has no DTSTART that can be read");
    struct moment last;
    if (!read_value(entry, start ? start : end, &entry->start) ||
        (end && !read_value(entry, end, &last)))
        return false;
    if (end && entry->start.is_date && last.local > entry->start.local)
        entry->length.days = (unsigned)((last.local - entry->start.local) / SECONDS_PER_DAY);
    else if (end && moment_utc(last) > moment_utc(entry->start))
        entry->length.seconds = (unsigned)(moment_utc(last) - moment_utc(entry->start));
    else if (length)
        entry->length = icalproperty_get_duration(length);
    else
        entry->length.days = is_event && entry->start.is_date;
    return true;
}

/* libical leaves a note in place of each line that it cannot read. An empty text is one. */
static void report_unread(const struct entry *entry, icalcomponent *component)
{
    const char *found = NULL;
    each_property(note, component, ICAL_XLICERROR_PROPERTY)
    {
        const char *text = icalproperty_get_xlicerror(note);
        if (text && (strstr(text, "RRULE") || strstr(text, "DATE") || strstr(text, "TRIGGER")) &&
            !strstr(text, "DTSTAMP") && !strstr(text, "CREATED") && !strstr(text, "MODIFIED"))
            found = text;
    }
    if (found)
        entry_fail(entry, found);
    for (icalcomponent *inner = icalcomponent_get_first_component(component, ICAL_VALARM_COMPONENT);
         inner; inner = icalcomponent_get_next_component(component, ICAL_VALARM_COMPONENT))
        report_unread(entry, inner);
}

static void add_entry(struct entry entry, struct bytes changes)
{
    icalcomponent_kind kind = icalcomponent_isa(entry.component);
    if (kind != ICAL_VEVENT_COMPONENT && kind != ICAL_VTODO_COMPONENT)
        return;
    icalproperty_status status = icalcomponent_get_status(entry.component);
    bool may_ring = entry.agenda->lead ||
                    icalcomponent_count_components(entry.component, ICAL_VALARM_COMPONENT);
    if (status == ICAL_STATUS_CANCELLED || status == ICAL_STATUS_COMPLETED || !may_ring)
        return;
    report_unread(&entry, entry.component);
    if (!read_times(&entry))
        return;
    alarms_add_fixed(&entry);
    int64_t reach = alarms_reach(&entry);
    if (reach >= 0)
        add_occurrences(&entry, reach, changes);
}

static void add_calendar(struct agenda *agenda, icalcomponent *calendar)
{
    struct buffer changes = {0};
    icalcompiter each = icalcomponent_begin_component(calendar, ICAL_ANY_COMPONENT), again = each;
    for (icalcomponent *one = icalcompiter_deref(&each); one; one = icalcompiter_next(&each)) {
        if (icalcomponent_get_first_property(one, ICAL_RECURRENCEID_PROPERTY) &&
            icalcomponent_get_uid(one))
            buffer_append(&changes, (struct bytes){(const char *)&one, sizeof(void *)});
    }
    for (icalcomponent *one = icalcompiter_deref(&again); one; one = icalcompiter_next(&again))
        add_entry((struct entry){agenda, calendar, .component = one}, buffer_bytes(&changes));
    buffer_release(&changes);
}

static int by_due(const void *one, const void *other)
{
    const struct alarm *a = one, *b = other;
    return a->due == b->due ? strcmp(a->json, b->json) : a->due < b->due ? -1 : 1;
}

rn_status agenda_fill(struct agenda *agenda, const char *text, struct error *error)
{
    /* libical's zones and settings are shared, and not all of them are guarded. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    const char *start = strcasestr(text, "BEGIN:VCALENDAR");
    pthread_mutex_lock(&turn);
    icalcomponent *root = start ? icalparser_parse_string(start) : NULL;
    if (root && icalcomponent_isa(root) == ICAL_XROOT_COMPONENT) {
        for (icalcomponent *one = icalcomponent_get_first_component(root, ICAL_VCALENDAR_COMPONENT);
             one; one = icalcomponent_get_next_component(root, ICAL_VCALENDAR_COMPONENT))
            add_calendar(agenda, one);
    } else if (root) {
        add_calendar(agenda, root);
    }
    if (root)
        icalcomponent_free(root);
    pthread_mutex_unlock(&turn);
    if (agenda->alarms.size)
        qsort(agenda->alarms.data, agenda->alarms.size / sizeof(struct alarm), sizeof(struct alarm),
              by_due);
    return root ? RN_OK
                : FAIL(error, RN_INVALID,
                       "it is not UTF-8 text from BEGIN:VCALENDAR to END:VCALENDAR");
}

void agenda_release(struct agenda *agenda)
{
    buffer_release(&agenda->alarms);
    pool_release(&agenda->pool);
}
