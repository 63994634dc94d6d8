/* `runnel run`: starting, stopping, links, and subscribers that are slow for real. */
#include "tests/support/node.h"

#include <criterion/criterion.h>
#include <signal.h>

static const char *link_to(const struct node *node)
{
    return scratch_printf("<link to='%s'/>", node->endpoint);
}

static void await_link(const struct node *a, const struct node *b)
{
    process_await_err(&a->process, scratch_printf("link to %s is up", b->name));
    process_await_err(&b->process, scratch_printf("link to %s is up", a->name));
}

static void assert_delivered_whole(struct process *sub, const char *input)
{
    struct outcome outcome = process_wait(sub);
    cr_assert(outcome.status == 0 && !strstr(outcome.err, "gap"), "%s", outcome.err);
    cr_assert(strcmp(outcome.out, scratch_read(input)) == 0);
}

Test(node, a_port_in_use_is_said_plainly)
{
    struct node node = node_start("a", NULL, NULL);
    const char *config = scratch_write(
        "second.xml", scratch_printf("<runnel><broker listen='%s'/></runnel>", node.endpoint));
    struct outcome second = runnel(ARGS("run", config));
    cr_assert_eq(second.status, 1);
    cr_assert_not_null(strstr(second.err, "already in use"), "%s", second.err);
    node_stop(&node);
}

Test(node, an_ipc_path_is_never_taken_from_a_broker_or_a_file_but_is_from_the_dead)
{
    const char *path = scratch_write("socket", "precious");
    const char *config = scratch_write(
        "ipc.xml", scratch_printf("<runnel><broker listen='ipc://%s'/></runnel>", path));
    cr_assert_eq(runnel(ARGS("run", config)).status, 1);
    cr_assert_str_eq(scratch_read(path), "precious");

    remove(path);
    struct node node = {.name = "a", .config = config};
    node_launch(&node);
    cr_assert_not_null(strstr(runnel(ARGS("run", config)).err, "already in use"));
    process_stop(&node.process, SIGKILL);
    node_launch(&node);
    node_stop(&node);
}

Test(node, a_million_lines_reach_a_subscriber_that_is_suspended_on_the_way)
{
    struct node node = node_start("a", NULL, NULL);
    const char *input = numbered_lines("lines", 1000000, 20);
    struct process sub = node_sub(&node, ARGS("t", "--count", "1000000"));
    process_signal(&sub, SIGSTOP);
    struct process pub = node_command_start(&node, ARGS("pub", "t", "--file", input));
    AWAIT(node_figure(&node, "slow.0.queued_bytes") > 0);
    cr_assert(process_is_running(&pub));
    process_signal(&sub, SIGCONT);

    cr_assert_not_null(strstr(process_wait(&pub).err, "published 1000000"));
    assert_delivered_whole(&sub, input);
    node_stop(&node);
}

Test(node, a_stuck_subscriber_is_told_exactly_what_it_missed_and_the_other_gets_everything)
{
    struct node node = node_start("a", NULL, NULL);
    const char *input = numbered_lines("lines", 15000, 1000);
    struct process stuck = node_sub(&node, ARGS("t", "--queue", "64KiB"));
    struct process fine = node_sub(&node, ARGS("t", "--count", "15000", "--queue", "64MiB"));
    process_signal(&stuck, SIGSTOP);
    cr_assert_eq(node_command(&node, ARGS("pub", "t", "--file", input)).status, 0);
    assert_delivered_whole(&fine, input);

    json_int_t dropped = node_figure(&node, "events.dropped");
    cr_assert_gt(dropped, 0);
    process_signal(&stuck, SIGCONT);
    process_await_out(&stuck, "\n15000 ");
    struct outcome outcome = process_stop(&stuck, SIGTERM);
    cr_assert_not_null(strstr(outcome.err, scratch_printf("gap: %lld events", dropped)));
    cr_assert_eq(count_lines(outcome.out), 15000 - (size_t)dropped);
    node_stop(&node);
}

Test(node, a_killed_client_is_noticed_without_waiting_for_its_lease)
{
    struct node node = node_start("a", NULL, NULL);
    struct process sub = node_sub(&node, ARGS("t"));
    process_stop(&sub, SIGKILL);
    AWAIT(node_figure(&node, "subscriptions") == 0);
    cr_assert_lt(node_figure(&node, "uptime"), 50);
    node_stop(&node);
}

Test(node, stopping_first_delivers_what_was_accepted)
{
    struct node node = node_start("a", NULL, NULL);
    const char *input = numbered_lines("lines", 4000, 1000);
    struct process sub = node_sub(&node, ARGS("t", "--count", "4000"));
    process_signal(&sub, SIGSTOP);
    cr_assert_eq(node_command(&node, ARGS("pub", "t", "--file", input)).status, 0);
    process_signal(&node.process, SIGTERM);
    process_await_err(&node.process, "stopping");
    process_signal(&sub, SIGCONT);
    assert_delivered_whole(&sub, input);
    cr_assert_eq(process_wait(&node.process).status, 0);
}

Test(node, readings_cross_a_link_pass_a_mesh_reach_a_subscriber_and_can_be_replayed)
{
    struct node hub = node_start("hub", "<record topic='cold/#'/>",
                                 "<mesh name='m'>"
                                 "  <alpha kind='subscribe' topic='sensors/#' out='all'/>"
                                 "  <pi kind='where' test='value LT 50' in='all' out='low'/>"
                                 "  <omega kind='publish' topic='cold/{{topic(2)}}' in='low'/>"
                                 "</mesh>");
    struct node edge = node_start("edge", link_to(&hub), NULL);
    await_link(&hub, &edge);
    const char *file = scratch_write("readings.csv", "id,value\na,49.5\nb,50\nc,7\nd,n/a\n");
    const char *expected = "{\"id\":\"a\",\"value\":49.5}\n{\"id\":\"c\",\"value\":7}\n";

    struct process sub = node_sub(&edge, ARGS("cold/oven", "--count", "2"));
    cr_assert_eq(node_command(&edge, ARGS("pub", "sensors/oven", "--file", file)).status, 0);
    cr_assert_str_eq(process_wait(&sub).out, expected);
    cr_assert_str_eq(node_command(&hub, ARGS("replay", "cold/#")).out, expected);
    node_stop(&edge);
    node_stop(&hub);
}

Test(node, an_event_crosses_a_link_once_and_only_if_it_is_wanted)
{
    struct node a = node_start("a", NULL, NULL), b = node_start("b", link_to(&a), NULL);
    await_link(&a, &b);
    struct process high = node_sub(&b, ARGS("t", "--where", "payload() > 90", "--count", "10"));
    struct process higher = node_sub(&b, ARGS("+", "--where", "payload() > 95", "--count", "5"));
    node_command(&a, ARGS("pub", "t", "--file", numbered_lines("lines", 100, 0)));
    cr_assert_eq(count_lines(process_wait(&high).out), 10);
    cr_assert_str_eq(process_wait(&higher).out, "96\n97\n98\n99\n100\n");
    cr_assert_eq(node_figure(&a, "links.0.sent"), 10);
    node_stop(&a);
    node_stop(&b);
}

Test(node, a_full_subscriber_pauses_its_publisher_two_links_away_but_not_the_links)
{
    struct node a = node_start("a", NULL, NULL), b = node_start("b", link_to(&a), NULL);
    struct node c = node_start("c", link_to(&b), NULL);
    await_link(&a, &b);
    await_link(&b, &c);
    const char *input = numbered_lines("lines", 60000, 1000);
    struct process slow = node_sub(&c, ARGS("bulk", "--count", "60000"));
    struct process other = node_sub(&c, ARGS("other", "--count", "1"));
    process_signal(&slow, SIGSTOP);
    struct process pub = node_command_start(&a, ARGS("pub", "bulk", "--file", input));
    AWAIT(node_figure(&c, "slow.0.queued_bytes") > 0);

    node_command(&a, ARGS("pub", "other", "through"));
    cr_assert_str_eq(process_wait(&other).out, "through\n");
    process_signal(&slow, SIGCONT);
    cr_assert_eq(process_wait(&pub).status, 0);
    assert_delivered_whole(&slow, input);
    node_stop(&a);
    node_stop(&b);
    node_stop(&c);
}

Test(node, a_broken_link_is_reported_as_a_gap_and_mends_itself)
{
    struct node a = node_prepare("a", NULL, NULL), b = node_start("b", link_to(&a), NULL);
    node_launch(&a);
    await_link(&a, &b);
    struct process sub = node_sub(&b, ARGS("t", "--count", "1"));
    process_stop(&a.process, SIGKILL);
    process_await_err(&sub, "gap: unknown");

    node_launch(&a);
    process_await_err(&a.process, "link to b is up");
    node_command(&a, ARGS("pub", "t", "again"));
    cr_assert_str_eq(process_wait(&sub).out, "again\n");
    node_stop(&a);
    node_stop(&b);
}

Test(node, a_link_to_itself_is_refused)
{
    const char *endpoint = free_endpoint();
    struct node node =
        node_start("a",
                   scratch_printf("<listen endpoint='%s'/><link to='%s'/>", endpoint,
                                  scratch_printf("tcp://127.1:%s", strrchr(endpoint, ':') + 1)),
                   NULL);
    process_await_err(&node.process, "cannot link to itself");
    node_stop(&node);
}
