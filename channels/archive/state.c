/* What a node keeps in its archive beside events: retained values, named cursors and peers. */
#include "base/log.h"
#include "channels/archive/writer.h"

void retained_save(struct store *store, const struct event *event)
{
    if (!event->payload.size && !event->seq) {
        store_run(store, "DELETE FROM retained WHERE topic = ?", WITH(SQL_TEXT(event->topic)));
        return;
    }
    struct batch_writer writer = {0};
    batch_append(&writer, event);
    struct bytes encoded = buffer_bytes(&writer.events);
    store_run(store,
              "INSERT INTO retained VALUES (?1, ?2, ?3, ?4)"
              " ON CONFLICT (topic) DO UPDATE SET seq = ?2, checksum = ?3, event = ?4",
              WITH(SQL_TEXT(event->topic), SQL_NUMBER(event->seq),
                   SQL_NUMBER(checksum_of(encoded, event->seq)), SQL_BLOB(encoded)));
    batch_writer_release(&writer);
}

bool retained_read(sqlite3_stmt *row, struct event *event)
{
    uint64_t seq = column_number(row, 0);
    struct bytes encoded = column_bytes(row, 2);
    struct batch_reader reader = batch_reader_of(encoded, (struct bytes){0});
    if (column_number(row, 1) != checksum_of(encoded, seq) || !batch_next(&reader))
        return false;
    *event = reader.event;
    event->seq = seq;
    return true;
}

bool retained_find(struct store *store, struct bytes topic, struct event *event)
{
    sqlite3_stmt *row = store_first(store, "SELECT " RETAINED " FROM retained WHERE topic = ?",
                                    WITH(SQL_TEXT(topic)));
    return row && retained_read(row, event);
}

rn_status archive_save_retained(struct archive *archive, const struct batch *batch,
                                struct error *error)
{
    writer_begin(archive);
    struct batch_reader reader = batch_reader_of(batch->events, (struct bytes){0});
    while (batch_next(&reader))
        retained_save(&archive->store, &reader.event);
    return writer_commit(archive, error);
}

rn_status archive_each_retained(struct archive *archive,
                                void (*visit)(void *context, const struct event *event),
                                void *context, struct error *error)
{
    struct store *store = &archive->store;
    store_begin_reading(store);

    /* Sorting the keys alone keeps the payloads out of memory. */
    store_each (key, store, "SELECT rowid FROM retained ORDER BY seq, rowid", NULL) {
        sqlite3_stmt *row = store_first(store, "SELECT " RETAINED " FROM retained WHERE rowid = ?",
                                        WITH(SQL_NUMBER(column_number(key, 0))));
        struct event event;
        bool is_sound = row && retained_read(row, &event);
        if (is_sound && event.payload.size)
            visit(context, &event);
        else if (!is_sound && (row || store_forgive_damage(store)))
            log_warning("%s: a retained value is damaged, and is left out", store->path);
    }
    return store_end(store, error);
}

void cursor_save(struct store *store, const struct archive_cursor *cursor)
{
    store_run(store,
              "INSERT INTO cursors VALUES (?1, ?2, ?3)"
              " ON CONFLICT (name) DO UPDATE SET pattern = ?2, seq = ?3",
              WITH(SQL_TEXT(cursor->name), SQL_TEXT(cursor->pattern), SQL_NUMBER(cursor->seq)));
}

rn_status archive_save_cursors(struct archive *archive, const struct archive_cursor *cursors,
                               size_t count, struct error *error)
{
    writer_begin(archive);
    for (size_t i = 0; i < count; i++)
        cursor_save(&archive->store, &cursors[i]);
    return writer_commit(archive, error);
}

rn_status archive_delete_cursor(struct archive *archive, struct bytes name, struct error *error)
{
    writer_begin(archive);
    store_run(&archive->store, "DELETE FROM cursors WHERE name = ?", WITH(SQL_TEXT(name)));
    return writer_commit(archive, error);
}

rn_status archive_each_cursor(struct archive *archive,
                              void (*visit)(void *context, const struct archive_cursor *cursor),
                              void *context, struct error *error)
{
    store_begin_reading(&archive->store);
    store_each (row, &archive->store, "SELECT name, pattern, seq FROM cursors ORDER BY name", NULL)
        visit(context, &(struct archive_cursor){column_bytes(row, 0), column_bytes(row, 1),
                                                column_number(row, 2)});
    return store_end(&archive->store, error);
}

rn_status archive_save_peers(struct archive *archive, const struct archive_peer *peers,
                             size_t count, struct error *error)
{
    writer_begin(archive);
    for (const struct archive_peer *peer = peers; peer < peers + count; peer++)
        store_run(&archive->store, "REPLACE INTO peers VALUES (?, ?, ?, ?, ?)",
                  WITH(SQL_TEXT(peer->name), SQL_BLOB(peer->id), SQL_TEXT(peer->rules),
                       SQL_NUMBER(peer->our_seq), SQL_NUMBER(peer->their_seq)));
    return writer_commit(archive, error);
}

rn_status archive_each_peer(struct archive *archive,
                            void (*visit)(void *context, const struct archive_peer *peer),
                            void *context, struct error *error)
{
    store_begin_reading(&archive->store);
    store_each (row, &archive->store, "SELECT * FROM peers ORDER BY name", NULL)
        visit(context, &(struct archive_peer){column_bytes(row, 0), column_bytes(row, 1),
                                              column_bytes(row, 2), column_number(row, 3),
                                              column_number(row, 4)});
    return store_end(&archive->store, error);
}
