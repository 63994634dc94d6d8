/* Meshes that need no broker, run in this process. */
#include "broker/config.h"
#include "slets/meshes.h"
#include "tests/support/dice.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ "<alpha kind='file' path='in.jsonl' out='c0'/>"

static struct {
    struct config *config;
    struct meshes *meshes;
    sem_t drained;
    struct error error;
} running;

static void capture_log(void)
{
    dup2(open(scratch_write("log", ""), O_WRONLY), STDERR_FILENO);
    sem_init(&running.drained, 0, 0);
}

static void release(void)
{
    meshes_destroy(&running.meshes);
    config_destroy(&running.config);
}

TestSuite(meshes, .init = capture_log, .fini = release);

static void on_drained(void *drained)
{
    sem_post(drained);
}

static rn_status start(const char *parts, bool once)
{
    release();
    struct buffer report = {0};
    const char *path =
        scratch_write("c.xml", scratch_printf("<runnel><mesh name='m'>%s</mesh></runnel>", parts));
    cr_assert_eq(config_load(path, &running.config, &report), RN_OK, "%s", buffer_string(&report));
    struct meshes_setup setup = {&running.config->meshes, .on_drained = once ? on_drained : NULL,
                                 .context = &running.drained};
    return meshes_start(&setup, &running.meshes, &running.error);
}

static void begin(const char *parts, bool once)
{
    cr_assert_eq(start(parts, once), RN_OK, "%s", running.error.message);
    meshes_begin(running.meshes);
}

static struct meshes_outcome finish(void)
{
    AWAIT(sem_trywait(&running.drained) == 0);
    return meshes_stop(running.meshes);
}

static void run_cleanly(const char *parts)
{
    begin(parts, true);
    struct meshes_outcome outcome = finish();
    cr_assert(outcome.drained && !outcome.rejected && !outcome.errors, "%s",
              scratch_read(scratch_path("log")));
}

static json_int_t count_of(size_t slet, const char *name)
{
    json_t *status = meshes_status(running.meshes);
    json_t *slets = json_object_get(json_array_get(status, 0), "slets");
    json_int_t count = json_integer_value(json_object_get(json_array_get(slets, slet), name));
    json_decref(status);
    return count;
}

static const char *written(const char *name)
{
    return scratch_read(scratch_path(name));
}

static const char *write_numbers(int count)
{
    struct buffer text = {0};
    for (int n = 0; n < count; n++)
        buffer_printf(&text, "{\"n\":%d}\n", n);
    const char *path = scratch_write("in.jsonl", buffer_string(&text));
    buffer_release(&text);
    return scratch_read(path);
}

Test(meshes, items_keep_their_topic_and_time_through_where_and_select)
{
    scratch_write("in.csv",
                  "at,room,temp\n2026-01-31 14:00:00,hall,25\n2026-01-31 14:01:00,den,9\n");
    run_cleanly("<alpha kind='file' path='in.csv' time-field='at' tz='+01:00' topic='s/{{room}}' "
                "select='temp' out='a'/><pi kind='where' test='temp > 24' in='a' out='b'/>"
                "<pi kind='select' select='temp + 1 AS t, topic() AS topic, time() AS at' in='b' "
                "out='c'/><omega kind='file' path='out' in='c'/>");
    cr_assert_str_eq(written("out"),
                     "{\"t\":26,\"topic\":\"s/hall\",\"at\":\"2026-01-31T13:00:00Z\"}\n");
    cr_assert(count_of(1, "in") == 2 && count_of(1, "out") == 1 && count_of(3, "out") == 1);
}

Test(meshes, a_chain_of_a_thousand_slets_keeps_every_item_in_order)
{
    const char *input = write_numbers(600);
    struct buffer parts = {0};
    for (int i = 0; i < 1000; i++)
        buffer_printf(&parts, "<pi kind='%s' in='c%d' out='c%d'/>",
                      i % 100 ? "where' test='TRUE" : "select' select='n", i, i + 1);
    run_cleanly(
        scratch_printf(READ "%s<omega kind='file' path='out' in='c1000'/>", buffer_string(&parts)));
    cr_assert_str_eq(written("out"), input);
    buffer_release(&parts);
}

/* The model: an item arrives once for each path on which it meets every condition. */
Test(meshes, in_any_graph_inputs_merge_and_each_output_gets_a_copy)
{
    enum {
        ITEMS = 700,
        STEPS = 6
    };
    write_numbers(ITEMS);
    struct dice dice = {7};
    for (int round = 0; round < 20; round++) {
        int copies[STEPS + 1][ITEMS] = {0};
        struct buffer parts = {0};
        for (int n = 0; n < ITEMS; n++)
            copies[0][n] = 1;
        for (int step = 1; step <= STEPS; step++) {
            int other = (int)dice_below(&dice, (uint64_t)step), bar = (int)dice_below(&dice, ITEMS);
            int also = step + (int)dice_below(&dice, (uint64_t)(STEPS + 1 - step));
            buffer_printf(&parts, "<pi kind='where' test='n >= %d' in='c%d %s' out='c%d %s'/>", bar,
                          step - 1, other == step - 1 ? "" : scratch_printf("c%d", other), step,
                          also == step ? "" : scratch_printf("c%d", also));
            for (int n = bar; n < ITEMS; n++) {
                int passed = copies[step - 1][n] + (other == step - 1 ? 0 : copies[other][n]);
                copies[step][n] += passed;
                copies[also][n] += also == step ? 0 : passed;
            }
        }
        scratch_write("out", "");
        run_cleanly(scratch_printf(READ "%s<omega kind='file' path='out' in='c%d'/>",
                                   buffer_string(&parts), STEPS));
        for (const char *line = written("out"); *line; line = strchr(line, '\n') + 1)
            copies[STEPS][atoi(line + strlen("{\"n\":"))]--;
        for (int n = 0; n < ITEMS; n++)
            cr_assert_eq(copies[STEPS][n], 0, "%s", buffer_string(&parts));
        buffer_release(&parts);
    }
}

Test(meshes, bad_items_are_counted_and_logged_sparingly_while_the_rest_go_on)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\"r\":\"a\"}\n{\"r\":\"+\"}\n{\"r\":\"$SYS\"}\n{}\n");
    for (int i = 0; i < 500; i++)
        buffer_printf(&text, "oops\n");
    scratch_write("in.jsonl", scratch_printf("%s{\"r\":\"b\"}\n", buffer_string(&text)));
    buffer_release(&text);
    begin("<alpha kind='file' path='in.jsonl' topic='{{r}}' out='a'/>"
          "<omega kind='file' path='out' in='a'/>",
          true);
    cr_assert_eq(finish().rejected, 503);
    cr_assert_str_eq(written("out"), "{\"r\":\"a\"}\n{\"r\":\"b\"}\n");
    cr_assert(strstr(written("log"), "in.jsonl:4: cannot make the topic"), "%s", written("log"));
    cr_assert(strstr(written("log"), "in all, 503 rejected"));
    cr_assert_lt(count_lines(written("log")), 50);
}

Test(meshes, a_missing_input_fails_the_start_and_leaves_no_output)
{
    cr_assert_neq(start("<omega kind='file' path='out' in='c0'/>\n" READ, true), RN_OK);
    cr_assert(strstr(running.error.message, "c.xml:2: ") && !running.meshes);
    cr_assert(strstr(running.error.message, "in.jsonl"));
    cr_assert_neq(access(scratch_path("out"), F_OK), 0);
}

Test(meshes, nothing_flows_before_the_beginning)
{
    write_numbers(3);
    cr_assert_eq(start(READ "<omega kind='file' path='out' in='c0'/>", true), RN_OK);
    cr_assert(meshes_stop(running.meshes).drained);
    cr_assert_str_empty(written("out"));
    cr_assert_neq(sem_trywait(&running.drained), 0);
}

Test(meshes, a_file_is_appended_to_on_a_line_of_its_own)
{
    write_numbers(1);
    scratch_write("out", "cut sho");
    run_cleanly(READ "<omega kind='file' path='out' in='c0'/>");
    cr_assert_str_eq(written("out"), "cut sho\n{\"n\":0}\n");
}

Test(meshes, a_full_disk_is_an_error_that_counts_what_was_lost)
{
    write_numbers(3);
    begin(READ "<omega kind='file' path='/dev/full' in='c0'/>", true);
    cr_assert_eq(finish().errors, 3 + 1, "three tries, and then the loss");
    cr_assert(strstr(written("log"), "cannot write /dev/full: No space"));
    cr_assert(strstr(written("log"), "lost 3 items"));
}

static int open_pipe(const char *name, int flags)
{
    mkfifo(scratch_path(name), 0600);
    return open(scratch_path(name), flags | O_NONBLOCK);
}

static bool read_up_to(int descriptor, struct buffer *text, size_t size)
{
    for (ssize_t got; (got = read(descriptor, buffer_reserve(text, 64 * KIB), 64 * KIB)) > 0;)
        text->size += (size_t)got;
    return text->size >= size;
}

Test(meshes, a_stalled_sink_pauses_the_sources_that_feed_it_and_no_others)
{
    enum {
        ITEMS = 60000
    };
    const char *input = write_numbers(ITEMS);
    int pipe = open_pipe("pipe", O_RDONLY);
    begin(READ "<pi kind='where' test='TRUE' in='c0' out='c1'/>"
               "<omega kind='file' path='pipe' in='c1'/>"
               "<alpha kind='file' path='in.jsonl' out='b'/><omega kind='file' path='out' in='b'/>",
          true);
    AWAIT(count_of(4, "out") == ITEMS);
    cr_assert_lt(count_of(0, "out"), ITEMS / 2);

    struct buffer text = {0};
    AWAIT(read_up_to(pipe, &text, strlen(input)));
    cr_assert(finish().drained);
    cr_assert(bytes_are(buffer_bytes(&text), input));
    buffer_release(&text);
}

Test(meshes, a_stop_gives_up_on_a_stalled_sink_and_says_what_it_lost)
{
    write_numbers(60000);
    open_pipe("pipe", O_RDONLY);
    begin(READ "<omega kind='file' path='pipe' in='c0'/>", false);
    AWAIT(count_of(0, "out") > 10000);
    cr_assert_not(meshes_stop(running.meshes).drained);
    int lost = (int)(count_of(1, "in") - count_of(1, "out"));
    cr_assert(strstr(written("log"), scratch_printf("lost %d items", lost)), "%s", written("log"));
    cr_assert(strstr(written("log"), "stopped before its end"));
}

Test(meshes, long_lines_from_two_sinks_do_not_mix_on_stdout)
{
    enum {
        SIZE = 100000
    };
    scratch_write("a", scratch_printf("%0*d\n", SIZE, 0));
    scratch_write("b", scratch_printf("%*s\n", SIZE, "b"));
    int pipe = open_pipe("pipe", O_RDONLY);
    dup2(open(scratch_path("pipe"), O_WRONLY), STDOUT_FILENO);
    begin("<alpha kind='file' path='a' out='a'/><omega kind='stdout' in='a'/>"
          "<alpha kind='file' path='b' out='b'/><omega kind='stdout' in='b'/>",
          true);
    struct buffer text = {0};
    AWAIT(read_up_to(pipe, &text, 2 * SIZE + 2));
    finish();
    cr_assert_eq(strspn(strchr(buffer_string(&text), '0'), "0"), SIZE);
    cr_assert_eq(strspn(strchr(text.data, ' '), " "), SIZE - 1);
    buffer_release(&text);
}

Test(meshes, a_pipe_is_read_as_its_lines_arrive)
{
    mkfifo(scratch_path("in.jsonl"), 0600);
    begin(READ "<omega kind='file' path='out' in='c0'/>", true);
    int pipe = open_pipe("in.jsonl", O_WRONLY);
    for (int n = 1; n <= 3; n++) {
        dprintf(pipe, "{\"n\":%d}\n", n);
        AWAIT(count_of(1, "out") == n);
    }
    cr_assert_neq(sem_trywait(&running.drained), 0);
    close(pipe);
    cr_assert(finish().drained);
}

Test(meshes, system_reads_again_and_again_unless_the_run_is_once)
{
    static const char parts[] = "<alpha kind='system' every='2ms' out='a'/><pi kind='where' "
                                "test='memory_total > 0 AND load >= 0' in='a' out='b'/>"
                                "<omega kind='file' path='out' in='b'/>";
    run_cleanly(parts);
    cr_assert_eq(count_lines(written("out")), 1);
    begin(parts, false);
    AWAIT(count_of(2, "out") >= 3);
    cr_assert(meshes_stop(running.meshes).drained);
    cr_assert_eq(count_lines(written("out")), 1 + (size_t)count_of(0, "out"));
}
