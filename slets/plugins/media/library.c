#include "slets/plugins/media/library.h"

#include <stdatomic.h>

#define SECOND ((int64_t)GST_SECOND)
#define SURVEY_SPAN (2 * SECOND) /* Of a recording, in which each stream must have a frame. */
#define LISTENING SECOND         /* The same, of what is live. */
#define PATIENCE (5 * SECOND)

enum {
    GLANCE_MILLISECONDS = 20,
    NUMBER_SIZE = 24,
};

struct library {
    rn_slet *slet; /* Until it is closed. */
    char *pattern;
    _Atomic int64_t clock_offset;
    atomic_bool is_closed, has_left_out;

    GMutex lock;
    GCond returned;
    unsigned readers;
};

static int64_t steady_time(void)
{
    return g_get_monotonic_time() * 1000;
}

/* Life */

struct library *library_open(rn_slet *slet)
{
    struct library *library = g_atomic_rc_box_new0(struct library);
    library->slet = slet;
    library->pattern = g_strdup(rn_slet_text(slet, "topic"));
    g_mutex_init(&library->lock);
    g_cond_init(&library->returned);
    library_set_clock(library);
    return library;
}

void library_set_clock(struct library *library)
{
    library->clock_offset = rn_slet_time(library->slet) - steady_time();
}

bool library_has_left_out(struct library *library)
{
    return atomic_exchange(&library->has_left_out, false);
}

void library_close(struct library **library)
{
    if (!*library)
        return;
    g_mutex_lock(&(*library)->lock);
    (*library)->is_closed = true;
    while ((*library)->readers)
        g_cond_wait(&(*library)->returned, &(*library)->lock);
    g_mutex_unlock(&(*library)->lock);
    library_unref(g_steal_pointer(library));
}

struct library *library_ref(struct library *library)
{
    return g_atomic_rc_box_acquire(library);
}

static void release(void *data)
{
    struct library *library = data;
    g_free(library->pattern);
    g_mutex_clear(&library->lock);
    g_cond_clear(&library->returned);
}

void library_unref(struct library *library)
{
    g_atomic_rc_box_release_full(library, release);
}

bool library_is_closed(struct library *library)
{
    return library->is_closed;
}

int64_t library_time(struct library *library)
{
    return steady_time() + library->clock_offset;
}

bool library_offers(const struct library *library, const char *topic)
{
    g_auto(GStrv) wanted = g_strsplit(library->pattern, "/", 0);
    g_auto(GStrv) levels = g_strsplit(topic, "/", 0);
    size_t i = 0;
    while (wanted[i] && levels[i] &&
           (g_str_equal(wanted[i], "+") || g_str_equal(wanted[i], levels[i])))
        i++;
    return wanted[i] ? g_str_equal(wanted[i], "#") : !levels[i];
}

/* Readers */

static void count_return(struct library *library)
{
    g_mutex_lock(&library->lock);
    library->readers--;
    g_cond_signal(&library->returned);
    g_mutex_unlock(&library->lock);
}

static rn_client *lend(struct library *library)
{
    g_mutex_lock(&library->lock);
    library->readers++;
    bool is_open = !library->is_closed;
    g_mutex_unlock(&library->lock);
    rn_client *reader = is_open ? rn_slet_connect(library->slet) : NULL;
    if (!reader)
        count_return(library);
    return reader;
}

void library_return(struct library *library, rn_client **reader)
{
    if (!*reader)
        return;
    rn_client_destroy(reader);
    count_return(library);
}

static const char *spell(int64_t time, char text[NUMBER_SIZE])
{
    g_snprintf(text, NUMBER_SIZE, "%" G_GINT64_FORMAT, time);
    return text;
}

rn_client *library_follow(struct library *library, const char *pattern, int64_t since)
{
    char text[NUMBER_SIZE];
    const char *const *options =
        RN_OPTIONS("retained", "false", since == LIVE ? NULL : "since", spell(since, text));
    rn_client *reader = lend(library);
    if (reader && rn_subscribe(reader, pattern, options, NULL) != RN_OK)
        library_return(library, &reader);
    return reader;
}

static rn_client *replay(struct library *library, const char *pattern, int64_t since, int64_t until)
{
    char first[NUMBER_SIZE], last[NUMBER_SIZE];
    const char *const *options =
        RN_OPTIONS("since", spell(since, first), "until", spell(until, last));
    rn_client *reader = lend(library);
    if (reader && rn_replay(reader, pattern, options, NULL) != RN_OK)
        library_return(library, &reader);
    return reader;
}

/* The next event that is on offer; or NULL at the end, or the deadline. */
static const rn_event *await(struct library *library, rn_client *reader, int64_t deadline)
{
    while (reader && !library->is_closed && steady_time() < deadline) {
        const rn_event *event;
        rn_status status = rn_next(reader, GLANCE_MILLISECONDS, &event);
        if (status == RN_OK && library_offers(library, rn_event_topic(event)))
            return event;
        if (status != RN_OK && status != RN_TIMEOUT && status != RN_GAP)
            break;
    }
    return NULL;
}

/* Searches */

static bool starts_stream(const rn_event *event, const char *prefix, struct format *format)
{
    const char *type = rn_event_content_type(event), *rest = rn_event_topic(event) + strlen(prefix);
    bool is_note = g_str_equal(rest, "/notes") || g_str_has_prefix(rest, "/notes/");
    return type && !is_note && !(rn_event_flags(event) & RN_DELTA_FRAME) &&
           format_read(type, format, NULL, 0) && codec_packer(format->codec);
}

static bool is_among(const struct stream *streams, size_t count, const rn_event *event)
{
    for (size_t i = 0; i < count; i++) {
        if (g_str_equal(streams[i].topic, rn_event_topic(event)))
            return true;
    }
    return false;
}

static struct stream stream_of(const rn_event *event, const struct format *format)
{
    return (struct stream){g_strdup(rn_event_topic(event)), *format,
                           g_bytes_new(rn_event_payload(event), rn_event_size(event))};
}

static int64_t find_first_frame(struct library *library, const char *pattern, const char *prefix,
                                int64_t since)
{
    rn_client *reader = replay(library, pattern, since, INT64_MAX);
    int64_t deadline = steady_time() + PATIENCE;
    const rn_event *event;
    struct format format;
    while ((event = await(library, reader, deadline)) && !starts_stream(event, prefix, &format))
        continue;
    int64_t time = event ? rn_event_time(event) : since;
    library_return(library, &reader);
    return time;
}

static int compare_streams(const void *one, const void *other)
{
    const struct stream *a = one, *b = other;
    int order = a->format.codec->is_sound - b->format.codec->is_sound;
    return order ? order : strcmp(a->topic, b->topic);
}

/* In a recording it looks back as well, for the key frames of streams that are under way. */
size_t library_survey(struct library *library, const char *prefix, int64_t *from,
                      struct stream streams[STREAMS_MAX])
{
    g_autofree char *pattern = g_strconcat(prefix, "/#", NULL);
    bool is_live = *from == LIVE;
    int64_t first = is_live ? LIVE : find_first_frame(library, pattern, prefix, *from);
    rn_client *reader = is_live ? library_follow(library, pattern, LIVE)
                                : replay(library, pattern, first - 5 * SURVEY_SPAN,
                                         MIN(first, INT64_MAX - SURVEY_SPAN) + SURVEY_SPAN);
    int64_t deadline = steady_time() + PATIENCE;
    bool was_under_way = false;
    size_t count = 0;
    for (const rn_event *event; (event = await(library, reader, deadline));) {
        struct format format;
        if (!starts_stream(event, prefix, &format))
            continue;
        bool is_new = !is_among(streams, count, event);
        if (is_new && count == STREAMS_MAX) {
            library->has_left_out = true;
            break;
        }
        if (is_new)
            streams[count++] = stream_of(event, &format);
        was_under_way |= rn_event_time(event) <= *from;
        deadline = is_live ? MIN(deadline, steady_time() + LISTENING) : deadline;
    }
    library_return(library, &reader);
    *from = was_under_way && first - SURVEY_SPAN < *from ? *from : first;
    qsort(streams, count, sizeof *streams, compare_streams);
    return count;
}

bool library_has_recorded(struct library *library, const char *pattern)
{
    rn_client *reader = replay(library, pattern, 0, INT64_MAX);
    bool has_any = await(library, reader, steady_time() + PATIENCE) != NULL;
    library_return(library, &reader);
    return has_any;
}

int64_t library_find_key(struct library *library, const char *topic, int64_t time)
{
    int64_t found = INT64_MIN, deadline = steady_time() + PATIENCE;
    for (int64_t span = SECOND; span <= 64 * SECOND && found == INT64_MIN; span *= 8) {
        rn_client *reader = replay(library, topic, time - span, time + 1);
        for (const rn_event *event; (event = await(library, reader, deadline));)
            found = rn_event_flags(event) & RN_KEY_FRAME ? MAX(found, rn_event_time(event)) : found;
        library_return(library, &reader);
    }
    return found == INT64_MIN ? time : found;
}
