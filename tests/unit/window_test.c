#include "channels/buffer/window.h"
#include "tests/support/dice.h"

#include <criterion/criterion.h>

enum {
    STEPS = 400,
    KEYS = 6
};

static const char *const keys[KEYS] = {"", "a", "b", "c", "d", "e"};

static struct window_slot *add(struct window *window, uint64_t position, int64_t now,
                               const char *key, size_t size)
{
    static const char filling[2000];
    struct kept *item = kept_new(&(struct event){.payload = {filling, size}}, position, now);
    struct window_slot *slot = window_add(window, item, bytes_of(key));
    kept_release(&item);
    return slot;
}

/* Every item ever added, by position. */
struct model {
    struct window_form form;
    struct {
        bool is_held;
        size_t key;
        int64_t arrived;
    } items[STEPS + 1];
    uint64_t dropped;
};

static uint64_t model_count(const struct model *model, size_t key, size_t *oldest, size_t *newest)
{
    uint64_t count = 0;
    for (size_t i = 1; i <= STEPS; i++) {
        if (model->items[i].is_held && model->items[i].key == key) {
            *oldest = count++ ? *oldest : i;
            *newest = i;
        }
    }
    return count;
}

static void model_add(struct model *model, size_t position, size_t key, int64_t now)
{
    for (size_t i = 1; model->form.age && i < position; i++)
        model->items[i].is_held &= now - model->items[i].arrived < model->form.age;
    size_t others = 0, quietest = 0, quiet_since = SIZE_MAX, oldest = 0, newest = 0;
    for (size_t other = 0; other < KEYS; other++) {
        if (other != key && model_count(model, other, &oldest, &newest)) {
            others++;
            quietest = newest < quiet_since ? other : quietest;
            quiet_since = newest < quiet_since ? newest : quiet_since;
        }
    }
    if (others == model->form.max_keys && model->form.overflow == OVERFLOW_DROP_NEWEST) {
        model->dropped++;
        return;
    }
    for (; others == model->form.max_keys && model_count(model, quietest, &oldest, &newest);
         model->dropped++)
        model->items[oldest].is_held = false;
    if (model->form.count && model_count(model, key, &oldest, &newest) == model->form.count)
        model->items[oldest].is_held = false;
    model->items[position].is_held = true;
    model->items[position].key = key;
    model->items[position].arrived = now;
}

static bool agrees(const struct window *window, const struct model *model, size_t key)
{
    const struct window_slot *any = window_from(window, 0);
    const struct window_slot *keyed = window_first_of(window, bytes_of(keys[key]));
    for (size_t i = 1; i <= STEPS; i++) {
        if (!model->items[i].is_held)
            continue;
        bool has_key = model->items[i].key == key;
        if (!any || any->position != i || (has_key && keyed != any))
            return false;
        keyed = has_key ? window_next_of(window, keyed) : keyed;
        any = window_from(window, i + 1);
    }
    return !any && !keyed && window_fill(window).dropped == model->dropped;
}

Test(window, holds_what_a_plain_list_would)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct dice dice = {seed};
        struct model model = {.form = {.count = dice_below(&dice, 5), .max_size = UINT64_MAX}};
        model.form.age = 20 * (int64_t)dice_below(&dice, 3);
        model.form.max_keys = 1 + dice_below(&dice, KEYS);
        model.form.overflow = seed % 2 ? OVERFLOW_DROP_NEWEST : OVERFLOW_DROP_OLDEST;
        struct window *window = window_new(model.form);
        int64_t now = 0;
        for (size_t position = 1; position <= STEPS; position++) {
            size_t key = dice_below(&dice, 1 + dice_below(&dice, KEYS));
            now += (int64_t)dice_below(&dice, 4);
            add(window, position, now, keys[key], 1);
            model_add(&model, position, key, now);
            if (!agrees(window, &model, dice_below(&dice, KEYS)))
                cr_assert_fail("seed %d, step %zu", (int)seed, position);
        }
        window_release_before(window, UINT64_MAX);
        cr_assert(window_fill(window).size == 0 && window_fill(window).keys == 0);
        window_destroy(&window);
    }
}

Test(window, at_its_size_drops_the_end_that_it_was_told_to)
{
    for (enum overflow overflow = 0; overflow <= OVERFLOW_DROP_NEWEST; overflow++) {
        struct window *window = window_new((struct window_form){100, 0, 1500, 1, overflow});
        for (uint64_t position = 1; position <= 5; position++)
            add(window, position, 0, "", 500);
        cr_assert_null(add(window, 6, 0, "", 2000), "one that cannot fit ousts no other");
        struct window_fill fill = window_fill(window);
        cr_assert(fill.items == 2 && fill.dropped == 4 && fill.size <= 1500);
        cr_assert_eq(window_from(window, 0)->position, overflow == OVERFLOW_DROP_OLDEST ? 4 : 1);
        window_destroy(&window);
    }
}
