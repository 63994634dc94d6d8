/* A buffer is a window in memory, and for some forms a vault on disk that the window drains into.
 */
#include "slets/runtime/buffering.h"

#include "base/clock.h"
#include "base/log.h"
#include "channels/batch.h"
#include "channels/buffer/vault.h"
#include "slets/runtime/ports.h"
#include "slets/runtime/rehearsal.h"

#include <inttypes.h>

#define MAINTAIN_EVERY SECOND
#define COMPLAIN_EVERY (10 * SECOND)

enum {
    UPKEEP_MILLISECONDS = 100,
    GROUP_SIZE = 4 * MIB, /* A buffer that keeps all writes this much without waiting for upkeep. */
};

struct buffering {
    struct meshes *meshes;
    struct buffer_plan plan; /* It lies in `edition`. */
    struct edition *edition;
    struct window *window;
    struct vault *vault;
    bool blocks, disk_has_failed;
    int64_t next_maintenance, next_complaint;
    int64_t stored_until; /* What arrived by then was in the vault before it took over. */
    uint64_t other_drops; /* Than those that the present window and vault have counted. */
    tally items, size, keys, disk, dropped;
};

static int64_t now_of(const struct meshes *meshes)
{
    if (meshes->setup.rehearsal)
        return meshes->setup.rehearsal->now;
    return clock_steady() + atomic_load_explicit(&meshes->epoch, memory_order_relaxed);
}

bool channel_has_buffer(const struct channel *channel)
{
    return channel->buffering != NULL;
}

bool buffering_blocks(const struct channel *channel)
{
    return channel->buffering && channel->buffering->blocks;
}

struct bytes buffering_key(struct meshes *meshes, const struct expression *per,
                           const struct event *item)
{
    meshes->key.size = 0;
    if (per) {
        subject_set(meshes->key_subject, item);
        expression_key(per, meshes->key_subject, &meshes->key);
    }
    return buffer_bytes(&meshes->key);
}

/* Keeping it in order */

static bool may_complain(struct buffering *buffering)
{
    int64_t now = clock_steady();
    if (now < buffering->next_complaint)
        return false;
    buffering->next_complaint = now + COMPLAIN_EVERY;
    return true;
}

static void note_disk(struct channel *channel, rn_status status, const struct error *error)
{
    struct buffering *buffering = channel->buffering;
    bool has_failed = status != RN_OK;
    buffering->meshes->outcome.errors += has_failed && !buffering->disk_has_failed;
    if (has_failed && (may_complain(buffering) || !buffering->disk_has_failed))
        log_error("@%s/%s: the buffer cannot use the disk: %s", channel->mesh->name, channel->name,
                  error->message);
    buffering->disk_has_failed = has_failed;
}

static void write_out(struct channel *channel)
{
    struct buffering *buffering = channel->buffering;
    struct error error;
    note_disk(channel,
              vault_take(buffering->vault, buffering->window, now_of(buffering->meshes), &error),
              &error);
}

/* With a disk that fails, memory is all there is. */
static void make_room(struct channel *channel)
{
    struct buffering *buffering = channel->buffering;
    bool is_due = window_is_over(buffering->window) ||
                  (!buffering->plan.spills && window_fill(buffering->window).size >= GROUP_SIZE);
    if (is_due && !buffering->disk_has_failed)
        write_out(channel);
    for (; window_is_over(buffering->window); buffering->other_drops++)
        window_release_before(buffering->window, window_from(buffering->window, 0)->position + 1);
}

static void review(struct channel *channel)
{
    struct buffering *buffering = channel->buffering;
    if (buffering->vault)
        make_room(channel);
    struct window_fill fill = window_fill(buffering->window), disk = {0};
    if (buffering->vault)
        disk = vault_fill(buffering->vault, fill.items);

    uint64_t dropped = buffering->other_drops + fill.dropped + disk.dropped;
    if (dropped > tally_read(&buffering->dropped) && may_complain(buffering))
        log_warning("@%s/%s: the buffer is full, and has dropped %" PRIu64
                    " items so far; raise buffer-size, buffer-keys or buffer-disk",
                    channel->mesh->name, channel->name, dropped);
    tally_set(&buffering->items, fill.items + disk.items);
    tally_set(&buffering->size, fill.size);
    tally_set(&buffering->keys, buffering->plan.per ? fill.keys : 0);
    tally_set(&buffering->disk, disk.size);
    tally_set(&buffering->dropped, dropped);

    bool blocks = buffering->plan.blocks && window_is_over(buffering->window);
    if (blocks != buffering->blocks) {
        buffering->blocks = blocks;
        graph_review_blockers(buffering->meshes);
    }
}

static void keep_up(struct channel *channel)
{
    struct buffering *buffering = channel->buffering;
    int64_t now = now_of(buffering->meshes);
    window_expire(buffering->window, now);
    if (buffering->vault && (!buffering->plan.spills || buffering->disk_has_failed))
        write_out(channel);
    if (buffering->vault && clock_steady() >= buffering->next_maintenance) {
        struct error error;
        buffering->next_maintenance = clock_steady() + MAINTAIN_EVERY;
        if (vault_maintain(buffering->vault, now, &error) != RN_OK)
            note_disk(channel, RN_FAILED, &error);
    }
    review(channel);
}

void buffering_write_out(struct meshes *meshes)
{
    bool is_needed = false;
    list_each (mesh, &meshes->all, struct mesh, of_node) {
        list_each (channel, &mesh->channels, struct channel, of_mesh) {
            const struct buffering *buffering = channel->buffering;
            if (buffering && (buffering->vault || buffering->plan.form.age)) {
                keep_up(channel);
                is_needed = true;
            }
        }
    }
    if (!is_needed)
        uv_timer_stop(&meshes->upkeep);
}

static void on_upkeep(uv_timer_t *upkeep)
{
    buffering_write_out(upkeep->loop->data);
}

/* Putting and reading */

static void add(struct buffering *buffering, struct kept *item)
{
    window_add(buffering->window, item,
               buffering_key(buffering->meshes, buffering->plan.per, item->event));
}

void buffering_put(struct meshes *meshes, struct channel *channel, const struct items *items,
                   unsigned laps)
{
    int64_t now = now_of(meshes);
    for (size_t i = 0; i < items->count; i++) {
        struct kept *item = kept_new(&items->events[i], ++meshes->last_position, now);
        if (channel->buffering)
            add(channel->buffering, item);
        list_each (reader, &channel->readers, struct joint, of_channel) {
            if (port_has_window(reader))
                port_add(reader, item);
        }
        kept_release(&item);
    }
    if (channel->buffering)
        review(channel);
    list_each (reader, &channel->readers, struct joint, of_channel) {
        if (port_has_window(reader))
            port_announce(reader, items->count, laps);
    }
}

const struct window *buffering_window(const struct channel *channel)
{
    return channel->buffering ? channel->buffering->window : NULL;
}

bool channel_read(struct channel *channel, uint64_t *position,
                  bool (*visit)(void *context, const struct event *item), void *context)
{
    struct buffering *buffering = channel->buffering;
    if (!buffering)
        return false;
    int64_t now = now_of(buffering->meshes);
    window_expire(buffering->window, now);
    if (buffering->vault) {
        struct error error;
        write_out(channel);
        uint64_t start = *position;
        if (vault_read(buffering->vault, position, now, visit, context, &error) != RN_OK)
            note_disk(channel, RN_FAILED, &error);
        return *position > start && *position > 1 && *position <= vault_last(buffering->vault);
    }
    window_each (slot, buffering->window, *position) {
        *position = slot->position + 1;
        if (!visit(context, slot->item->event))
            break;
    }
    return window_from(buffering->window, *position) != NULL;
}

void buffering_describe(const struct channel *channel, json_t *status)
{
    const struct buffering *buffering = channel->buffering;
    if (buffering)
        json_object_set_new(status, "buffer",
                            json_pack("{sI sI sI sI sI}", "items",
                                      (json_int_t)tally_read(&buffering->items), "bytes",
                                      (json_int_t)tally_read(&buffering->size), "keys",
                                      (json_int_t)tally_read(&buffering->keys), "disk_bytes",
                                      (json_int_t)tally_read(&buffering->disk), "dropped",
                                      (json_int_t)tally_read(&buffering->dropped)));
}

/* Saving: a count, and for each item its arrival, its mark and a batch of one. */

void buffering_save_window(const struct window *window, struct buffer *state)
{
    buffer_append_varint(state, window_fill(window).items);
    window_each (slot, window, 0) {
        struct batch_writer writer = {0};
        batch_append(&writer, slot->item->event);
        buffer_append_varint(state, (uint64_t)slot->item->arrived);
        buffer_append_varint(state, slot->is_marked);
        buffer_append_sized(state, buffer_bytes(&writer.events));
        batch_writer_release(&writer);
    }
}

bool buffering_load_window(struct meshes *meshes, struct window *window,
                           const struct expression *per, struct reader *state)
{
    window_release_before(window, UINT64_MAX);
    for (uint64_t left = read_varint(state); left > 0; left--) {
        int64_t arrived = (int64_t)read_varint(state);
        bool is_marked = read_varint(state);
        struct batch_reader batch = batch_reader_of(read_sized(state), (struct bytes){0});
        if (!batch_next(&batch))
            return false;
        struct kept *item = kept_new(&batch.event, ++meshes->last_position, arrived);
        struct window_slot *slot =
            window_add(window, item, buffering_key(meshes, per, item->event));
        if (slot)
            slot->is_marked = is_marked;
        kept_release(&item);
    }
    return !state->failed;
}

void channel_save(struct channel *channel, struct buffer *state)
{
    struct buffering *buffering = channel->buffering;
    if (buffering && buffer_keeps_all(&buffering->plan))
        write_out(channel);
    if (buffering)
        buffering_save_window(buffering->window, state);
}

rn_status channel_restore(struct channel *channel, struct bytes state, struct error *error)
{
    struct buffering *buffering = channel->buffering;
    struct reader reader = reader_of(state);
    if (!buffering || !state.size)
        return RN_OK;
    bool is_whole =
        buffering_load_window(buffering->meshes, buffering->window, buffering->plan.per, &reader);
    keep_up(channel);
    if (!is_whole)
        return FAIL(error, RN_FAILED, "the saved buffer of channel \"%s\" is damaged",
                    channel->name);
    return RN_OK;
}

/* Changing */

static void destroy(struct buffering *buffering)
{
    window_destroy(&buffering->window);
    vault_destroy(&buffering->vault);
    edition_release(&buffering->edition);
    free(buffering);
}

void buffering_close(struct channel *channel)
{
    struct buffering *buffering = channel->buffering;
    if (!buffering)
        return;
    if (buffering->vault && !buffering->plan.spills && window_fill(buffering->window).items)
        write_out(channel);
    destroy(buffering);
    channel->buffering = NULL;
}

static struct vault *vault_for(const struct channel *channel, const char *data, bool goes_on)
{
    const struct buffer_plan *plan = &channel->plan->buffer;
    struct buffer folder = {0};
    buffer_printf(&folder, "%s/%s/%s@%s", data, plan->spills ? "spilled" : "buffers",
                  channel->mesh->name, channel->name);
    struct vault *vault =
        vault_new(buffer_string(&folder), plan->form, plan->max_disk, plan->spills && !goes_on);
    buffer_release(&folder);
    return vault;
}

static bool add_stored(void *context, const struct event *stored)
{
    struct channel *channel = context;
    struct buffering *buffering = channel->buffering;
    if (stored->published <= buffering->stored_until)
        return true;
    struct kept *item = kept_new(stored, ++buffering->meshes->last_position, stored->published);
    add(buffering, item);
    kept_release(&item);
    if (buffering->vault)
        make_room(channel);
    return true;
}

/* The new buffer is given all that the old one holds, unless it has the same folder. */
static void take_over(struct channel *channel, struct buffering *old)
{
    struct buffering *fresh = channel->buffering;
    struct error error;
    uint64_t position = 0;
    int64_t now = now_of(fresh->meshes);
    fresh->other_drops = tally_read(&old->dropped);
    tally_set(&fresh->dropped, fresh->other_drops);
    window_expire(old->window, now);
    bool has_same_folder = old->vault && fresh->vault && fresh->plan.spills == old->plan.spills;
    fresh->stored_until =
        fresh->vault && !has_same_folder ? vault_last_arrival(fresh->vault, now) : INT64_MIN;
    if (old->vault && !has_same_folder) {
        if (vault_take(old->vault, old->window, now, &error) != RN_OK ||
            vault_read(old->vault, &position, now, add_stored, channel, &error) != RN_OK)
            note_disk(channel, RN_FAILED, &error);
    }
    window_each (slot, old->window, 0) {
        if (slot->item->arrived <= fresh->stored_until)
            continue;
        struct kept *item = old->vault ? kept_new(slot->item->event, ++fresh->meshes->last_position,
                                                  slot->item->arrived)
                                       : kept_share(slot->item);
        add(fresh, item);
        kept_release(&item);
    }
}

static void adapt(struct meshes *meshes, struct channel *channel)
{
    const struct buffer_plan *plan = channel->plan ? &channel->plan->buffer : NULL;
    struct buffering *old = channel->buffering;
    if (!plan || !plan->exists) {
        buffering_close(channel);
        return;
    }
    if (old && old->plan.fingerprint == plan->fingerprint)
        return;

    struct buffering *fresh = channel->buffering = memory_zeroed(sizeof *fresh);
    fresh->meshes = meshes;
    fresh->plan = *plan;
    fresh->edition = edition_share(meshes->edition);
    if (meshes->setup.data && (plan->spills || buffer_keeps_all(plan)))
        fresh->vault = vault_for(channel, meshes->setup.data, old && old->plan.spills);
    else if (!plan->blocks && plan->form.overflow == OVERFLOW_ALLOW)
        fresh->plan.form.overflow = OVERFLOW_DROP_OLDEST;
    fresh->window = window_new(fresh->plan.form);
    if (old) {
        take_over(channel, old);
        destroy(old);
    }
    keep_up(channel);
}

void buffering_adapt(struct meshes *meshes)
{
    pthread_mutex_lock(&meshes->shape);
    list_each (mesh, &meshes->all, struct mesh, of_node) {
        list_each (channel, &mesh->channels, struct channel, of_mesh)
            adapt(meshes, channel);
    }
    pthread_mutex_unlock(&meshes->shape);
    list_each (runner, &meshes->runners, struct runner, of_node)
        ports_adapt(runner);
    graph_review_blockers(meshes);
    uv_timer_start(&meshes->upkeep, on_upkeep, UPKEEP_MILLISECONDS, UPKEEP_MILLISECONDS);
}
