#include "channels/buffer/vault.h"

#include "base/map.h"
#include "base/random.h"
#include "channels/archive/upkeep.h"
#include "channels/buffer/runs.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BATCHES_PER_SYNC = 16
};

struct mark {
    char archive[ORIGIN_SIZE], origin[ORIGIN_SIZE];
    uint64_t last;
};

struct vault {
    char *folder;
    struct window_form form;
    struct record_rule rule;
    bool is_fresh;
    struct archive *archive;
    struct archive_reader *reader;
    char origin[ORIGIN_SIZE];
    uint64_t counter, dropped;

    struct runs struck;
    bool is_ready, must_go_back;
    struct mark mark; /* To go back to. */

    struct buffer repaired; /* An array of holes that a repair is known to have left. */
    bool is_damaged;
};

struct vault *vault_new(const char *folder, struct window_form form, uint64_t max_size,
                        bool is_fresh)
{
    struct vault *vault = memory_zeroed(sizeof *vault);
    vault->folder = memory_string(folder, strlen(folder));
    vault->form = form;
    vault->rule = (struct record_rule){"#", .keep = form.age, .max_size = max_size};
    vault->is_fresh = is_fresh;
    random_fill(vault->origin, sizeof vault->origin);
    return vault;
}

void vault_destroy(struct vault **vault)
{
    if (!*vault)
        return;
    archive_reader_close(&(*vault)->reader);
    archive_close(&(*vault)->archive);
    buffer_release(&(*vault)->repaired);
    free((*vault)->struck.all);
    free((*vault)->folder);
    free(*vault);
    *vault = NULL;
}

/* Going back */

static void on_cursor(void *runs, const struct archive_cursor *cursor)
{
    char *name = memory_string(cursor->name.data, cursor->name.size);
    runs_add(runs, (struct run){strtoull(name, NULL, 10), cursor->seq});
    free(name);
}

struct search {
    const char *origin;
    struct run run;
    bool is_over;
};

/* What has another origin is from a later run of the node, which will not bring it again. */
static bool extend_run(void *context, const struct event *stored)
{
    struct search *search = context;
    search->is_over = memcmp(stored->origin, search->origin, ORIGIN_SIZE) != 0;
    if (!search->is_over)
        search->run.last = stored->seq;
    return !search->is_over;
}

static void ignore_gap(void *context, uint64_t count, const char *reason)
{
    (void)context, (void)count, (void)reason;
}

static rn_status go_back(struct vault *vault, struct error *error)
{
    struct search search = {vault->mark.origin, .run.first = vault->mark.last + 1};
    struct archive_query query = {.from_seq = search.run.first,
                                  .to_seq = vault_last(vault),
                                  .since = INT64_MIN,
                                  .until = INT64_MAX};
    rn_status status = RN_OK;
    while (status == RN_OK && query.from_seq <= query.to_seq && !search.is_over)
        status = archive_read(vault->reader, &query,
                              &(struct archive_visitor){&search, extend_run, ignore_gap}, error);
    if (status != RN_OK || !search.run.last)
        return status;

    char name[24];
    snprintf(name, sizeof name, "%" PRIu64, search.run.first);
    struct archive_cursor cursor = {bytes_of(name), bytes_of("#"), search.run.last};
    status = archive_save_cursors(vault->archive, &cursor, 1, error);
    if (status == RN_OK)
        runs_add(&vault->struck, search.run);
    return status;
}

/* Opening */

static bool is_as_marked(const struct vault *vault)
{
    return memcmp(archive_id(vault->archive), vault->mark.archive, ORIGIN_SIZE) == 0;
}

static void empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static rn_status open_once(struct vault *vault, struct error *error)
{
    rn_status status = RN_OK;
    if (!vault->archive) /* This also makes sure that no other process has the folder. */
        status = archive_open(vault->folder, &vault->rule, 1, &vault->archive, error);
    if (status == RN_OK && vault->is_fresh && vault_last(vault) && !is_as_marked(vault)) {
        archive_close(&vault->archive);
        empty_folder(vault->folder);
        status = archive_open(vault->folder, &vault->rule, 1, &vault->archive, error);
    }
    vault->is_fresh &= status != RN_OK;
    if (status == RN_OK && !vault->reader)
        status = archive_reader_open(vault->folder, &vault->reader, error);
    if (status == RN_OK && !vault->is_ready)
        status = archive_each_cursor(vault->archive, on_cursor, &vault->struck, error);
    vault->is_ready = status == RN_OK;
    if (status == RN_OK && vault->must_go_back)
        status = go_back(vault, error);
    vault->must_go_back &= status != RN_OK;
    return status;
}

void vault_save(struct vault *vault, struct buffer *saved)
{
    struct mark mark = vault->mark;
    struct error error; /* The next write meets it again. */
    if (!vault->is_ready)
        open_once(vault, &error);
    if (vault->is_ready && !vault->must_go_back) {
        memcpy(mark.archive, archive_id(vault->archive), ORIGIN_SIZE);
        memcpy(mark.origin, vault->origin, ORIGIN_SIZE);
        mark.last = vault_last(vault);
    }
    buffer_append(saved, (struct bytes){mark.archive, ORIGIN_SIZE});
    buffer_append(saved, (struct bytes){mark.origin, ORIGIN_SIZE});
    buffer_append_varint(saved, mark.last);
}

rn_status vault_restore(struct vault *vault, struct bytes saved, struct error *error)
{
    struct reader reader = reader_of(saved);
    struct bytes archive = read_fixed(&reader, ORIGIN_SIZE);
    struct bytes origin = read_fixed(&reader, ORIGIN_SIZE);
    uint64_t last = read_varint(&reader);
    if (reader.failed || !archive.data || !origin.data)
        return FAIL(error, RN_INVALID, "its place in %s is damaged", vault->folder);
    memcpy(vault->mark.archive, archive.data, ORIGIN_SIZE);
    memcpy(vault->mark.origin, origin.data, ORIGIN_SIZE);
    vault->mark.last = last;
    vault->must_go_back = true;
    if (open_once(vault, error) == RN_OK && vault_last(vault) < last)
        return FAIL(error, RN_FAILED, "%s no longer has those that were on disk", vault->folder);
    return RN_OK;
}

uint64_t vault_last(const struct vault *vault)
{
    return vault->archive ? archive_last_seq(vault->archive) : 0;
}

struct window_fill vault_fill(const struct vault *vault, uint64_t newer)
{
    struct archive_totals totals =
        vault->archive ? archive_totals(vault->archive) : (struct archive_totals){0};
    totals.events -= totals.events ? runs_count_from(&vault->struck, totals.first_seq) : 0;
    uint64_t room = vault->form.count ? vault->form.count - newer : UINT64_MAX;
    return (struct window_fill){.items = totals.events < room ? totals.events : room,
                                .size = totals.bytes,
                                .dropped = vault->dropped};
}

/* Writing */

/* Each topic is stored below one level more, so that `#` matches even an empty one, or $SYS. */
#define TOPIC_PREFIX "b/"

static struct batch *pack(struct vault *vault, const struct window *window, uint64_t *position)
{
    struct batch_writer writer = {0};
    struct buffer topic = {0};
    window_each (slot, window, *position) {
        struct event event = *slot->item->event;
        topic.size = 0;
        buffer_append(&topic, bytes_of(TOPIC_PREFIX));
        buffer_append(&topic, event.topic);
        event.topic = buffer_bytes(&topic);
        event.origin = vault->origin;
        event.counter = ++vault->counter;
        event.published = slot->item->arrived;
        event.seq = 0;
        event.flags &= ~(uint32_t)EVENT_RETAIN;
        batch_append(&writer, &event);
        *position = slot->position + 1;
        if (batch_writer_is_full(&writer))
            break;
    }
    struct batch *batch = batch_finish(&writer);
    batch_writer_release(&writer);
    buffer_release(&topic);
    return batch;
}

/* The archive makes room as it appends, and not only when it is maintained. */
static void count_displaced(struct vault *vault, uint64_t expected)
{
    if (vault->form.count && expected > vault->form.count)
        expected = vault->form.count;
    uint64_t kept = vault_fill(vault, 0).items;
    vault->dropped += expected > kept ? expected - kept : 0;
}

static rn_status take_group(struct vault *vault, struct window *window, int64_t now,
                            struct error *error)
{
    struct batch *batches[BATCHES_PER_SYNC];
    struct archive_entry entries[BATCHES_PER_SYNC];
    uint64_t position = 0, counter = vault->counter, held = vault_fill(vault, 0).items;
    size_t count = 0;
    for (; count < BATCHES_PER_SYNC && (batches[count] = pack(vault, window, &position)); count++)
        entries[count] = (struct archive_entry){
            batches[count], .seqs = memory_zeroed(batches[count]->count * sizeof(uint64_t))};

    rn_status status = archive_append(vault->archive, entries, count, now, error);
    if (status == RN_OK) {
        window_release_before(window, position);
        count_displaced(vault, held + vault->counter - counter);
    } else {
        vault->counter = counter;
    }
    for (size_t i = 0; i < count; i++) {
        batch_release(&batches[i]);
        free(entries[i].seqs);
    }
    return status;
}

rn_status vault_take(struct vault *vault, struct window *window, int64_t now, struct error *error)
{
    rn_status status = open_once(vault, error);
    while (status == RN_OK && window_fill(window).items)
        status = take_group(vault, window, now, error);
    return status;
}

rn_status vault_maintain(struct vault *vault, int64_t now, struct error *error)
{
    rn_status status = open_once(vault, error);
    struct window_fill before = vault_fill(vault, 0);
    for (bool more = true; more && status == RN_OK;)
        status = archive_maintain(vault->archive, now, &more, error);
    if (!vault->form.age || before.size > vault->rule.max_size)
        vault->dropped += before.items - vault_fill(vault, 0).items;
    return status;
}

/* Reading */

struct reading {
    const struct vault *vault;
    bool (*visit)(void *context, const struct event *item);
    void *context;
    int64_t too_old;
    bool has_enough;
    uint64_t damaged;
};

static bool on_event(void *context, const struct event *stored)
{
    struct reading *reading = context;
    struct event item = *stored;
    struct reader topic = reader_of(item.topic);
    read_fixed(&topic, strlen(TOPIC_PREFIX));
    item.topic = topic.rest;
    item.seq = 0;
    if (item.published > reading->too_old && !runs_hold(&reading->vault->struck, stored->seq))
        reading->has_enough = !reading->visit(reading->context, &item);
    return !reading->has_enough;
}

/* What expires under a reader is no longer in the buffer, and vault_maintain() has counted it. */
static void on_gap(void *context, uint64_t count, const char *reason)
{
    struct reading *reading = context;
    reading->damaged += strstr(reason, "damaged") ? count : 0;
}

/* A repair leaves a hole that a reader cannot tell from damage. Only a check of the whole file can,
 * so its answer is remembered. */
static bool is_repaired(struct vault *vault, uint64_t last_seq, uint64_t count)
{
    const uint64_t hole[] = {last_seq, count};
    for (size_t at = 0; at < vault->repaired.size; at += sizeof hole) {
        if (memcmp(vault->repaired.data + at, hole, sizeof hole) == 0)
            return true;
    }
    vault->is_damaged = vault->is_damaged ||
                        archive_verify(vault->folder, &(struct archive_observer){0},
                                       &(struct archive_findings){0}, &(struct error){0}) != RN_OK;
    if (!vault->is_damaged)
        buffer_append(&vault->repaired, MAP_KEY(hole));
    return !vault->is_damaged;
}

rn_status vault_read(struct vault *vault, uint64_t *position, int64_t now,
                     bool (*visit)(void *context, const struct event *item), void *context,
                     struct error *error)
{
    rn_status status = open_once(vault, error);
    uint64_t last = vault_last(vault), count = vault->form.count;
    uint64_t first = count ? runs_step_back(&vault->struck, last, count) : 1;
    struct archive_query query = {.from_seq = *position > first ? *position : first,
                                  .to_seq = last,
                                  .since = INT64_MIN,
                                  .until = INT64_MAX};
    struct reading reading = {vault, visit, context,
                              .too_old = vault->form.age ? now - vault->form.age : INT64_MIN};
    while (status == RN_OK && query.from_seq <= last && !reading.has_enough)
        status = archive_read(vault->reader, &query,
                              &(struct archive_visitor){&reading, on_event, on_gap}, error);
    *position = query.from_seq;
    if (status == RN_OK && reading.damaged &&
        !is_repaired(vault, query.reported.damaged_seq, reading.damaged))
        return FAIL(
            error, RN_FAILED,
            "some items in %s are damaged; stop the node, and run runnel archive repair on it",
            vault->folder);
    return status;
}

static bool note_arrival(void *arrival, const struct event *item)
{
    *(int64_t *)arrival = item->published;
    return true;
}

int64_t vault_last_arrival(struct vault *vault, int64_t now)
{
    struct error error; /* The next call meets it again. */
    int64_t arrival = INT64_MIN;
    if (open_once(vault, &error) == RN_OK)
        vault_read(vault, &(uint64_t){runs_step_back(&vault->struck, vault_last(vault), 1)}, now,
                   note_arrival, &arrival, &error);
    return arrival;
}
