/* Reading other brokers' archives, and failing over between them, with real brokers. */
#include "base/clock.h"
#include "tests/support/node.h"
#include "tests/support/relay.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define RECORD_T "<record topic='t'/>"

static struct node join(const char *name, const struct node *to, const char *rest)
{
    struct node node =
        node_start(name, scratch_printf("<link to='%s'/>%s", to->endpoint, rest), NULL);
    process_await_err(&node.process, scratch_printf("link to %s is up", to->name));
    process_await_err(&to->process, scratch_printf("link to %s is up", name));
    return node;
}

static const char *output(const struct node *node, const char *const *arguments)
{
    struct outcome outcome = node_command(node, arguments);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    return outcome.out;
}

static void expect_failure(struct outcome outcome, const char *reason)
{
    cr_assert_neq(outcome.status, 0);
    cr_assert(strstr(outcome.err, reason), "%s", outcome.err);
}

Test(distant, a_replay_reads_the_archive_of_another_broker)
{
    struct node hub = node_start("hub", RECORD_T, NULL), leaf = join("leaf", &hub, "");
    const char *input = numbered_lines("lines", 20000, 100);
    output(&hub, ARGS("pub", "t", "--file", input));
    cr_assert(strcmp(output(&leaf, ARGS("replay", "t")), scratch_read(input)) == 0);
    cr_assert_eq(
        count_lines(output(&leaf, ARGS("replay", "t", "--from-seq", "5", "--to-seq", "7"))), 3);
    cr_assert_str_eq(output(&leaf, ARGS("replay", "t", "--where", "topic() = 'u'")), "");
    expect_failure(node_command(&leaf, ARGS("replay", "u")), "nothing records");
    expect_failure(node_command(&leaf, ARGS("sub", "t", "--name", "n")), "connect to hub");
    node_stop(&leaf);
    node_stop(&hub);
}

Test(distant, several_archives_give_each_event_once_and_in_order)
{
    struct node a = node_start("a", "<record topic='a/#'/><record topic='+/both'/>", NULL);
    struct node b = join("b", &a, "<record topic='b/#'/>");
    rn_client *client = node_client(&a);
    const char *topics[] = {"a/x", "b/x", "b/both", "c", "a/y", "b/y"};
    for (size_t i = 0; i < 6; i++)
        publish_text(client, topics[i], scratch_printf("%zu", i));
    rn_client_destroy(&client);
    AWAIT(node_figure(&b, "archive.events") == 3);
    cr_assert_str_eq(output(&a, ARGS("replay", "#")), "0\n1\n2\n4\n5\n");
    cr_assert_str_eq(output(&b, ARGS("replay", "#", "--limit", "3")), "0\n1\n2\n");
    cr_assert_str_eq(output(&a, ARGS("replay", "#", "--where", "payload() > 3")), "4\n5\n");
    expect_failure(node_command(&a, ARGS("replay", "#", "--from-seq", "2")), "one archive");

    process_stop(&b.process, SIGKILL);
    AWAIT(strstr(node_command(&a, ARGS("replay", "#")).err, "archive at b could not be asked"));
    node_stop(&a);
}

Test(distant, a_replay_that_loses_its_archive_fails)
{
    struct node hub = node_start("hub", RECORD_T, NULL), leaf = join("leaf", &hub, "");
    output(&hub, ARGS("pub", "t", "--file", numbered_lines("lines", 400, 50000)));
    rn_client *client = node_client(&leaf);
    cr_assert_eq(rn_replay(client, "t", NULL, NULL), RN_OK);
    process_stop(&hub.process, SIGKILL);
    const rn_event *event;
    rn_status status;
    while ((status = rn_next(client, 30000, &event)) == RN_OK)
        continue;
    cr_assert_eq(status, RN_REFUSED);
    cr_assert(strstr(rn_error(client), "lost the archive at hub"), "%s", rn_error(client));
    rn_client_destroy(&client);
    node_stop(&leaf);
}

static struct process publish_steadily(const struct node *node, const char *input)
{
    return node_command_start(node, ARGS("pub", "t", "--file", input, "--rate", "2000"));
}

static void expect_exactly(struct process *sub, const char *input)
{
    struct outcome outcome = process_wait(sub);
    cr_assert(!strstr(outcome.err, "gap"), "%s", outcome.err);
    cr_assert(strcmp(outcome.out, scratch_read(input)) == 0, "%s", outcome.err);
}

Test(distant, the_past_from_elsewhere_joins_the_live_stream_exactly)
{
    struct node hub = node_start("hub", RECORD_T, NULL);
    struct node leaf = join("leaf", &hub, ""), source = join("source", &hub, "");
    const char *input = numbered_lines("lines", 4000, 100);
    struct process pub = publish_steadily(&source, input);
    AWAIT(node_figure(&hub, "archive.events") > 100);
    struct process sub = node_sub(&leaf, ARGS("t", "--from", "start", "--count", "4000"));
    struct process recent = node_sub(&leaf, ARGS("t", "--from", "-1h", "--count", "4000"));
    expect_exactly(&sub, input);
    expect_exactly(&recent, input);
    process_wait(&pub);
    node_stop(&source);
    node_stop(&leaf);
    node_stop(&hub);
}

/* The past is more than the client's window, so it is still being read when the rest comes. */
Test(distant, live_events_that_overflow_the_queue_behind_the_past_come_from_the_archive)
{
    struct node hub = node_start("hub", RECORD_T, NULL), leaf = join("leaf", &hub, "");
    output(&hub, ARGS("pub", "t", "--file", numbered_lines("past", 200, 100000)));
    rn_client *client = node_client(&leaf);
    cr_assert_eq(rn_subscribe(client, "t", RN_OPTIONS("from-seq", "0", "queue", "4KiB"), NULL),
                 RN_OK);
    process_finish(publish_steadily(&hub, numbered_lines("live", 1000, 100)));
    for (long i = 0; i < 1200; i++)
        cr_assert_eq(strtol(next_payload(client), NULL, 10), i < 200 ? i + 1 : i - 199);
    cr_assert_eq(node_figure(&leaf, "events.dropped"), 0);
    rn_client_destroy(&client);
    node_stop(&leaf);
    node_stop(&hub);
}

/* The second broker is put far away, so that the subscriber picks the first. */
static struct process subscribe_at_first(const struct node *first, const struct node *second,
                                         const char *option, const char *value)
{
    const char *far = relay_start(second->endpoint, 50 * MILLISECOND);
    struct process sub =
        runnel_start(ARGS("sub", "t", "--broker", scratch_printf("%s,%s", first->endpoint, far),
                          "--count", "3000", option, value));
    process_await_err(&sub, "subscribed");
    return sub;
}

static void fails_over(const char *first_records, const char *second_records, const char *option,
                       const char *value)
{
    struct node hub = node_start("hub", RECORD_T, NULL);
    struct node first = join("first", &hub, first_records);
    struct node second = join("second", &hub, second_records);
    if (!option || strcmp(option, "--from") != 0) {
        output(&hub, ARGS("pub", "t", "too early"));
        AWAIT(!*first_records || node_figure(&first, "archive.events") == 1);
    }
    struct process sub = subscribe_at_first(&first, &second, option, value);
    const char *input = numbered_lines("lines", 3000, 0);
    struct process pub = publish_steadily(&hub, input);
    process_await_out(&sub, "\n300\n");
    process_stop(&first.process, SIGKILL);
    expect_exactly(&sub, input);
    process_wait(&pub);
    node_stop(&second);
    node_stop(&hub);
}

Test(distant, a_plain_subscriber_fails_over_to_another_archive)
{
    fails_over(RECORD_T, RECORD_T, NULL, NULL);
}

Test(distant, a_plain_subscriber_fails_over_between_brokers_without_archives)
{
    fails_over("", "", NULL, NULL);
}

Test(distant, a_subscriber_from_the_past_fails_over_to_another_archive)
{
    fails_over(RECORD_T, RECORD_T, "--from", "start");
}

Test(distant, a_subscriber_from_the_past_fails_over_between_brokers_without_archives)
{
    fails_over("", "", "--from", "start");
}

Test(distant, a_named_subscriber_fails_over_to_another_archive)
{
    fails_over(RECORD_T, RECORD_T, "--name", "n");
}

Test(distant, a_named_subscriber_fails_over_to_a_broker_without_an_archive)
{
    fails_over(RECORD_T, "", "--name", "n");
}

Test(distant, an_archive_that_was_away_cannot_vouch_for_a_failover)
{
    struct node first = node_start("first", RECORD_T, NULL);
    struct node second = node_prepare("second", RECORD_T, NULL);
    struct process sub = runnel_start(
        ARGS("sub", "t", "--broker", scratch_printf("%s,%s", first.endpoint, second.endpoint)));
    process_await_err(&sub, "subscribed");
    node_launch(&second);
    process_stop(&first.process, SIGKILL);
    process_await_err(&sub, "gap: unknown");
    process_stop(&sub, SIGTERM);
    node_stop(&second);
}
