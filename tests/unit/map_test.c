#include "base/map.h"
#include "base/memory.h"
#include "tests/support/dice.h"

#include <criterion/criterion.h>

Test(map, it_holds_what_an_array_does_through_any_puts_and_removals)
{
    static struct item {
        uint32_t key;
        bool present;
    } items[300];
    struct map map = {0};
    struct dice dice = {11};
    size_t count = 0;
    bool agrees = true;
    for (int round = 0; round < 50000; round++) {
        struct item *item = &DICE_PICK(&dice, items);
        item->key = (uint32_t)(item - items);
        agrees &= map_get(&map, MAP_KEY(item->key)) == (item->present ? item : NULL);
        if (item->present)
            agrees &= map_remove(&map, MAP_KEY(item->key)) == item;
        else
            map_put(&map, MAP_KEY(item->key), item);
        count = item->present ? count - 1 : count + 1;
        item->present = !item->present;
    }
    cr_assert(agrees);
    cr_assert_eq(map.count, count);

    size_t position = 0;
    for (const struct item *item; (item = map_next(&map, &position)); count--)
        cr_assert(item->present);
    cr_assert_eq(count, 0);
    map_release(&map);
}
