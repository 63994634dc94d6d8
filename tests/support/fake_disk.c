#include "tests/support/fake_disk.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/scratch.h"

#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SECTOR_SIZE = 512
};

struct file {
    const char *name;
    uint64_t size;
    struct buffer synced;
    struct buffer changes; /* Each an offset and sized bytes; no bytes cut the file there. */
};

/* SQLite gives a file layer no context of its own. */
static struct {
    struct fake_disk disk;
    const char *folder;
    sqlite3_vfs vfs, *real_vfs;
    struct file files[4];
} state = {.files = {{"archive.sqlite"},
                     {"archive.sqlite-wal"},
                     {"archive.sqlite-journal"},
                     {"archive.sqlite-reserve"}}};

#define RESERVE (&state.files[3])

static struct file *file_at(const char *path)
{
    size_t size = strlen(state.folder);
    for (size_t i = 0; path && i < COUNT_OF(state.files); i++)
        if (strncmp(path, state.folder, size) == 0 && strcmp(path + size, state.files[i].name) == 0)
            return &state.files[i];
    return NULL;
}

/* Kept after the real layer's own part of the handle. */
struct extra {
    struct file *file;
    const sqlite3_io_methods *real;
    sqlite3_io_methods methods;
};

static struct extra *extra_of(sqlite3_file *handle)
{
    return (struct extra *)((char *)handle + state.real_vfs->szOsFile);
}

static void forget(struct file *file)
{
    if (file)
        file->size = file->synced.size = file->changes.size = 0;
}

static void apply(struct buffer *image, struct bytes changes, struct dice *dice)
{
    for (struct reader in = reader_of(changes); in.rest.size;) {
        size_t offset = read_varint(&in);
        struct bytes bytes = read_sized(&in);
        if (dice && dice_one_in(dice, 8))
            continue;
        if (dice && bytes.size > SECTOR_SIZE && dice_one_in(dice, 8))
            bytes.size = SECTOR_SIZE - offset % SECTOR_SIZE;
        size_t end = offset + bytes.size;
        size_t more = end > image->size ? end - image->size : 0;
        memset(buffer_reserve(image, more), 0, more);
        if (more || !bytes.size)
            image->size = end;
        if (bytes.size)
            memcpy(buffer_reserve(image, 0) - image->size + offset, bytes.data, bytes.size);
    }
}

static void note_change(struct file *file, uint64_t offset, struct bytes bytes)
{
    if (offset + bytes.size > file->size || !bytes.size)
        file->size = offset + bytes.size;
    if (file == RESERVE || !state.disk.before_change)
        return;
    state.disk.before_change(state.disk.context, false);
    buffer_append_varint(&file->changes, offset);
    buffer_append_sized(&file->changes, bytes);
}

uint64_t fake_disk_used(void)
{
    uint64_t used = 0;
    for (size_t i = 0; i < COUNT_OF(state.files); i++)
        used += state.files[i].size;
    return used;
}

static int fake_read(sqlite3_file *handle, void *data, int size, sqlite3_int64 offset)
{
    state.disk.reads += extra_of(handle)->file != NULL;
    return extra_of(handle)->real->xRead(handle, data, size, offset);
}

static int fake_write(sqlite3_file *handle, const void *data, int size, sqlite3_int64 offset)
{
    struct file *file = extra_of(handle)->file;
    uint64_t end = (uint64_t)(offset + size);
    if (file) {
        if (state.disk.capacity && end > file->size &&
            fake_disk_used() + end - file->size > state.disk.capacity)
            return SQLITE_FULL;
        state.disk.writes++;
        state.disk.bytes_written += (uint64_t)size;
        note_change(file, (uint64_t)offset, (struct bytes){data, (size_t)size});
    }
    return extra_of(handle)->real->xWrite(handle, data, size, offset);
}

static int fake_truncate(sqlite3_file *handle, sqlite3_int64 size)
{
    if (extra_of(handle)->file)
        note_change(extra_of(handle)->file, (uint64_t)size, (struct bytes){0});
    return extra_of(handle)->real->xTruncate(handle, size);
}

static int fake_sync(sqlite3_file *handle, int flags)
{
    (void)flags;
    struct file *file = extra_of(handle)->file;
    if (!file)
        return SQLITE_OK;
    if (state.disk.before_change)
        state.disk.before_change(state.disk.context, true);
    if (++state.disk.syncs == state.disk.failing_sync)
        return SQLITE_IOERR_FSYNC;
    apply(&file->synced, buffer_bytes(&file->changes), NULL);
    file->changes.size = 0;
    return SQLITE_OK;
}

static int fake_close(sqlite3_file *handle)
{
    if (extra_of(handle)->file == RESERVE)
        forget(RESERVE);
    return extra_of(handle)->real->xClose(handle);
}

static int fake_open(sqlite3_vfs *vfs, const char *path, sqlite3_file *handle, int flags, int *got)
{
    (void)vfs;
    int code = state.real_vfs->xOpen(state.real_vfs, path, handle, flags, got);
    if (code != SQLITE_OK)
        return code;
    struct extra *extra = extra_of(handle);
    *extra = (struct extra){file_at(path), handle->pMethods, *handle->pMethods};
    extra->methods.xRead = fake_read;
    extra->methods.xWrite = fake_write;
    extra->methods.xTruncate = fake_truncate;
    extra->methods.xSync = fake_sync;
    extra->methods.xClose = fake_close;
    handle->pMethods = &extra->methods;
    return SQLITE_OK;
}

static int fake_delete(sqlite3_vfs *vfs, const char *path, int sync_folder)
{
    (void)vfs, (void)sync_folder;
    forget(file_at(path));
    return state.real_vfs->xDelete(state.real_vfs, path, false);
}

struct fake_disk *fake_disk_install(const char *name)
{
    state.folder = scratch_printf("%s/", scratch_path(name));
    state.real_vfs = sqlite3_vfs_find(NULL);
    state.vfs = *state.real_vfs;
    state.vfs.zName = "fake";
    state.vfs.szOsFile += (int)sizeof(struct extra);
    state.vfs.xOpen = fake_open;
    state.vfs.xDelete = fake_delete;
    sqlite3_vfs_register(&state.vfs, true);
    return &state.disk;
}

void fake_disk_cut_power(const char *name, struct dice *dice)
{
    mkdir(scratch_path(name), 0700);
    for (const struct file *file = state.files; file < RESERVE; file++) {
        struct buffer image = {0};
        buffer_append(&image, buffer_bytes(&file->synced));
        if (dice)
            apply(&image, buffer_bytes(&file->changes), dice);
        const char *copy = scratch_printf("%s/%s", name, file->name);
        unlink(scratch_path(copy));
        if (image.size)
            scratch_write_bytes(copy, buffer_bytes(&image));
        buffer_release(&image);
    }
}
