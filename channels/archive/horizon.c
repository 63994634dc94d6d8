#include "channels/archive/horizon.h"

struct origin {
    char id[ORIGIN_SIZE];
    uint64_t counter, seq;
    bool is_saved;
    struct list_node by_age;
};

static struct origin *newest(const struct horizon *horizon)
{
    return LIST_ITEM(horizon->by_age.last, struct origin, by_age);
}

bool horizon_admit(struct horizon *horizon, const struct event *event, uint64_t seq)
{
    struct origin *origin = newest(horizon);
    if (!origin || memcmp(origin->id, event->origin, ORIGIN_SIZE) != 0)
        origin = map_get(&horizon->origins, (struct bytes){event->origin, ORIGIN_SIZE});
    if (origin && event->counter <= origin->counter)
        return false;

    if (!origin) {
        origin = memory_zeroed(sizeof *origin);
        memcpy(origin->id, event->origin, ORIGIN_SIZE);
        map_put(&horizon->origins, MAP_KEY(origin->id), origin);
    }
    if (origin != newest(horizon)) {
        list_remove(&horizon->by_age, &origin->by_age);
        list_append(&horizon->by_age, &origin->by_age);
    }
    origin->counter = event->counter;
    origin->seq = seq;
    origin->is_saved = false;
    return true;
}

void horizon_load(struct horizon *horizon, struct store *store)
{
    store_each (row, store, "SELECT origin, counter, seq FROM origins ORDER BY seq", NULL) {
        struct bytes id = column_bytes(row, 0);
        struct event last = {.origin = id.data, .counter = column_number(row, 1)};
        if (id.size == ORIGIN_SIZE && horizon_admit(horizon, &last, column_number(row, 2)))
            newest(horizon)->is_saved = true;
    }
}

void horizon_save(struct horizon *horizon, struct store *store)
{
    while (horizon->by_age.count > HORIZON_ORIGINS) {
        struct origin *oldest = LIST_POP(&horizon->by_age, struct origin, by_age);
        store_run(store, "DELETE FROM origins WHERE origin = ?",
                  WITH(SQL_BLOB(MAP_KEY(oldest->id))));
        map_remove(&horizon->origins, MAP_KEY(oldest->id));
        free(oldest);
    }
    for (struct origin *origin = newest(horizon); origin && !origin->is_saved;
         origin = LIST_ITEM(origin->by_age.previous, struct origin, by_age)) {
        store_run(store, "REPLACE INTO origins VALUES (?, ?, ?)",
                  WITH(SQL_BLOB(MAP_KEY(origin->id)), SQL_NUMBER(origin->counter),
                       SQL_NUMBER(origin->seq)));
        origin->is_saved = true;
    }
}

void horizon_release(struct horizon *horizon)
{
    list_each (origin, &horizon->by_age, struct origin, by_age)
        free(origin);
    map_release(&horizon->origins);
    *horizon = (struct horizon){0};
}
