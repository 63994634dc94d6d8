#include "channels/archive/upkeep.h"
#include "channels/archive/writer.h"

static void describe_streams(struct store *store, struct archive_info *info)
{
    struct streams streams = {0};
    streams_load(store, &streams);
    store_each (row, store, "SELECT " PIECE " FROM tail ORDER BY last_seq", NULL) {
        struct piece piece;
        piece_read(row, &piece);
        struct stream *stream = streams_find(&streams, piece.stream);
        if (stream)
            stream_note_tail(stream, &piece);
    }
    info->totals = streams_totals(&streams);
    info->stream_count = streams.count;
    info->streams = memory_zeroed((streams.count + 1) * sizeof *info->streams);
    for (size_t i = 0; i < streams.count; i++) {
        struct stream *stream = &streams.all[i];
        info->streams[i] = (struct archive_stream_info){
            .pattern = memory_string(stream->pattern, strlen(stream->pattern)),
            .totals = streams_totals(&(struct streams){stream, 1}),
            .expired = stream->expired.events,
        };
    }
    streams_release(&streams);
}

static uint64_t count_retained(struct store *store)
{
    uint64_t count = 0;
    struct event event;
    store_each (row, store, "SELECT " RETAINED " FROM retained", NULL)
        count += retained_read(row, &event) && event.payload.size;
    return count;
}

rn_status archive_describe(const char *folder, struct archive_info *info, struct error *error)
{
    *info = (struct archive_info){0};
    struct store store;
    rn_status status = store_open_folder(&store, folder, error);
    if (status == RN_OK) {
        uint64_t last_seq = 0;
        store_begin_reading(&store);
        store_read_identity(&store, info->id, &last_seq);
        describe_streams(&store, info);
        if (last_seq > info->totals.last_seq)
            info->totals.last_seq = last_seq;
        info->version = (unsigned)store_number(&store, "PRAGMA user_version", NULL);
        info->file_size = store_number(&store, "PRAGMA page_count", NULL) * STORE_PAGE_SIZE;
        info->retained = count_retained(&store);
        info->cursors = store_number(&store, "SELECT count(*) FROM cursors", NULL);
        info->origins = store_number(&store, "SELECT count(*) FROM origins", NULL);
        status = store_end(&store, error);
    }
    store_close(&store);
    return status;
}

void archive_info_release(struct archive_info *info)
{
    for (size_t i = 0; i < info->stream_count; i++)
        free(info->streams[i].pattern);
    free(info->streams);
    *info = (struct archive_info){0};
}
