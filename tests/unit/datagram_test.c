#include "base/memory.h"
#include "connectors/discovery/datagram.h"
#include "tests/support/dice.h"

#include <criterion/criterion.h>

static struct buffer answer_of(struct bytes name, const char *endpoint)
{
    struct buffer datagram = {0};
    datagram_write_answer(
        &(struct sighting){bytes_of("id"), name, bytes_of("eu/zurich"), bytes_of(endpoint)},
        &datagram);
    return datagram;
}

static bool is_accepted(struct bytes name, const char *endpoint)
{
    struct buffer datagram = answer_of(name, endpoint);
    struct sighting seen;
    bool accepted = datagram_read_answer(buffer_bytes(&datagram), &seen);
    cr_assert(!accepted || (bytes_equal(seen.name, name) && bytes_are(seen.endpoint, endpoint)));
    buffer_release(&datagram);
    return accepted;
}

Test(datagram, an_answer_that_could_drive_a_terminal_or_a_shell_is_dropped)
{
    const char *good = "tcp://10.0.0.1:7460";
    cr_assert(is_accepted(bytes_of("h\xc3\xbc\"b"), good));
    cr_assert(is_accepted(bytes_of("hub"), "tcp://[fd00::1]:7460"));

    const struct bytes names[] = {{"", 0}, {"a\nb", 3}, {"\x1b[2J", 4}, {"a\0b", 3}, {"\xff", 1}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_assert_not(is_accepted(names[i], good), "name %zu", i);
    const char *endpoints[] = {"",          "ipc:///a",       "tcp://[$(id)]:1",
                               "tcp://*:1", "tcp://10.0.0.1", "tcp://10.0.0.1:1,tcp://10.0.0.2:1"};
    for (size_t i = 0; i < COUNT_OF(endpoints); i++)
        cr_assert_not(is_accepted(bytes_of("hub"), endpoints[i]), "%s", endpoints[i]);
}

Test(datagram, only_a_query_of_full_size_is_one)
{
    struct buffer query = {0};
    datagram_write_query(&query);
    cr_assert(datagram_is_query(buffer_bytes(&query)));
    cr_assert_not(datagram_is_query((struct bytes){query.data, query.size - 1}));
    cr_assert_not(datagram_read_answer(buffer_bytes(&query), &(struct sighting){0}));
    buffer_release(&query);
}

Test(datagram, a_damaged_answer_is_dropped_or_still_printable)
{
    struct dice dice = {1};
    for (int round = 0; round < 5000; round++) {
        struct buffer datagram = answer_of(bytes_of("hub"), "tcp://10.0.0.1:7460");
        datagram.data[dice_below(&dice, datagram.size)] = (char)dice_roll(&dice);
        datagram.size -= dice_one_in(&dice, 4) ? dice_below(&dice, datagram.size) : 0;
        struct sighting seen = {0};
        bool accepted = datagram_read_answer(buffer_bytes(&datagram), &seen);
        const struct bytes texts[] = {seen.name, seen.cluster, seen.endpoint};
        for (size_t i = 0; accepted && i < COUNT_OF(texts); i++) {
            for (size_t at = 0; at < texts[i].size; at++)
                cr_assert(texts[i].data[at] >= ' ' && texts[i].data[at] <= '~');
        }
        buffer_release(&datagram);
    }
}
