#include "tests/support/node.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>

#define FROM_FILE "<alpha kind='file' path='in' format='lines' out='x'/>"
#define THROUGH(command) "<pi kind='exec' command=\"" command "\" in='x' out='y'/>"
#define FROM(command) "<alpha kind='exec' command=\"" command "\" out='y'/>"
#define PRINT "<omega kind='stdout' in='y'/>"

static struct outcome run_once(const char *parts)
{
    const char *text = scratch_printf("<runnel><mesh name='m'>%s</mesh></runnel>", parts);
    return runnel(ARGS("run", "--once", scratch_write("once.xml", text)));
}

static void expect_output(const char *parts, const char *output)
{
    struct outcome outcome = run_once(parts);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_str_eq(outcome.out, output);
}

Test(exec, the_example_prints_its_table)
{
    cr_assert_str_eq(runnel(ARGS("run", "--once", "config/own/exec.xml")).out,
                     "{\"celsius\":0,\"fahrenheit\":32}\n{\"celsius\":50,\"fahrenheit\":122}\n"
                     "{\"celsius\":100,\"fahrenheit\":212}\n");
}

Test(exec, far_more_than_the_pipes_hold_passes_whole_and_in_order)
{
    struct outcome outcome =
        run_once("<alpha kind='exec' command='seq 100000' out='w'/>"
                 "<pi kind='exec' command='cat' in='w' out='x'/>" THROUGH(
                     "cat") "<omega kind='exec' "
                            "command=\"sh -c 'cat >out; seq 100000 | cmp - out'\" in='y'/>");
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_eq(count_lines(scratch_read(scratch_path("out"))), 100000);
}

Test(exec, what_a_program_prints_at_the_end_of_input_is_taken_and_text_stays_text)
{
    scratch_write("in", "{ \"a\": 1 }\n$(touch x) \"q\"\n");
    expect_output(FROM_FILE THROUGH("tac") PRINT, "\"$(touch x) \\\"q\\\"\"\n{\"a\":1}\n");
}

Test(exec, the_events_format_carries_the_topic_both_ways)
{
    scratch_write("in", "7\n");
    expect_output(FROM_FILE
                  "<pi kind='exec' format='events' command='sed s/in/new/' in='x' out='z'/>"
                  "<pi kind='select' select='topic() AS t, payload() AS p' in='z' out='y'/>" PRINT,
                  "{\"t\":\"new\",\"p\":7}\n");
}

Test(exec, a_program_gets_no_descriptor_but_its_three)
{
    expect_output(FROM("ls /proc/self/fd") PRINT, "0\n1\n2\n3\n"); /* The last is the listing. */
}

Test(exec, bad_lines_are_rejected_and_stderr_is_logged)
{
    struct outcome outcome = run_once(FROM(
        "sh -c 'echo no; head -c 5000000 /dev/zero; echo; echo hm >/dev/stderr; printf 1'") PRINT);
    cr_assert_str_eq(outcome.out, "1\n");
    assert_contains(outcome.err, "line 1 from sh: it is not JSON: no");
    assert_contains(outcome.err, "too long");
    assert_contains(outcome.err, "@m/exec:1: hm");
}

Test(exec, a_wrong_command_is_explained)
{
    assert_contains(run_once(FROM("ls | wc") PRINT).err, "only a shell knows |");
    assert_contains(run_once(FROM("echo 'a") PRINT).err, "never closed");
    assert_contains(run_once(FROM("no-such-program") PRINT).err, "cannot run no-such-program");
}

static bool is_alive(const char *id)
{
    const char *status = scratch_read(scratch_printf("/proc/%ld/stat", strtol(id, NULL, 10)));
    return status[0] && !strstr(status, ") Z ");
}

Test(exec, a_program_that_dies_is_restarted_and_none_outlives_the_node)
{
    scratch_write("p", "read -r line; [ $line = 1 ] && exit 3; echo $$; exec sleep 60\n");
    struct node node = node_start(
        "n", NULL,
        scratch_printf("<mesh name='m'><alpha kind='subscribe' topic='t' out='x'/>" THROUGH("sh %s")
                           PRINT "</mesh>",
                       scratch_path("p")));
    rn_client *client = node_client(&node);
    publish_text(client, "t", "1");
    process_await_err(&node.process, "exited with status 3, and may have lost some of the 1 items");
    publish_text(client, "t", "2");
    process_await_out(&node.process, "\n");
    rn_client_destroy(&client);
    const char *id = process_out(&node.process);
    cr_assert(is_alive(id));
    process_stop(&node.process, SIGKILL);
    AWAIT(!is_alive(id));
}
