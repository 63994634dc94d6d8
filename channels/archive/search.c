/* Finding out which events of a manifest are stored. The horizon answers for most. The others are
 * looked for together, newest block first, in the blocks whose summaries allow their times and
 * origins. What is damaged counts as missing, so that a copy can take its place. */
#include "channels/archive/writer.h"

struct search {
    struct archive *archive;
    const struct manifest *manifest;
    bool *stored;

    bool *wanted; /* By index too. */
    size_t left;
    uint64_t lowest, highest; /* Counters. */
    struct archive_query times;
    struct buffer origins; /* As keys. */
    struct buffer plain;
};

static bool consult_horizon(struct search *search, const struct stretch *stretch)
{
    size_t left = search->left;
    for (uint64_t offset = 0; offset <= stretch->last - stretch->first; offset++) {
        enum recollection recollection =
            horizon_recall(&search->archive->horizon, stretch->origin, stretch->first + offset,
                           stretch->published);
        search->stored[stretch->index + offset] = recollection == ONCE_STORED;
        search->wanted[stretch->index + offset] = recollection == PERHAPS_STORED;
        search->left += recollection == PERHAPS_STORED;
    }
    return search->left == left;
}

static void decide_what_to_look_for(struct search *search)
{
    struct summary origins = summary_start();
    search->lowest = UINT64_MAX;
    search->times = (struct archive_query){.since = INT64_MAX, .until = INT64_MIN};
    for (size_t i = 0; i < search->manifest->count; i++) {
        const struct stretch *stretch = &search->manifest->stretches[i];
        if (consult_horizon(search, stretch))
            continue;
        summary_add_origin(&origins, stretch->origin);
        if (stretch->first < search->lowest)
            search->lowest = stretch->first;
        if (stretch->last > search->highest)
            search->highest = stretch->last;

        /* The very last moment has none after it, but shares its place in a sketch. */
        int64_t earliest = stretch->earliest - (stretch->earliest == INT64_MAX);
        int64_t until = stretch->latest + (stretch->latest < INT64_MAX);
        if (earliest < search->times.since)
            search->times.since = earliest;
        if (until > search->times.until)
            search->times.until = until;
    }
    struct encoded_summary encoded = summary_finish(&origins, SUMMARY_OF_SUMMARIES);
    search->origins = encoded.keys;
    buffer_release(&encoded.times);
}

static void look_through(struct search *search, struct batch_reader reader)
{
    while (search->left && batch_next(&reader)) {
        if (reader.event.counter < search->lowest || reader.event.counter > search->highest)
            continue;
        size_t index = manifest_find(search->manifest, &reader.event);
        if (index != NOT_LISTED && search->wanted[index]) {
            search->wanted[index] = false;
            search->stored[index] = true;
            search->left--;
        }
    }
}

static void look_in_row(struct search *search, sqlite3_stmt *row)
{
    struct piece piece;
    if (row && piece_read(row, &piece) &&
        codec_unpack(&search->archive->codec, &piece, &search->plain))
        look_through(search, piece_events(&search->plain));
}

static bool may_hold_any(struct search *search, const struct piece *summary, unsigned level)
{
    return times_may_match(summary->data, &search->times) &&
           sketches_may_meet(stream_summary_keys(&search->archive->store, summary, level),
                             buffer_bytes(&search->origins));
}

/* Among the stream's blocks that end after one seq and no later than another. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than SUMMARY_LEVELS.
static void look_in_blocks(struct search *search, uint64_t stream, unsigned level, uint64_t after,
                           uint64_t until)
{
    struct store *store = &search->archive->store;
    for (uint64_t next = until; search->left && next > after;) {
        sqlite3_stmt *row = store_first(
            store,
            "SELECT " PIECE " FROM summaries WHERE stream = ? AND level = ? AND last_seq > ?"
            " AND last_seq <= ? ORDER BY last_seq DESC",
            WITH(SQL_NUMBER(stream), SQL_NUMBER(level), SQL_NUMBER(after), SQL_NUMBER(next)));
        struct piece summary = {0};
        bool is_ruled_out =
            row && piece_read(row, &summary) && !may_hold_any(search, &summary, level);
        store_forgive_damage(store);
        if (summary.last_seq <= after || summary.last_seq > next)
            break;
        next = summary.last_seq - 1;

        /* The level below has whatever this one does not rule out. */
        if (level && is_ruled_out) {
            look_in_blocks(search, stream, level - 1, summary.last_seq, until);
            next = until = summary.after_seq;
        } else if (!level && !is_ruled_out) {
            look_in_row(search,
                        store_first(store, "SELECT " PIECE " FROM blocks WHERE last_seq = ?",
                                    WITH(SQL_NUMBER(summary.last_seq))));
            store_forgive_damage(store);
        }
    }
    if (level)
        look_in_blocks(search, stream, level - 1, after, until);
}

static void look_everywhere(struct search *search)
{
    struct archive *archive = search->archive;
    for (size_t i = 0; i < archive->streams.count; i++)
        look_through(search, batch_reader_of(buffer_bytes(&archive->streams.all[i].fresh.events),
                                             (struct bytes){0}));
    store_each (row, &archive->store, "SELECT " PIECE " FROM tail ORDER BY last_seq DESC", NULL) {
        look_in_row(search, row);
        if (!search->left) {
            sqlite3_reset(row);
            return;
        }
    }
    for (size_t i = 0; i < archive->streams.count; i++) {
        const struct stream *stream = &archive->streams.all[i];
        look_in_blocks(search, stream->id, SUMMARY_LEVELS - 1, stream->expired.seq,
                       stream->sealed_seq);
    }
}

bool *writer_search(struct archive *archive, const struct manifest *manifest)
{
    struct search search = {.archive = archive,
                            .manifest = manifest,
                            .stored = memory_zeroed(manifest->events + 1),
                            .wanted = memory_zeroed(manifest->events + 1)};
    decide_what_to_look_for(&search);
    if (search.left)
        look_everywhere(&search);
    free(search.wanted);
    buffer_release(&search.origins);
    buffer_release(&search.plain);
    return search.stored;
}

rn_status archive_strike_stored(struct archive *archive, struct manifest *manifest,
                                struct error *error)
{
    writer_begin(archive);
    bool *stored = writer_search(archive, manifest);
    rn_status status = writer_commit(archive, error);
    if (status == RN_OK)
        manifest_strike(manifest, stored);
    free(stored);
    return status;
}
