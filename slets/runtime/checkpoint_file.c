#include "slets/runtime/checkpoint_file.h"

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"

#include <sqlite3.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    VERSION = 1,
    BUSY_MILLISECONDS = 1000,
    ROW_MAX_SIZE = 1000 * 1000 * 1000, /* SQLite's own limit. */
    ROW_OVERHEAD = 32,
};

struct checkpoint_file {
    struct buffer folder, path;
    sqlite3 *database; /* NULL until it is needed. */
};

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE checkpoints (mesh TEXT PRIMARY KEY, digest INTEGER, state BLOB);"
    "CREATE TABLE set_aside (mesh TEXT PRIMARY KEY, digest INTEGER, state BLOB);"
    "PRAGMA user_version = 1;"
    "COMMIT";

uint64_t checkpoint_digest(struct bytes checkpoint)
{
    return XXH3_64bits(checkpoint.data, checkpoint.size);
}

struct checkpoint_file *checkpoint_file_new(const char *folder)
{
    struct checkpoint_file *file = memory_zeroed(sizeof *file);
    buffer_append(&file->folder, bytes_of(folder));
    buffer_printf(&file->path, "%s/state.sqlite", folder);
    return file;
}

void checkpoint_file_destroy(struct checkpoint_file **file)
{
    if (*file) {
        sqlite3_close((*file)->database);
        buffer_release(&(*file)->folder);
        buffer_release(&(*file)->path);
        free(*file);
        *file = NULL;
    }
}

static rn_status explain(struct checkpoint_file *file, struct error *error)
{
    int code = sqlite3_errcode(file->database);
    return FAIL(error, RN_FAILED, "cannot use %s: %s%s", buffer_string(&file->path),
                sqlite3_errmsg(file->database),
                code == SQLITE_NOTADB || code == SQLITE_CORRUPT
                    ? "; move it away, and the meshes will start afresh"
                    : "");
}

static rn_status execute(struct checkpoint_file *file, const char *sql, struct error *error)
{
    return sqlite3_exec(file->database, sql, NULL, NULL, NULL) == SQLITE_OK ? RN_OK
                                                                            : explain(file, error);
}

static rn_status prepare_database(struct checkpoint_file *file, struct error *error)
{
    sqlite3_stmt *query = NULL;
    sqlite3_busy_timeout(file->database, BUSY_MILLISECONDS);
    sqlite3_prepare_v2(file->database, "PRAGMA user_version", -1, &query, NULL);
    rn_status status = query && sqlite3_step(query) == SQLITE_ROW ? RN_OK : explain(file, error);
    int version = status == RN_OK ? sqlite3_column_int(query, 0) : 0;
    sqlite3_finalize(query);
    if (version > VERSION)
        return FAIL(error, RN_FAILED,
                    "%s is of version %d, and this runnel reads up to %d; use a newer runnel",
                    buffer_string(&file->path), version, VERSION);
    if (status == RN_OK)
        status = execute(file,
                         "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                         "PRAGMA secure_delete = OFF",
                         error);
    return status == RN_OK && version == 0 ? execute(file, schema, error) : status;
}

static rn_status open_database(struct checkpoint_file *file, struct error *error)
{
    if (file->database)
        return RN_OK;
    if (folder_make(buffer_string(&file->folder), error) != RN_OK)
        return RN_FAILED;
    rn_status status = sqlite3_open(buffer_string(&file->path), &file->database) == SQLITE_OK
                           ? prepare_database(file, error)
                           : explain(file, error);
    if (status != RN_OK) {
        sqlite3_close(file->database);
        file->database = NULL;
    }
    return status;
}

/* The statement's parameters are the mesh and, if there is one, a checkpoint's digest and bytes. */
static rn_status change(struct checkpoint_file *file, const char *sql, const char *mesh,
                        const struct bytes *checkpoint, struct error *error)
{
    rn_status status = open_database(file, error);
    if (status != RN_OK)
        return status;
    sqlite3_stmt *statement;
    bool is_bound = sqlite3_prepare_v2(file->database, sql, -1, &statement, NULL) == SQLITE_OK &&
                    sqlite3_bind_text(statement, 1, mesh, -1, SQLITE_STATIC) == SQLITE_OK;
    if (is_bound && checkpoint) {
        sqlite3_bind_int64(statement, 2, (int64_t)checkpoint_digest(*checkpoint));
        is_bound = sqlite3_bind_blob64(statement, 3, checkpoint->data, checkpoint->size,
                                       SQLITE_STATIC) == SQLITE_OK;
    }
    status = is_bound && sqlite3_step(statement) == SQLITE_DONE ? RN_OK : explain(file, error);
    sqlite3_finalize(statement);
    return status;
}

rn_status checkpoint_file_write(struct checkpoint_file *file, const char *mesh,
                                struct bytes checkpoint, struct error *error)
{
    if (checkpoint.size + strlen(mesh) + ROW_OVERHEAD > ROW_MAX_SIZE)
        return FAIL(error, RN_FAILED,
                    "@%s has %zu bytes of state, and a checkpoint holds up to 1 GB; have its "
                    "slets and buffers keep less, or split the mesh",
                    mesh, checkpoint.size);
    return change(file, "REPLACE INTO checkpoints VALUES (?, ?, ?)", mesh, &checkpoint, error);
}

rn_status checkpoint_file_erase(struct checkpoint_file *file, const char *mesh, struct error *error)
{
    return change(file, "DELETE FROM checkpoints WHERE mesh = ?", mesh, NULL, error);
}

static rn_status use_row(struct checkpoint_file *file, sqlite3_stmt *row, checkpoint_user *use,
                         void *context, struct error *error)
{
    const char *mesh = (const char *)sqlite3_column_text(row, 0);
    struct bytes checkpoint = {.data = sqlite3_column_blob(row, 2)};
    checkpoint.size = (size_t)sqlite3_column_bytes(row, 2);
    bool is_sound = (uint64_t)sqlite3_column_int64(row, 1) == checkpoint_digest(checkpoint);
    if (is_sound && use(context, mesh, checkpoint))
        return RN_OK;
    log_warning("@%s: its checkpoint %s; there is a copy in the table set_aside of %s", mesh,
                is_sound ? "does not all fit the config" : "is damaged, so it starts afresh",
                buffer_string(&file->path));
    return change(file, "REPLACE INTO set_aside SELECT * FROM checkpoints WHERE mesh = ?", mesh,
                  NULL, error);
}

rn_status checkpoint_file_read(struct checkpoint_file *file, checkpoint_user *use, void *context,
                               struct error *error)
{
    if (access(buffer_string(&file->path), F_OK) != 0)
        return RN_OK;
    rn_status status = open_database(file, error);
    sqlite3_stmt *rows = NULL;
    if (status == RN_OK &&
        sqlite3_prepare_v2(file->database,
                           "SELECT mesh, digest, state FROM checkpoints WHERE mesh NOT NULL", -1,
                           &rows, NULL) != SQLITE_OK)
        status = explain(file, error);
    for (int code; status == RN_OK && (code = sqlite3_step(rows)) != SQLITE_DONE;)
        status =
            code == SQLITE_ROW ? use_row(file, rows, use, context, error) : explain(file, error);
    sqlite3_finalize(rows);
    return status;
}
