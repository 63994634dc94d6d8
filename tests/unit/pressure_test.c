/* Slow subscribers, on a virtual clock. */
#include "broker/session.h"
#include "broker/state.h"
#include "tests/support/rig.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>

static struct rig rig;

static void stop(void)
{
    rig_stop(&rig);
}

TestSuite(pressure, .init = cr_redirect_stderr, .fini = stop);

static struct rig_client *slow_subscriber(const char *pattern, const char *policy)
{
    struct rig_client *client = rig_subscriber(
        &rig, pattern,
        policy ? RN_OPTIONS("queue", "256KiB", "slow", policy) : RN_OPTIONS("queue", "256KiB"));
    client->reads = false;
    return client;
}

static bool is_paused(const struct rig_client *publisher)
{
    return publisher->session->inbound.waiting.count > 0;
}

static void catch_up(struct rig_client *subscriber)
{
    subscriber->reads = true;
    rig_settle(&rig);
}

static void assert_accounted_for(const struct rig_client *subscriber, uint64_t published)
{
    cr_assert_eq(subscriber->events + subscriber->missed, published);
    cr_assert_not(subscriber->out_of_order);
    cr_assert_not(subscriber->unaccounted, "a gap notice came after the loss that it covers");
}

/* Publishes a batch every step, and returns for how long the publisher was paused. */
static int64_t publish_for(struct rig_client *publisher, const char *topic, int64_t duration,
                           struct rig_client *trickling)
{
    int64_t paused = 0;
    for (int64_t passed = 0; passed < duration; passed += 50 * MILLISECOND) {
        rig_flood(publisher, topic, 1);
        if (trickling)
            rig_credit(trickling, 4 * KIB);
        rig_advance(&rig, 50 * MILLISECOND);
        paused += is_paused(publisher) ? 50 * MILLISECOND : 0;
    }
    return paused;
}

Test(pressure, a_short_stall_pauses_the_publisher_and_loses_nothing)
{
    rig_start(&rig, NULL);
    struct rig_client *fast = rig_subscriber(&rig, "t", NULL), *slow = slow_subscriber("t", NULL);
    struct rig_client *publisher = rig_connect(&rig);
    cr_assert_lt(rig_flood(publisher, "t", 200), 200);
    rig_advance(&rig, 700 * MILLISECOND);
    cr_assert(is_paused(publisher));

    catch_up(slow);
    cr_assert_eq(slow->events, publisher->counter);
    cr_assert_eq(fast->events, publisher->counter);
    cr_assert_eq(slow->gaps + fast->gaps, 0);
}

Test(pressure, a_sole_subscriber_sets_the_pace_for_as_long_as_it_makes_progress)
{
    rig_start(&rig, NULL);
    struct rig_client *slow = slow_subscriber("t", NULL), *publisher = rig_connect(&rig);
    cr_assert_gt(publish_for(publisher, "t", 30 * SECOND, slow), 25 * SECOND);
    catch_up(slow);
    cr_assert_eq(slow->events, publisher->counter);
    cr_assert_eq(slow->gaps, 0);
}

Test(pressure, a_sole_subscriber_that_stalls_meets_its_policy_after_ten_seconds)
{
    rig_start(&rig, NULL);
    struct rig_client *stuck = slow_subscriber("t", NULL), *publisher = rig_connect(&rig);
    rig_flood(publisher, "t", 200);
    rig_advance(&rig, 9 * SECOND);
    cr_assert(is_paused(publisher));
    rig_advance(&rig, 2 * SECOND);
    cr_assert_eq(rig_flood(publisher, "t", 200), 200);

    catch_up(stuck);
    cr_assert_eq(stuck->gaps, 1);
    assert_accounted_for(stuck, publisher->counter);
    cr_assert_eq(rig.broker->counters.dropped, stuck->missed);
    cr_assert_eq(stuck->last_counter, publisher->counter, "the newest events are the ones kept");
}

Test(pressure, one_that_stays_slow_costs_the_others_one_second_in_all)
{
    rig_start(&rig, NULL);
    struct rig_client *fast = rig_subscriber(&rig, "t", NULL), *slow = slow_subscriber("t", NULL);
    struct rig_client *publisher = rig_connect(&rig);
    int64_t paused = publish_for(publisher, "t", 25 * SECOND, slow);
    cr_assert(paused > 700 * MILLISECOND && paused <= SECOND, "paused for %ld ns", paused);
    cr_assert_eq(fast->events, publisher->counter);

    catch_up(slow);
    cr_assert_gt(slow->missed, 0);
    assert_accounted_for(slow, publisher->counter);
}

Test(pressure, a_subscriber_of_another_topic_counts_as_waiting)
{
    rig_start(&rig, NULL);
    struct rig_client *other = rig_subscriber(&rig, "other", NULL), *publisher = rig_connect(&rig);
    slow_subscriber("t", NULL);
    rig_flood(publisher, "t", 200);
    rig_publish(publisher, "other", "urgent", 1, 0);
    cr_assert_eq(other->events, 0);
    rig_advance(&rig, SECOND);
    cr_assert_str_eq(rig_log(other), "urgent");
}

Test(pressure, only_the_publishers_that_feed_a_full_subscription_are_paused)
{
    rig_start(&rig, NULL);
    struct rig_client *picky =
        rig_subscriber(&rig, "t", RN_OPTIONS("queue", "64KiB", "where", "payload() <> 'skip'"));
    picky->reads = false;
    struct rig_client *feeder = rig_connect(&rig), *bystander = rig_connect(&rig);
    rig_flood(feeder, "t", 200);
    cr_assert(is_paused(feeder));

    cr_assert_eq(rig_flood(bystander, "elsewhere", 100), 100);
    rig_publish(bystander, "t", "skip", 1, 0);
    cr_assert_not(is_paused(bystander));
}

Test(pressure, latest_keeps_the_last_event_of_every_topic)
{
    rig_start(&rig, NULL);
    struct rig_client *slow = slow_subscriber("#", "latest"), *publisher = rig_connect(&rig);
    rig_flood(publisher, "bulk", 18);
    rig_publish(publisher, "door", "open", 1, 0);
    rig_publish(publisher, "door", "shut", 1, 0);
    rig_publish(publisher, "lamp", "on", 1, 0);
    rig_flood(publisher, "bulk", 200);
    rig_advance(&rig, 11 * SECOND);
    rig_flood(publisher, "bulk", 50);

    catch_up(slow);
    cr_assert_str_eq(rig_log(slow), scratch_printf("[gap %lu] shut on", slow->missed));
    assert_accounted_for(slow, publisher->counter);
}

Test(pressure, disconnect_says_what_was_lost_and_ends_the_subscription)
{
    rig_start(&rig, NULL);
    struct rig_client *slow = slow_subscriber("t", "disconnect"), *publisher = rig_connect(&rig);
    rig_flood(publisher, "t", 200);
    rig_advance(&rig, 11 * SECOND);
    catch_up(slow);
    cr_assert(slow->gaps == 1 && slow->ends == 1);
    cr_assert_not_null(strstr(slow->reason, "too slow"));
    cr_assert_eq(rig.broker->subscriptions.count, 0);
}

Test(pressure, a_stuck_subscriber_holds_no_more_than_its_queue)
{
    rig_start(&rig, NULL);
    struct rig_client *publisher = rig_connect(&rig);
    slow_subscriber("t", NULL);
    rig_flood(publisher, "t", 200);
    rig_advance(&rig, 11 * SECOND);
    const struct queue *queue =
        &LIST_ITEM(rig.broker->subscriptions.first, struct subscription, in_broker)->queue;
    for (int i = 0; i < 2000; i++) {
        rig_publish(publisher, "t", "a small event", i % 7 ? 1 : 500, 0);
        cr_assert_leq(queue_size(queue), 256 * KIB);
    }
}

Test(pressure, a_slow_subscriber_of_a_recorded_topic_loses_nothing_and_slows_nobody)
{
    rig_start(&rig, "<record topic='t'/>");
    struct rig_client *slow = slow_subscriber("t", NULL), *publisher = rig_connect(&rig);
    for (int round = 0; round < 5; round++) {
        cr_assert_eq(rig_flood(publisher, "t", 60), 60);
        cr_assert_not(is_paused(publisher));
        rig_credit(slow, MIB);
    }
    catch_up(slow);
    cr_assert_eq(slow->gaps, 0);
    assert_accounted_for(slow, publisher->counter);
    cr_assert_eq(slow->last_seq, publisher->counter);
}

Test(pressure, of_a_mixed_stream_only_what_is_not_recorded_is_lost)
{
    rig_start(&rig, "<record topic='kept'/>");
    struct rig_client *slow = slow_subscriber("#", NULL), *publisher = rig_connect(&rig);
    rig_flood(publisher, "passing", 200);
    rig_advance(&rig, 11 * SECOND);
    for (int i = 0; i < 100; i++) {
        rig_publish(publisher, "kept", "k", 1, 0);
        rig_flood(publisher, "passing", 1);
    }
    catch_up(slow);
    assert_accounted_for(slow, publisher->counter);
    unsigned kept = 0;
    for (const char *log = rig_log(slow); (log = strchr(log, 'k')); log++)
        kept++;
    cr_assert_eq(kept, 100);
}
