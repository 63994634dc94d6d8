/* Reading. Each stream that the pattern can touch has a lane, and the lane that is furthest behind
 * always moves next, which merges them in order of seq.
 *
 * A lane looks at the summary of its next block. Each time one rules the query out, it tries the
 * level above, and each time one does not, the level below. So a dense query never pays for the
 * large summaries, and a sparse one crosses the archive in a logarithmic number of steps. */
#include "channels/archive/reader.h"

#include "channels/archive/stream.h"
#include "channels/topic.h"

enum {
    PAGE_BUDGET = 2 * MIB, /* Bytes examined, with each look-up counted as a few. */
    LOOK_UP_COST = 1024,
};

#define LANE_ENDED UINT64_MAX

/* Kept between pages, since a page often ends inside a block. */
struct unpacked {
    struct piece piece; /* Without its data. */
    struct buffer plain;
};

struct archive_reader {
    struct store store;
    struct codec codec;
    struct unpacked *unpacked; /* One for each stream. */
    size_t unpacked_count;
};

struct lane {
    const struct stream *stream;
    uint64_t next; /* The lane has nothing to report before this. */
    unsigned level;
    uint64_t entered[SUMMARY_LEVELS]; /* Up to here, that level cannot rule the query out. */

    struct unpacked *unpacked;
    struct batch_reader events;
    bool has_event; /* `events` stands at a match, whose seq is `next`. */
    const char *topic;
    bool topic_matches;
};

struct page {
    struct archive_reader *reader;
    struct store *store;
    struct archive_query *query;
    const struct archive_visitor *visitor;
    uint64_t cost;
    bool is_stopped;
};

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool may_overlap(const struct archive_query *query, struct bytes pattern)
{
    return !pattern.size || query_relates(query, patterns_overlap, pattern);
}

/* For no more than `most` events, from `first_seq` to `last_seq`. */
static void report_gap(struct page *page, uint64_t first_seq, uint64_t last_seq, uint64_t most,
                       const char *reason)
{
    if (last_seq > page->query->to_seq)
        page->query->reported.cut_at = last_seq = page->query->to_seq;
    page->visitor->gap(page->visitor->context, lesser(most, last_seq - first_seq + 1), reason);
}

/* Within a block */

static void find_match(const struct archive_query *query, struct lane *lane)
{
    const struct event *event = &lane->events.event;
    while ((lane->has_event = batch_next(&lane->events))) {
        if (event->seq < lane->next || event->time < query->since || event->time >= query->until)
            continue;
        if (event->topic.data != lane->topic) {
            lane->topic = event->topic.data;
            lane->topic_matches = may_overlap(query, event->topic);
        }
        if (lane->topic_matches) {
            lane->next = event->seq;
            return;
        }
    }
    lane->next = lane->unpacked->piece.last_seq + 1;
}

static void visit_up_to(struct page *page, struct lane *lane, uint64_t last_seq)
{
    do {
        page->query->from_seq = lane->next + 1;
        page->is_stopped = !page->visitor->event(page->visitor->context, &lane->events.event);
        find_match(page->query, lane);
    } while (lane->has_event && lane->next <= last_seq && !page->is_stopped);
}

static void enter_unpacked(struct page *page, struct lane *lane)
{
    page->cost += lane->unpacked->plain.size;
    lane->events = piece_events(&lane->unpacked->plain);
    lane->topic = NULL;
    find_match(page->query, lane);
}

static bool unpack(struct page *page, struct lane *lane, const struct piece *piece)
{
    bool is_sound = codec_unpack(&page->reader->codec, piece, &lane->unpacked->plain);
    lane->unpacked->piece = is_sound ? *piece : (struct piece){0};
    return is_sound;
}

/* Between blocks */

/* Passes over the stream's events up to `last_seq`, of which there are no more than `most`. */
static void skip_damage(struct page *page, struct lane *lane, uint64_t last_seq, uint64_t most)
{
    struct archive_query *query = page->query;
    if (page->store->failure)
        return;
    if (query->reported.damaged_seq != last_seq)
        report_gap(page, lane->next, last_seq, most, "damaged in the archive");
    query->reported.damaged_seq = last_seq;
    lane->next = last_seq + 1;
}

static uint64_t last_stored_seq(struct store *store)
{
    uint64_t in_tail = store_number(store, "SELECT max(last_seq) FROM tail", NULL);
    uint64_t sealed = store_number(store, "SELECT max(sealed_seq) FROM streams", NULL);
    return in_tail > sealed ? in_tail : sealed;
}

/* The caller knows that `to_seq` was stored, so a file that ends before it has lost rows. */
static void end_lane(struct page *page, struct lane *lane)
{
    uint64_t stored = last_stored_seq(page->store), to_seq = page->query->to_seq;
    if (store_forgive_damage(page->store) || stored < to_seq)
        skip_damage(page, lane, to_seq, to_seq - lesser(stored, to_seq - 1));
    lane->next = LANE_ENDED;
}

/* Takes the next piece straight from a table: the tail, or the blocks where a summary is lost. The
 * stream is known to have an event at `known_seq`, unless that is 0. */
static void step_unindexed(struct page *page, struct lane *lane, const char *sql,
                           uint64_t known_seq)
{
    bool skipped = false;
    sqlite3_stmt *row = store_seek(page->store, sql, lane->next, lane->stream->id, &skipped);
    struct piece piece = {0};
    bool is_sound = row && piece_read(row, &piece) && unpack(page, lane, &piece);

    if (piece.last_seq < lane->next || (known_seq && piece.last_seq > known_seq)) {
        if (known_seq || skipped || row)
            skip_damage(page, lane, known_seq ? known_seq : page->query->to_seq, UINT64_MAX);
        else
            end_lane(page, lane);
    } else if (!is_sound) {
        skip_damage(page, lane, piece.last_seq, UINT64_MAX);
    } else if (piece.after_seq >= lane->next) {
        skip_damage(page, lane, piece.after_seq, UINT64_MAX);
    } else {
        enter_unpacked(page, lane);
    }
}

static void enter_block(struct page *page, struct lane *lane, const struct piece *summary)
{
    if (!pieces_cover_the_same(&lane->unpacked->piece, summary)) {
        sqlite3_stmt *row =
            store_first(page->store, "SELECT " PIECE " FROM blocks WHERE last_seq = ?",
                        WITH(SQL_NUMBER(summary->last_seq)));
        struct piece block;
        if (!row || !piece_read(row, &block) || !pieces_cover_the_same(&block, summary) ||
            !unpack(page, lane, &block)) {
            store_forgive_damage(page->store);
            lane->next = summary->first_seq > lane->next ? summary->first_seq : lane->next;
            if (lane->next <= page->query->to_seq)
                skip_damage(page, lane, summary->last_seq, summary->events);
            return;
        }
    }
    enter_unpacked(page, lane);
}

static bool may_match(struct page *page, const struct piece *summary, unsigned level)
{
    page->cost += summary->data.size;
    if (summary->recorded < page->query->recorded_since ||
        !times_may_match(summary->data, page->query))
        return false;
    struct bytes keys = stream_summary_keys(page->store, summary, level);
    store_forgive_damage(page->store);
    page->cost += keys.size;
    return keys_may_match(keys, page->query);
}

static void step_indexed(struct page *page, struct lane *lane)
{
    while (lane->level && lane->entered[lane->level] >= lane->next)
        lane->level--;
    sqlite3_stmt *row = stream_summary_at(page->store, lane->stream->id, lane->level, lane->next);
    struct piece summary;
    bool is_sound = row && piece_read(row, &summary) && summary.stream == lane->stream->id &&
                    summary.last_seq >= lane->next;
    store_forgive_damage(page->store);

    if (!is_sound || summary.after_seq >= lane->next) {
        uint64_t unindexed = is_sound ? summary.after_seq : lane->stream->sealed_seq;
        if (lane->level)
            lane->entered[lane->level] = unindexed;
        else
            step_unindexed(page, lane, SEEK_PIECE("blocks"), unindexed);
    } else if (!may_match(page, &summary, lane->level)) {
        lane->next = summary.last_seq + 1;
        lane->level += lane->level + 1 < SUMMARY_LEVELS;
    } else if (lane->level) {
        lane->entered[lane->level] = summary.last_seq;
    } else {
        enter_block(page, lane, &summary);
    }
}

/* A page */

/* Returns the lane that is furthest behind, and how far it may go before another has its turn. */
static struct lane *hindmost(struct lane *lanes, size_t count, uint64_t *turn_ends)
{
    struct lane *last = NULL;
    for (struct lane *lane = lanes; lane < lanes + count; lane++) {
        struct lane *ahead = lane;
        if (!last || lane->next < last->next) {
            ahead = last;
            last = lane;
        }
        if (ahead)
            *turn_ends = lesser(*turn_ends, ahead->next - 1);
    }
    return last;
}

static void merge(struct page *page, struct lane *lanes, size_t count)
{
    struct archive_query *query = page->query;
    uint64_t start = query->from_seq;
    while (!page->store->failure) {
        uint64_t turn_ends = query->to_seq;
        struct lane *lane = hindmost(lanes, count, &turn_ends);
        uint64_t next = lesser(lane ? lane->next : LANE_ENDED, query->to_seq + 1);
        if (next > query->from_seq)
            query->from_seq = next;
        if (!lane || query->from_seq > query->to_seq || page->is_stopped ||
            (page->cost >= PAGE_BUDGET && query->from_seq > start))
            return;
        if (lane->has_event) {
            visit_up_to(page, lane, turn_ends);
            continue;
        }
        page->cost += LOOK_UP_COST;
        if (lane->next > lane->stream->sealed_seq)
            step_unindexed(page, lane, SEEK_PIECE("tail"), 0);
        else
            step_indexed(page, lane);
    }
}

/* Expired events are reported ahead of the page, once, however far they reach among the events of
 * other streams. */
static void report_expired(struct page *page, const struct streams *streams)
{
    struct archive_query *query = page->query;
    uint64_t last_seq = 0, most = 0, total = streams_expired(streams);
    for (size_t i = 0; (query->from_seq || query->recorded_since) && i < streams->count; i++) {
        const struct expiry *expired = &streams->all[i].expired;
        if (expired->seq < query->from_seq || expired->recorded < query->recorded_since ||
            expired->mark <= query->reported.expired ||
            !may_overlap(query, bytes_of(streams->all[i].pattern)) ||
            !times_may_match(buffer_bytes(&expired->summary.times), query) ||
            !keys_may_match(buffer_bytes(&expired->summary.keys), query))
            continue;
        last_seq = expired->seq > last_seq ? expired->seq : last_seq;
        most += expired->events;
    }
    if (most)
        report_gap(page, query->from_seq, last_seq, lesser(most, total - query->reported.expired),
                   "expired from the archive");
    query->reported.expired = total;
}

static void read_page(struct page *page, const struct streams *streams)
{
    struct archive_reader *reader = page->reader;
    struct archive_query *query = page->query;
    while (reader->unpacked_count < streams->count) {
        reader->unpacked = memory_resize(reader->unpacked,
                                         (reader->unpacked_count + 1) * sizeof *reader->unpacked);
        reader->unpacked[reader->unpacked_count++] = (struct unpacked){0};
    }

    /* A gap covered only what was asked for then. */
    if (query->reported.cut_at && query->reported.cut_at < query->to_seq)
        memset(&query->reported, 0, sizeof query->reported);
    report_expired(page, streams);

    struct lane *lanes = memory_resize(NULL, (streams->count + 1) * sizeof *lanes);
    size_t count = 0;
    for (size_t i = 0; i < streams->count; i++) {
        const struct stream *stream = &streams->all[i];
        uint64_t kept = stream->expired.seq + 1;
        if (may_overlap(query, bytes_of(stream->pattern)))
            lanes[count++] = (struct lane){.stream = stream,
                                           .next = kept > query->from_seq ? kept : query->from_seq,
                                           .unpacked = &reader->unpacked[i]};
    }
    merge(page, lanes, count);
    free(lanes);
}

rn_status archive_read(struct archive_reader *reader, struct archive_query *query,
                       const struct archive_visitor *visitor, struct error *error)
{
    query->to_seq = lesser(query->to_seq, INT64_MAX);
    if (query->from_seq > query->to_seq)
        return RN_OK;
    struct page page = {reader, &reader->store, query, visitor, 0, false};
    struct streams streams = {0};
    store_begin_reading(page.store);
    streams_load(page.store, &streams);
    if (!page.store->failure)
        read_page(&page, &streams);
    streams_release(&streams);
    return store_end(page.store, error);
}

rn_status archive_reader_last_seq(struct archive_reader *reader, uint64_t *seq, struct error *error)
{
    store_begin_reading(&reader->store);
    *seq = last_stored_seq(&reader->store);
    return store_end(&reader->store, error);
}

rn_status archive_reader_open_file(const char *path, struct archive_reader **opened,
                                   struct error *error)
{
    struct archive_reader *reader = memory_zeroed(sizeof *reader);
    rn_status status = store_open_readable(&reader->store, path, error);
    if (status != RN_OK)
        archive_reader_close(&reader);
    *opened = reader;
    return status;
}

rn_status archive_reader_open(const char *folder, struct archive_reader **reader,
                              struct error *error)
{
    char *path = path_in(folder, ARCHIVE_FILE);
    rn_status status = archive_reader_open_file(path, reader, error);
    free(path);
    return status;
}

void archive_reader_close(struct archive_reader **closed)
{
    struct archive_reader *reader = *closed;
    *closed = NULL;
    if (!reader)
        return;
    store_close(&reader->store);
    codec_release(&reader->codec);
    for (size_t i = 0; i < reader->unpacked_count; i++)
        buffer_release(&reader->unpacked[i].plain);
    free(reader->unpacked);
    free(reader);
}
