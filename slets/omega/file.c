/* The `file` sink. */
#include "slets/omega/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    PATH
};

static const struct property properties[] = {
    [PATH] = {"path", path_type, "the file to append to", .required = true},
    {0},
};

/* As a crash can leave it, or an editor. */
static bool ends_mid_line(const char *path)
{
    char last = '\n';
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool has_last = lseek(descriptor, -1, SEEK_END) >= 0 && read(descriptor, &last, 1) == 1;
    close(descriptor);
    return has_last && last != '\n';
}

static rn_status open_sink(struct slet *slet, struct error *error)
{
    struct lines *lines = slet->state;
    const char *path = slet->settings[PATH].text;
    lines->descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0666);
    if (lines->descriptor < 0)
        return FAIL(error, RN_FAILED, "cannot write %s: %s", path,
                    errno == ENOENT  ? "its folder does not exist; make it first"
                    : errno == ENXIO ? "nobody is reading that pipe; start its reader first"
                                     : strerror(errno));
    rn_status status = lines_begin(slet, lines->descriptor, path, error);
    lines->torn = status == RN_OK && !lines->can_stall && ends_mid_line(path);
    return status;
}

static void close_sink(struct slet *slet)
{
    struct lines *lines = slet->state;
    lines_end(slet);
    if (lines->descriptor >= 0 && close(lines->descriptor) != 0)
        slet_fail(slet, "cannot finish writing %s: %s", lines->name, strerror(errno));
}

const struct slet_kind file_sink = {
    .descriptor = {"file", "Appends each payload to a file, as a line.", properties,
                   .inputs = NAMES("in")},
    .state_size = sizeof(struct lines),
    .open = open_sink,
    .receive = lines_receive,
    .work = lines_work,
    .surrender = lines_surrender,
    .close = close_sink,
};
