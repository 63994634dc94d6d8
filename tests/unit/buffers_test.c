/* Buffers and joins, in meshes that run in this process. */
#include "broker/config.h"
#include "slets/runtime/buffering.h"
#include "tests/support/dice.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <unistd.h>

#define READ "<alpha kind='file' path='in.jsonl' out='c'/>"
#define LEFT "<alpha kind='file' path='left.jsonl' time-field='t' out='a'/>"
#define RIGHT "<alpha kind='file' path='right.jsonl' time-field='t' out='b'/>"
#define JOIN(attributes)                                                                           \
    "<pi kind='join' in='left:a right:b' out='c' " attributes "/>"                                 \
    "<channel name='c' buffer='last 100000'/>"

static struct {
    struct config *config;
    struct meshes *meshes;
    sem_t drained;
    struct buffer text;
    struct error error;
} running;

static void capture_log(void)
{
    dup2(open(scratch_write("log", ""), O_WRONLY), STDERR_FILENO);
    sem_init(&running.drained, 0, 0);
}

static void stop(void)
{
    if (running.meshes)
        meshes_stop(running.meshes);
    meshes_destroy(&running.meshes);
    config_destroy(&running.config);
    buffer_release(&running.text);
}

TestSuite(buffers, .init = capture_log, .fini = stop);

static struct config *load(const char *parts)
{
    struct config *config = NULL;
    const char *path =
        scratch_write("c.xml", scratch_printf("<runnel><mesh name='m'>%s</mesh></runnel>", parts));
    running.text.size = 0;
    return config_load(path, &config, &running.text) == RN_OK ? config : NULL;
}

static void on_drained(void *drained)
{
    sem_post(drained);
}

static void begin(const char *parts, bool once)
{
    stop();
    running.config = load(parts);
    cr_assert(running.config, "%s", buffer_string(&running.text));
    struct meshes_setup setup = {&running.config->meshes, .data = scratch_path("data"),
                                 .on_drained = once ? on_drained : NULL,
                                 .context = &running.drained};
    cr_assert_eq(meshes_start(&setup, &running.meshes, &running.error), RN_OK);
    meshes_begin(running.meshes);
    if (once)
        AWAIT(sem_trywait(&running.drained) == 0);
}

static void release_config(void *config)
{
    config_destroy(&(struct config *){config});
}

static void reload(const char *parts)
{
    struct config *config = load(parts);
    cr_assert(config, "%s", buffer_string(&running.text));
    cr_assert_eq(meshes_reload(running.meshes, &config->meshes, config, release_config,
                               &running.text, &running.error),
                 RN_OK);
}

static struct channel *channel_named(const char *name)
{
    return channel_find(mesh_find(running.meshes, bytes_of("m")), bytes_of(name));
}

static void between_turns(void (*run)(struct meshes *meshes, struct errand *errand))
{
    struct errand errand = {.run = run};
    sem_init(&errand.done, 0, 0);
    atomic_store(&running.meshes->errand, &errand);
    uv_async_send(&running.meshes->bell);
    sem_wait(&errand.done);
}

static bool take_into_page(void *room, const struct event *item)
{
    buffer_printf(&running.text, "%.*s ", BYTES_ARGS(item->payload));
    return --*(int *)room > 0;
}

static void read_in_pages(struct meshes *meshes, struct errand *errand)
{
    (void)meshes, (void)errand;
    running.text.size = 0;
    uint64_t position = 0;
    while (channel_read(channel_named("c"), &position, take_into_page, &(int){97}, &running.error))
        continue;
}

/* The payloads that channel c holds. */
static const char *held(void)
{
    between_turns(read_in_pages);
    return buffer_string(&running.text);
}

static json_int_t figure(const char *channel, const char *name)
{
    json_t *status = meshes_status(running.meshes), *row;
    json_int_t found = -1;
    size_t i;
    json_array_foreach (json_object_get(json_array_get(status, 0), "channels"), i, row) {
        if (strcmp(json_string_value(json_object_get(row, "name")), channel) == 0)
            found = json_integer_value(name ? json_object_get(json_object_get(row, "buffer"), name)
                                            : json_object_get(row, "items"));
    }
    json_decref(status);
    return found;
}

static const char *numbers(int from, int to, char after)
{
    struct buffer text = {0};
    for (int n = from; n <= to; n++)
        buffer_printf(&text, "%d%c", n, after);
    const char *lasting = scratch_printf("%s", buffer_string(&text));
    buffer_release(&text);
    return lasting;
}

static const char *buffered(const char *attributes)
{
    return scratch_printf(READ "<channel name='c' %s/>", attributes);
}

static void fill(int count, const char *attributes)
{
    scratch_write("in.jsonl", numbers(1, count, '\n'));
    begin(buffered(attributes), true);
}

Test(buffers, each_form_keeps_its_items_oldest_first)
{
    static const char *const cases[][2] = {
        {"buffer='last 3'", "7 8 9 "},
        {"buffer='latest'", "9 "},
        {"buffer='last 5m'", "1 2 3 4 5 6 7 8 9 "},
        {"buffer='latest per payload() > 4'", "4 9 "},
        {"buffer='last 2 per payload() > 4'", "3 4 8 9 "},
        {"buffer='latest per missing'", "9 "},
        {"buffer='latest per payload()' buffer-keys='2'", "8 9 "},
        {"buffer='latest per payload()' buffer-keys='2' overflow='drop-newest'", "1 2 "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fill(9, cases[i][0]);
        cr_assert_str_eq(held(), cases[i][1], "%s gave %s", cases[i][0], held());
    }
    cr_assert(figure("c", "items") == 2 && figure("c", "keys") == 2 && figure("c", "dropped") == 7);
}

Test(buffers, equal_values_are_one_key)
{
    scratch_write("in.jsonl",
                  "7\n7.0\n\"7\"\n\"007\"\n12345678901234567890\n12345678901234567891\n");
    begin(buffered("buffer='latest per payload()'"), true);
    cr_assert_str_eq(held(), "\"7\" \"007\" 12345678901234567890 12345678901234567891 ");
}

Test(buffers, mistakes_name_the_way_out)
{
    static const char *const cases[][2] = {
        {"buffer='first 3'", "write last 100"},
        {"buffer='last 0'", "keep nothing"},
        {"buffer='all per room'", "is not a buffer"},
        {"buffer='latest per'", "after per"},
        {"buffer='last 3' overflow='block'", "block for ever"},
        {"buffer='latest per room' overflow='spill'", "cannot spill"},
        {"buffer='last 3' buffer-disk='1GB'", "not on disk"},
        {"overflow='spill'", "no buffer"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_null(load(buffered(cases[i][0])), "%s", cases[i][0]);
        cr_assert(strstr(buffer_string(&running.text), cases[i][1]), "%s", running.text.data);
    }
    cr_assert_null(load(LEFT RIGHT "<pi kind='join' by='k' in='a b' out='c'/>"));
    cr_assert(strstr(buffer_string(&running.text), "add right:CHANNEL"));
    cr_assert_null(load(LEFT RIGHT JOIN("by='k' unmatched='both'")));
    cr_assert(strstr(buffer_string(&running.text), "add within"));
}

Test(buffers, blocking_pauses_the_source_and_drops_nothing)
{
    scratch_write("in.jsonl", numbers(1, 20000, '\n'));
    begin(buffered("buffer='last 1h' buffer-size='4KiB' overflow='block'"), false);
    AWAIT(figure("c", NULL) > 0);
    for (int turn = 0; turn < 50; turn++)
        held();
    json_int_t taken = figure("c", NULL);
    cr_assert(taken < 20000 && figure("c", "items") == taken);

    reload(buffered("buffer='last 10ms' buffer-size='2MiB' overflow='block'"));
    AWAIT(figure("c", NULL) == 20000 && figure("c", "items") == 0);
    cr_assert_eq(figure("c", "dropped"), 0);
}

Test(buffers, what_is_spilled_is_read_back_and_is_gone_after_a_restart)
{
    fill(2000, "buffer='last 1500' buffer-size='64KiB' overflow='spill'");
    cr_assert(figure("c", "bytes") <= 65536 && figure("c", "disk_bytes") > 0);
    cr_assert(figure("c", "items") == 1500 && figure("c", "dropped") == 0);
    cr_assert_str_eq(held(), numbers(501, 2000, ' '));
    fill(3, "buffer='last 1h' overflow='spill'");
    cr_assert_str_eq(held(), "1 2 3 ");
}

Test(buffers, all_outlasts_a_restart)
{
    fill(300, "buffer='all'");
    fill(2, "buffer='all'");
    cr_assert_str_eq(held(), scratch_printf("%s1 2 ", numbers(1, 300, ' ')));
}

Test(buffers, each_item_that_a_full_disk_displaces_is_counted)
{
    enum {
        COUNT = 400
    };
    struct dice dice = {1};
    struct buffer lines = {0};
    for (size_t i = 1; i <= COUNT * 64 * KIB; i++)
        buffer_append_byte(&lines, (char)(i % (64 * KIB) ? 'A' + dice_below(&dice, 58) : '\n'));
    scratch_write("in.jsonl", buffer_string(&lines));
    buffer_release(&lines);
    begin("<alpha kind='file' path='in.jsonl' format='lines' out='c'/>"
          "<channel name='c' buffer='all' buffer-disk='4MiB'/>",
          true);
    cr_assert_gt(figure("c", "dropped"), 0);
    cr_assert_eq(figure("c", "dropped") + figure("c", "items"), COUNT);
}

Test(buffers, a_disk_that_cannot_be_used_is_reported)
{
    scratch_write("data", "not a folder");
    fill(100, "buffer='all' buffer-size='1KiB'");
    cr_assert(figure("c", "dropped") > 0 && figure("c", "dropped") + figure("c", "items") == 100);
    cr_assert(strstr(scratch_read(scratch_path("log")), "@m/c: the buffer cannot use the disk"));
}

Test(buffers, a_reload_keeps_what_the_new_form_would)
{
    fill(9, "buffer='last 8'");
    static const char *const cases[][2] = {
        {"buffer='last 8' buffer-size='1MiB'", "2 3 4 5 6 7 8 9 "},
        {"buffer='all'", "2 3 4 5 6 7 8 9 "},
        {"buffer='all' buffer-disk='1GB'", "2 3 4 5 6 7 8 9 "},
        {"buffer='last 7' overflow='spill'", "3 4 5 6 7 8 9 "},
        {"buffer='last 6' overflow='spill'", "4 5 6 7 8 9 "},
        {"buffer='latest per payload() > 4'", "4 9 "},
        {"buffer='all'", "2 3 4 5 6 7 8 9 "},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        reload(buffered(cases[i][0]));
        cr_assert_str_eq(held(), cases[i][1], "%s gave %s", cases[i][0], held());
    }
}

static void copy_a_to_c(struct meshes *meshes, struct errand *errand)
{
    (void)meshes, (void)errand;
    struct buffer state = {0};
    channel_save(channel_named("a"), &state);
    struct bytes cut = {state.data, state.size - 1};
    if (channel_restore(channel_named("c"), cut, &running.error) != RN_OK)
        channel_restore(channel_named("c"), buffer_bytes(&state), &running.error);
    buffer_release(&state);
}

Test(buffers, a_saved_buffer_is_restored_unless_it_is_cut_short)
{
    scratch_write("in.jsonl", numbers(1, 9, '\n'));
    begin("<alpha kind='file' path='in.jsonl' out='a c'/><channel name='a' buffer='last 3'/>"
          "<channel name='c' buffer='last 5'/>",
          true);
    between_turns(copy_a_to_c);
    cr_assert_str_eq(held(), "7 8 9 ");
}

/* Joins */

Test(buffers, a_look_up_added_by_a_reload_starts_with_what_its_channel_holds)
{
    scratch_write("right.jsonl",
                  "{\"t\":1,\"id\":1,\"v\":\"old\"}\n{\"t\":2,\"id\":1,\"v\":\"new\"}\n"
                  "{\"t\":3,\"v\":\"keyless\"}\n");
    scratch_write("left.jsonl", "{\"t\":1,\"k\":1}\n{\"t\":1,\"k\":2}\n{\"t\":1}\n");
    begin(RIGHT "<channel name='b' buffer='latest per id'/>", true);
    reload(RIGHT "<channel name='b' buffer='latest per id'/>" LEFT JOIN(
        "by='k' right-by='id' unmatched='left' select='left.k AS k, right.v AS v'"));
    AWAIT(figure("c", "items") == 3);
    cr_assert_str_eq(held(),
                     "{\"k\":1,\"v\":\"new\"} {\"k\":2,\"v\":null} {\"k\":null,\"v\":null} ");
}

Test(buffers, a_changed_join_keeps_its_waiting_items_and_gives_up_on_a_silent_side)
{
    scratch_write("left.jsonl", "{\"t\":1,\"k\":1}\n{\"t\":1,\"k\":2}\n");
    scratch_write("right.jsonl", "{\"t\":1,\"k\":2}\n");
    begin(LEFT "<alpha kind='file' path='/dev/null' format='jsonl' name='none' out='b'/>" JOIN(
              "by='k' within='1h' unmatched='left'"),
          false);
    AWAIT(figure("a", NULL) == 2);
    reload(LEFT RIGHT JOIN("by='k' within='2h' unmatched='left'"));
    AWAIT(figure("c", "items") == 1);
    reload(LEFT RIGHT JOIN("by='k' within='10ms' unmatched='left'"));
    AWAIT(figure("c", "items") == 2);
    cr_assert_str_eq(held(), "{\"left\":{\"t\":1,\"k\":2},\"right\":{\"t\":1,\"k\":2}} "
                             "{\"left\":{\"t\":1,\"k\":1},\"right\":null} ");
}

enum {
    ROWS = 900
};

struct row {
    int time, key;
    bool is_matched;
};

static void write_rows(const char *name, struct row *rows, uint64_t seed, uint64_t pace)
{
    struct dice dice = {seed};
    struct buffer text = {0};
    for (int i = 0, time = 10; i < ROWS; i++, time += (int)dice_below(&dice, pace)) {
        rows[i] = (struct row){time - (int)dice_below(&dice, 4), (int)dice_below(&dice, 9), false};
        buffer_printf(&text, "{\"t\":%d,\"k\":%d,\"i\":%d}\n", rows[i].time, rows[i].key, i);
    }
    scratch_write(name, buffer_string(&text));
    buffer_release(&text);
}

Test(buffers, a_join_in_time_makes_the_pairs_that_two_nested_loops_do)
{
    static struct row left[ROWS], right[ROWS];
    write_rows("left.jsonl", left, 1, 3);
    write_rows("right.jsonl", right, 2, 5);
    begin(LEFT RIGHT JOIN("by='k' within='5s' unmatched='both' select='left.i AS l, right.i AS r'"),
          true);
    const char *pairs = held();
    json_int_t expected = 0, missing = 0;
    for (int l = 0; l < ROWS; l++) {
        for (int r = 0; r < ROWS; r++) {
            if (left[l].key != right[r].key || abs(left[l].time - right[r].time) > 5)
                continue;
            left[l].is_matched = right[r].is_matched = true;
            missing += !strstr(pairs, scratch_printf("{\"l\":%d,\"r\":%d}", l, r));
            expected++;
        }
    }
    for (int i = 0; i < ROWS; i++)
        expected += !left[i].is_matched + !right[i].is_matched;
    cr_assert_eq(missing, 0);
    cr_assert_eq(figure("c", "items"), expected);
}
