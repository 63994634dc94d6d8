#include "channels/archive/horizon.h"

struct origin {
    char id[ORIGIN_SIZE];
    uint64_t vague_until; /* Above this counter, exactly those in the runs were stored. */
    struct run {
        uint64_t first, last;
    } runs[HORIZON_RUNS + 1]; /* Rising, and not touching. */
    size_t run_count;
    int64_t published; /* The latest. */
    uint64_t seq;
    bool is_saved;
    struct list_node by_age;
};

static struct origin *newest(const struct horizon *horizon)
{
    return LIST_ITEM(horizon->by_age.last, struct origin, by_age);
}

static struct origin *find(struct horizon *horizon, const char *id)
{
    if (!horizon->current || memcmp(horizon->current->id, id, ORIGIN_SIZE) != 0)
        horizon->current = map_get(&horizon->origins, (struct bytes){id, ORIGIN_SIZE});
    return horizon->current;
}

static struct origin *make_newest(struct horizon *horizon, const char *id)
{
    struct origin *origin = find(horizon, id);
    if (!origin) {
        origin = memory_zeroed(sizeof *origin);
        memcpy(origin->id, id, ORIGIN_SIZE);
        origin->published = INT64_MIN;
        map_put(&horizon->origins, MAP_KEY(origin->id), origin);
    }
    if (origin != newest(horizon)) {
        list_remove(&horizon->by_age, &origin->by_age);
        list_append(&horizon->by_age, &origin->by_age);
    }
    return origin;
}

/* How many runs start at or before the counter. */
static size_t runs_up_to(const struct origin *origin, uint64_t counter)
{
    size_t count = origin->run_count;
    while (count && origin->runs[count - 1].first > counter)
        count--;
    return count;
}

static bool may_be_forgotten(const struct horizon *horizon, int64_t published)
{
    return horizon->has_forgotten && published <= horizon->forgotten_until;
}

enum recollection horizon_recall(struct horizon *horizon, const char *id, uint64_t counter,
                                 int64_t published)
{
    const struct origin *origin = find(horizon, id);
    size_t before = origin ? runs_up_to(origin, counter) : 0;
    if (before && counter <= origin->runs[before - 1].last)
        return ONCE_STORED;
    if ((origin && counter <= origin->vague_until) || may_be_forgotten(horizon, published))
        return PERHAPS_STORED;
    return NEVER_STORED;
}

static void remove_run(struct origin *origin, size_t at)
{
    origin->run_count--;
    memmove(&origin->runs[at], &origin->runs[at + 1],
            (origin->run_count - at) * sizeof *origin->runs);
}

static void add_counter(struct origin *origin, uint64_t counter)
{
    struct run *runs = origin->runs;
    size_t at = runs_up_to(origin, counter);
    if (counter <= (at ? runs[at - 1].last : origin->vague_until))
        return;
    if (at && runs[at - 1].last + 1 == counter) {
        runs[--at].last = counter;
    } else {
        memmove(&runs[at + 1], &runs[at], (origin->run_count++ - at) * sizeof *runs);
        runs[at] = (struct run){counter, counter};
    }
    if (at + 1 < origin->run_count && runs[at + 1].first - 1 == counter) {
        runs[at].last = runs[at + 1].last;
        remove_run(origin, at + 1);
    }
    if (origin->run_count > HORIZON_RUNS) {
        origin->vague_until = runs[0].last;
        remove_run(origin, 0);
    }
}

static void note_latest(struct origin *origin, const struct event *event)
{
    if (event->published > origin->published)
        origin->published = event->published;
    origin->seq = event->seq;
    origin->is_saved = false;
}

void horizon_note(struct horizon *horizon, const struct event *event)
{
    struct origin *origin = make_newest(horizon, event->origin);
    add_counter(origin, event->counter);
    note_latest(origin, event);
}

bool horizon_continue(struct horizon *horizon, const struct event *event)
{
    struct origin *origin = newest(horizon);
    if (!origin || !origin->run_count || memcmp(origin->id, event->origin, ORIGIN_SIZE) != 0)
        return false;
    struct run *run = &origin->runs[origin->run_count - 1];
    if (!event->counter || event->counter - 1 != run->last ||
        may_be_forgotten(horizon, event->published))
        return false;
    run->last++;
    note_latest(origin, event);
    return true;
}

void horizon_doubt_all(struct horizon *horizon)
{
    list_each (origin, &horizon->by_age, struct origin, by_age) {
        if (origin->run_count)
            origin->vague_until = origin->runs[origin->run_count - 1].last;
        origin->run_count = 0;
        origin->is_saved = false;
    }
}

static void load_origin(struct origin *origin, sqlite3_stmt *row)
{
    struct reader counters = reader_of(column_bytes(row, 1));
    uint64_t last = origin->vague_until = read_varint(&counters);
    for (origin->run_count = 0; counters.rest.size && origin->run_count < HORIZON_RUNS;) {
        struct run *run = &origin->runs[origin->run_count++];
        run->first = last + read_varint(&counters);
        run->last = last = run->first + read_varint(&counters);
    }
    origin->published = (int64_t)column_number(row, 2);
    origin->seq = column_number(row, 3);
    origin->is_saved = true;
}

void horizon_load(struct horizon *horizon, struct store *store)
{
    store_each (row, store, "SELECT * FROM origins ORDER BY seq", NULL) {
        struct bytes id = column_bytes(row, 0);
        if (id.size == ORIGIN_SIZE)
            load_origin(make_newest(horizon, id.data), row);
    }
    store_each (row, store, "SELECT forgotten FROM archive WHERE forgotten NOT NULL", NULL) {
        horizon->has_forgotten = true;
        horizon->forgotten_until = (int64_t)column_number(row, 0);
    }
}

static void save_origin(struct origin *origin, struct store *store)
{
    char counters[(1 + 2 * HORIZON_RUNS) * VARINT_MAX_SIZE];
    uint64_t last = origin->vague_until;
    char *end = put_varint(counters, last);
    for (size_t i = 0; i < origin->run_count; last = origin->runs[i++].last) {
        end = put_varint(end, origin->runs[i].first - last);
        end = put_varint(end, origin->runs[i].last - origin->runs[i].first);
    }
    struct bytes encoded = {counters, (size_t)(end - counters)};
    store_run(store, "REPLACE INTO origins VALUES (?, ?, ?, ?)",
              WITH(SQL_BLOB(MAP_KEY(origin->id)), SQL_BLOB(encoded), SQL_NUMBER(origin->published),
                   SQL_NUMBER(origin->seq)));
    origin->is_saved = true;
}

static void forget_oldest(struct horizon *horizon, struct store *store)
{
    struct origin *oldest = LIST_POP(&horizon->by_age, struct origin, by_age);
    if (!horizon->has_forgotten || oldest->published > horizon->forgotten_until)
        horizon->forgotten_until = oldest->published;
    horizon->has_forgotten = true;
    horizon->current = NULL;
    store_run(store, "DELETE FROM origins WHERE origin = ?", WITH(SQL_BLOB(MAP_KEY(oldest->id))));
    map_remove(&horizon->origins, MAP_KEY(oldest->id));
    free(oldest);
}

void horizon_save(struct horizon *horizon, struct store *store)
{
    while (horizon->by_age.count > HORIZON_ORIGINS)
        forget_oldest(horizon, store);
    if (horizon->has_forgotten)
        store_run(store, "UPDATE archive SET forgotten = ?",
                  WITH(SQL_NUMBER(horizon->forgotten_until)));
    for (struct origin *origin = newest(horizon); origin && !origin->is_saved;
         origin = LIST_ITEM(origin->by_age.previous, struct origin, by_age))
        save_origin(origin, store);
}

void horizon_release(struct horizon *horizon)
{
    list_each (origin, &horizon->by_age, struct origin, by_age)
        free(origin);
    map_release(&horizon->origins);
    *horizon = (struct horizon){0};
}
