#include "tests/support/scratch.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>

/* Criterion runs each test in a process of its own. */
static char folder[] = "/tmp/runnel-test-XXXXXX";
static bool folder_exists;
static struct buffer strings; /* Pointers, which keep the leak checker content. */

static const char *keep(char *string)
{
    buffer_append(&strings, (struct bytes){(const char *)&string, sizeof string});
    return string;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_printf(const char *format, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&string, format, arguments);
    va_end(arguments);
    cr_assert_geq(size, 0);
    return keep(string);
}

const char *scratch_path(const char *name)
{
    if (!folder_exists) {
        cr_assert_not_null(mkdtemp(folder));
        folder_exists = true;
        atexit(remove_folder);
    }
    return scratch_printf("%s/%s", folder, name);
}

const char *scratch_write_bytes(const char *name, struct bytes content)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    cr_assert_not_null(file, "cannot write %s", path);
    if (content.size)
        cr_assert_eq(fwrite(content.data, 1, content.size, file), content.size);
    cr_assert_eq(fclose(file), 0);
    return path;
}

const char *scratch_write(const char *name, const char *text)
{
    return scratch_write_bytes(name, bytes_of(text));
}

const char *scratch_read(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return "";
    struct buffer content = {0};
    for (size_t got; (got = fread(buffer_reserve(&content, 64 * KIB), 1, 64 * KIB, file));)
        content.size += got;
    fclose(file);
    buffer_string(&content);
    return keep(memory_resize(content.data, content.size + 1));
}
