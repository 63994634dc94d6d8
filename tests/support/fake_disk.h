/* A disk under SQLite that counts, fills up, and knows what a power cut would leave. It becomes the
 * process's default file layer, watches the files of one folder, and never really syncs any. */
#pragma once

#include "tests/support/dice.h"

struct fake_disk {
    uint64_t capacity; /* In bytes, or 0 for no limit. */
    uint64_t reads, writes, bytes_written, syncs;
    uint64_t failing_sync; /* The sync of this number fails. */

    /* Called before each write and sync. */
    void (*before_change)(void *context, bool is_sync);
    void *context;
};

/* Of the folder `name` in the test's scratch folder, which must have no files yet. */
struct fake_disk *fake_disk_install(const char *name);

uint64_t fake_disk_used(void);

/* Fills the folder `name` with what is synced. With dice, some of the other writes arrive too, and
 * some only in part. */
void fake_disk_cut_power(const char *name, struct dice *dice);
