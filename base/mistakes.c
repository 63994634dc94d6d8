#include "base/mistakes.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

struct mistake {
    struct place place;
    size_t order;
    char *message;
};

struct bytes place_folder(struct place place)
{
    const char *slash = strrchr(place.file, '/');
    return place.folder ? bytes_of(place.folder)
                        : (struct bytes){place.file, slash ? (size_t)(slash + 1 - place.file) : 0};
}

void mistake_at(struct mistakes *mistakes, struct place place, const char *format, ...)
{
    size_t order = mistakes->count++;
    if (order >= MISTAKES_MAX)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    if (!mistakes->items)
        mistakes->items = memory_zeroed(MISTAKES_MAX * sizeof *mistakes->items);
    mistakes->items[order] =
        (struct mistake){place, order, memory_string(message, strlen(message))};
}

static int compare_places(const void *left, const void *right)
{
    const struct mistake *a = left, *b = right;
    int by_file = strcmp(a->place.file, b->place.file);
    if (by_file)
        return by_file;
    if (a->place.line != b->place.line)
        return a->place.line < b->place.line ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static bool is_repeat(const struct mistake *a, const struct mistake *b)
{
    return a->place.line == b->place.line && strcmp(a->place.file, b->place.file) == 0 &&
           strcmp(a->message, b->message) == 0;
}

static void append_line(void *context, struct place place, const char *message)
{
    struct buffer *report = context;
    size_t start = report->size;
    buffer_printf(report, "%s:", place.file);
    if (place.line)
        buffer_printf(report, "%u:", place.line);
    buffer_printf(report, " %s", message);
    buffer_string(report);
    text_make_loggable(report->data + start);
    buffer_append_byte(report, '\n');
}

rn_status mistakes_take_first(struct mistakes *mistakes, struct error *error)
{
    struct buffer unused = {0};
    error_set(error, "%s", mistakes->items[0].message);
    mistakes_report(mistakes, &unused);
    buffer_release(&unused);
    return RN_INVALID;
}

size_t mistakes_drain(struct mistakes *mistakes, mistake_taker *take, void *context)
{
    size_t kept = mistakes->count < MISTAKES_MAX ? mistakes->count : MISTAKES_MAX;
    if (kept)
        qsort(mistakes->items, kept, sizeof *mistakes->items, compare_places);
    for (size_t i = 0; i < kept; i++) {
        if (i == 0 || !is_repeat(&mistakes->items[i - 1], &mistakes->items[i]))
            take(context, mistakes->items[i].place, mistakes->items[i].message);
    }
    for (size_t i = 0; i < kept; i++)
        free(mistakes->items[i].message);
    size_t more = mistakes->count - kept;
    free(mistakes->items);
    *mistakes = (struct mistakes){0};
    return more;
}

void mistakes_report(struct mistakes *mistakes, struct buffer *report)
{
    size_t more = mistakes_drain(mistakes, append_line, report);
    if (more)
        buffer_printf(report, "and %zu more mistakes\n", more);
}

void alternatives_offer(struct alternatives *alternatives, const char *name)
{
    struct suggestion suggestion = {bytes_of(alternatives->typed), alternatives->nearest,
                                    alternatives->distance};
    suggestion_offer(&suggestion, name);
    alternatives->nearest = suggestion.best;
    alternatives->distance = suggestion.distance;

    size_t used = strlen(alternatives->text);
    snprintf(alternatives->text + used, sizeof alternatives->text - used, "%s%s",
             used ? ", " : "this version knows: ", name);
}

const char *alternatives_advice(struct alternatives *alternatives)
{
    if (alternatives->nearest)
        snprintf(alternatives->text, sizeof alternatives->text, "did you mean \"%s\"?",
                 alternatives->nearest);
    return alternatives->text[0] ? alternatives->text : "this version knows none, so remove it";
}
