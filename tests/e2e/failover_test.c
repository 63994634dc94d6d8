/* What a subscriber is told when brokers die or fall silent under it, with real brokers. */
#include "connectors/wire/message.h"
#include "tests/support/node.h"
#include "tests/support/relay.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define RECORD "<record topic='t'/>"
#define TWO_COPIES "<record topic='t' copies='2'/>"

enum {
    PUBLISHERS = 3,
    EACH = 600,
};

static struct node join(const char *name, const struct node *to, const char *rest)
{
    struct node node =
        node_start(name, scratch_printf("<link to='%s'/>%s", to->endpoint, rest), NULL);
    process_await_err(&node.process, "is up");
    return node;
}

/* The second is put far away, so that a client picks the first. */
static const char *both(const struct node *first, const struct node *second)
{
    return scratch_printf("%s,%s", first->endpoint,
                          relay_start(second->endpoint, 50 * MILLISECOND));
}

static struct process subscribe(const char *brokers, int count)
{
    struct process sub =
        runnel_start(ARGS("sub", "t", "--broker", brokers, "--count", scratch_printf("%d", count)));
    process_await_err(&sub, "subscribed");
    return sub;
}

static void publish_at(const struct node *node, const char *topic, const char *text)
{
    cr_assert_eq(node_command(node, ARGS("pub", topic, text)).status, 0);
}

/* Each publisher's lines have a width of their own, and count from 1. */
static void assert_all_in_order(const char *lines)
{
    long last[PUBLISHERS] = {0};
    for (const char *line = lines; *line; line = strchr(line, '\n') + 1) {
        size_t publisher = strcspn(line, "\n") / 10 - 1;
        if (publisher >= PUBLISHERS || strtol(line, NULL, 10) != ++last[publisher])
            cr_assert_fail("out of turn: %.40s", line);
    }
    cr_assert_eq(count_lines(lines), PUBLISHERS * EACH);
}

/* Two publishers move with the subscriber, and one is at the second broker all along. */
static void survives_under_load(struct node *first, struct node *second, int signal)
{
    const char *brokers = both(first, second);
    struct process sub = subscribe(brokers, PUBLISHERS * EACH), pubs[PUBLISHERS];
    for (size_t i = 0; i < PUBLISHERS; i++) {
        const char *input = numbered_lines(scratch_printf("lines%zu", i), EACH, 15 + 10 * i);
        pubs[i] = runnel_start(ARGS("pub", "t", "--broker", i ? brokers : second->endpoint,
                                    "--file", input, "--rate", "1000"));
    }
    AWAIT(count_lines(process_out(&sub)) > EACH / 2);
    process_signal(&first->process, signal);
    struct outcome outcome = process_wait(&sub);
    cr_assert(!strstr(outcome.err, "gap"), "%s", outcome.err);
    assert_all_in_order(outcome.out);
    for (size_t i = 0; i < PUBLISHERS; i++)
        process_wait(&pubs[i]); /* With one archive left, its last events are refused. */
    process_stop(&first->process, SIGKILL);
    node_stop(second);
}

Test(failover, with_copies_a_silent_broker_costs_several_publishers_nothing)
{
    struct node first = node_start("first", TWO_COPIES, NULL);
    struct node second = join("second", &first, TWO_COPIES);
    survives_under_load(&first, &second, SIGSTOP);
}

Test(failover, with_copies_the_death_of_a_cluster_s_leader_costs_nothing)
{
    struct node first = node_start("eu/zurich/first", TWO_COPIES, NULL);
    struct node second = join("eu/zurich/second", &first, TWO_COPIES);
    survives_under_load(&first, &second, SIGKILL);
}

Test(failover, with_copies_a_move_to_another_cluster_costs_nothing)
{
    struct node first = node_start("eu/zurich/first", TWO_COPIES, NULL);
    struct node second = join("us/boston/second", &first, TWO_COPIES);
    survives_under_load(&first, &second, SIGKILL);
}

Test(failover, with_copies_a_move_within_a_cluster_that_has_neighbours_costs_nothing)
{
    struct node second = node_start("eu/zurich/second", TWO_COPIES, NULL);
    struct node near = join("eu/bern/near", &second, ""), far = join("us/far", &near, "");
    struct node first = join("eu/zurich/first", &second, TWO_COPIES);
    survives_under_load(&first, &second, SIGKILL);
    node_stop(&far);
    node_stop(&near);
}

static bool moves_without_a_gap(const char *cluster)
{
    struct node first = node_start(scratch_printf("%s/first", cluster), RECORD, NULL);
    struct node second = join(scratch_printf("%s/second", cluster), &first, RECORD);
    rn_client *client = rn_client_new();
    cr_assert_eq(rn_connect(client, both(&first, &second)), RN_OK);
    cr_assert_eq(rn_subscribe(client, "t", NULL, NULL), RN_OK);
    publish_at(&first, "t", "1");
    cr_assert_str_eq(next_payload(client), "1");
    AWAIT(node_figure(&first, "archive.backlog") == 0);
    const rn_event *event;
    cr_assert_eq(rn_next(client, 1000, &event), RN_TIMEOUT, "longer than a lease");
    process_stop(&first.process, SIGKILL);
    publish_at(&second, "t", "2");
    rn_status status = rn_next(client, 30000, &event);
    cr_assert_eq(status == RN_GAP ? rn_next(client, 30000, &event) : status, RN_OK);
    cr_assert(bytes_are((struct bytes){rn_event_payload(event), rn_event_size(event)}, "2"));
    rn_client_destroy(&client);
    node_stop(&second);
    return status == RN_OK;
}

/* A machine that stands still for most of a lease makes it lapse, and then the gap is right. */
Test(failover, a_replica_that_had_sent_everything_dies_without_a_gap)
{
    cr_assert(moves_without_a_gap("eu") || moves_without_a_gap("us") || moves_without_a_gap("au"));
}

Test(failover, events_that_only_the_dead_broker_had_are_a_gap)
{
    struct node first = node_start("first", RECORD, NULL), second = join("second", &first, RECORD);
    rn_client *client = rn_client_new();
    cr_assert_eq(rn_connect(client, both(&first, &second)), RN_OK);
    cr_assert_eq(rn_subscribe(client, "t", NULL, NULL), RN_OK);
    process_signal(&second.process, SIGSTOP);
    const char *input = numbered_lines("lines", 60, 100000); /* More than a window. */
    cr_assert_eq(node_command(&first, ARGS("pub", "t", "--file", input)).status, 0);
    next_payload(client);
    process_stop(&first.process, SIGKILL);
    process_signal(&second.process, SIGCONT);
    const rn_event *event;
    rn_status status;
    while ((status = rn_next(client, 20000, &event)) == RN_OK)
        continue;
    cr_assert_eq(status, RN_GAP);
    rn_client_destroy(&client);
    node_stop(&second);
}

/* The subscriber never reads the withdrawal, as it goes with the connection. */
Test(failover, events_confirmed_while_the_subscriber_was_not_looking_are_a_gap)
{
    struct node first = node_start("first", RECORD, NULL), second = join("second", &first, RECORD);
    struct process sub = subscribe(both(&first, &second), 1000);
    process_signal(&sub, SIGSTOP);
    process_signal(&second.process, SIGSTOP);
    publish_at(&first, "t", "1");
    process_stop(&first.process, SIGKILL);
    process_signal(&second.process, SIGCONT);
    process_await_err(&second.process, "is down");
    process_signal(&sub, SIGCONT);
    process_await_err(&sub, "gap: unknown");
    process_stop(&sub, SIGTERM);
    node_stop(&second);
}

Test(failover, another_broker_that_dies_at_the_same_time_is_a_gap)
{
    struct node first = node_start("first", TWO_COPIES, NULL);
    struct node second = join("second", &first, TWO_COPIES), other = join("other", &second, "");
    struct process sub = subscribe(both(&first, &second), 1);
    process_stop(&first.process, SIGKILL);
    process_stop(&other.process, SIGKILL);
    process_await_err(&sub, "gap: unknown");
    process_stop(&sub, SIGTERM);
    node_stop(&second);
}

Test(failover, without_copies_a_silent_broker_is_a_gap_and_the_rest_arrives)
{
    struct node first = node_start("eu/first", RECORD, NULL);
    struct node second = join("us/second", &first, RECORD);
    struct process sub = subscribe(both(&first, &second), 2);
    publish_at(&second, "t", "1");
    process_await_out(&sub, "1\n");
    process_signal(&first.process, SIGSTOP);
    int64_t stopped_at = clock_steady();
    publish_at(&second, "t", "2");
    clock_sleep_until(stopped_at + ASSURANCE_LEASE + 50 * MILLISECOND); /* The silence itself. */
    process_stop(&first.process, SIGKILL);
    struct outcome outcome = process_wait(&sub);
    cr_assert_str_eq(outcome.out, "1\n2\n");
    assert_contains(outcome.err, "gap: unknown");
    node_stop(&second);
}

Test(failover, a_subscriber_from_the_past_gets_what_reaches_a_distant_archive_long_after)
{
    struct node hub = node_prepare("hub", RECORD, NULL);
    struct node van =
        node_start("van", scratch_printf("<link to='%s'/>" RECORD, hub.endpoint), NULL);
    publish_at(&van, "t", "backlog");
    node_stop(&van);

    /* As the pattern is only partly recorded, live events wait until the past has been read. */
    node_launch(&hub);
    struct node leaf = join("leaf", &hub, "");
    AWAIT(node_command(&leaf, ARGS("replay", "t")).status == 0);
    struct process sub = node_sub(&leaf, ARGS("#", "--from", "start", "--count", "4"));
    publish_at(&hub, "u", "unrecorded");
    process_await_out(&sub, "unrecorded\n");
    publish_at(&hub, "t", "live");
    node_launch(&van);
    process_await_out(&sub, "backlog\n");
    publish_at(&hub, "t", "last");
    cr_assert_str_eq(process_wait(&sub).out, "unrecorded\nlive\nbacklog\nlast\n");
    node_stop(&van);
    node_stop(&leaf);
    node_stop(&hub);
}
