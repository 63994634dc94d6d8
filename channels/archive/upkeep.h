/* Looking after an archive from outside its node. All but repair may run while the node writes:
 * each sees the archive as it was at one moment. */
#pragma once

#include "channels/archive/archive.h"

struct archive_info {
    char id[ORIGIN_SIZE];
    unsigned version;
    uint64_t file_size;
    uint64_t retained, cursors, origins;
    struct archive_totals totals;

    /* One for each pattern that a rule has ever had. Empty if repair could not recover it. */
    struct archive_stream_info {
        char *pattern;
        struct archive_totals totals;
        uint64_t expired;
    } * streams;
    size_t stream_count;
};

/* Release `info` even after a failure. */
rn_status archive_describe(const char *folder, struct archive_info *info, struct error *error);
void archive_info_release(struct archive_info *info);

/* Either function may be NULL. */
struct archive_observer {
    void *context;
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void (*problem)(void *context, const char *message);
};

struct archive_findings {
    uint64_t events; /* Sound. */
    uint64_t lost;   /* At most this many are in gaps that damage left, now or earlier. */
    uint64_t problems;
};

/* Runs SQLite's own check, decodes every block and compares it with the indexes. Fails if there is
 * any problem. The gaps that a repair left are not problems. */
rn_status archive_verify(const char *folder, const struct archive_observer *observer,
                         struct archive_findings *findings, struct error *error);

/* Builds a new file from all that can be read, and puts it in place in one step. If there were
 * problems, the old file stays beside it as damaged-N.sqlite. Fails while a node has the folder. */
rn_status archive_repair(const char *folder, const struct archive_observer *observer,
                         struct archive_findings *findings, struct error *error);

/* Copies the archive into a folder that has none. The copy gets an id of its own, since a node that
 * ran on it would give other events the seqs that the original has used since. */
rn_status archive_backup(const char *folder, const char *destination,
                         const struct archive_observer *observer, struct error *error);
