/* Links that limit and rename what crosses them. */
#include "tests/support/node.h"

#include <criterion/criterion.h>
#include <signal.h>

static struct node dial(const char *name, const struct node *to, const char *attributes)
{
    struct node node =
        node_start(name, scratch_printf("<link to='%s' %s/>", to->endpoint, attributes), NULL);
    process_await_err(&node.process, scratch_printf("link to %s is up", to->name));
    process_await_err(&to->process, scratch_printf("link to %s is up", name));
    return node;
}

static void say(const struct node *node, const char *topic, const char *text)
{
    cr_assert_eq(node_command(node, ARGS("pub", topic, text)).status, 0);
}

static struct process watch(const struct node *node, const char *pattern, const char *count)
{
    return node_sub(node, ARGS(pattern, "--select", "topic() AS t", "--count", count));
}

Test(border, only_the_listed_topics_cross_and_they_are_renamed_both_ways)
{
    struct node hub = node_start("hub", NULL, NULL);
    struct node site = dial("site", &hub, "export='sensors/# alarms/+' import='cmd/#' prefix='s1'");
    struct process at_hub = watch(&hub, "#", "2");
    say(&site, "private/diary", "1");
    say(&site, "sensors/hall", "2");
    say(&site, "alarms/fire/deep", "3");
    say(&site, "alarms/fire", "4");
    cr_assert_str_eq(process_wait(&at_hub).out,
                     "{\"t\":\"s1/sensors/hall\"}\n{\"t\":\"s1/alarms/fire\"}\n");

    struct process at_site = watch(&site, "#", "1");
    say(&hub, "cmd/unprefixed", "5");
    say(&hub, "s1/other", "6");
    say(&hub, "s1/cmd/reset", "7");
    cr_assert_str_eq(process_wait(&at_site).out, "{\"t\":\"cmd/reset\"}\n");
    cr_assert(node_figure(&site, "links.0.sent") == 2 && node_figure(&hub, "links.0.sent") == 1);
    node_stop(&site);
    node_stop(&hub);
}

Test(border, a_condition_is_confirmed_and_applied_two_borders_and_two_links_away)
{
    struct node hub = node_start("hub", NULL, NULL);
    struct node left = dial("left", &hub, "prefix='left/' import=''");
    struct node right = dial("right", &hub, "export=''");
    struct node source = dial("source", &left, ""), sink = dial("sink", &right, "");
    struct process sub =
        node_sub(&sink, ARGS("left/t", "--where", "payload() > 98", "--count", "2"));
    node_command(&source, ARGS("pub", "t", "--file", numbered_lines("lines", 100, 0)));
    struct outcome outcome = process_wait(&sub);
    cr_assert_str_eq(outcome.out, "99\n100\n");
    cr_assert_str_eq(outcome.err, "subscribed\n");
    cr_assert_eq(node_figure(&source, "links.0.sent"), 2);

    sub = node_sub(&sink, ARGS("+/t", "--where", "topic(1) = 'left'"));
    say(&source, "t", "by its new name");
    process_await_out(&sub, "by its new name");
    process_stop(&source.process, SIGKILL);
    process_await_err(&sub, "gap: unknown");
    process_stop(&sub, SIGTERM);
    node_stop(&sink);
    node_stop(&right);
    node_stop(&left);
    node_stop(&hub);
}

Test(border, a_request_is_answered_across_it)
{
    struct node hub = node_start("hub", NULL, NULL);
    struct node site = dial("site", &hub, "export='' import='lamp' prefix='s1'");
    rn_client *lamp = node_client(&site), *caller = node_client(&hub);
    const rn_event *request, *reply;
    cr_assert_eq(rn_subscribe(lamp, "lamp", NULL, NULL), RN_OK);
    cr_assert_eq(rn_request(caller, "s1/lamp", "on", 2, 0, &reply), RN_TIMEOUT);
    cr_assert_eq(rn_next(lamp, 30000, &request), RN_OK);
    cr_assert_eq(rn_reply(lamp, request, "done", 4), RN_OK);
    AWAIT(node_figure(&hub, "events.delivered") == 2);
    rn_client_destroy(&lamp);
    rn_client_destroy(&caller);
    node_stop(&site);
    node_stop(&hub);
}

Test(border, in_a_loop_an_event_is_still_delivered_once)
{
    struct node a = node_start("a", NULL, NULL), b = dial("b", &a, "");
    struct node c =
        node_start("c",
                   scratch_printf("<link to='%s' export='#'/><link to='%s' export='#'/>",
                                  a.endpoint, b.endpoint),
                   NULL);
    process_await_err(&c.process, "link to a is up");
    process_await_err(&c.process, "link to b is up");
    struct process sub = node_sub(&c, ARGS("t", "--count", "3"));
    say(&a, "t", "1");
    process_await_out(&sub, "1");
    say(&b, "t", "2");
    process_await_out(&sub, "2");
    say(&c, "t", "3");
    cr_assert_str_eq(process_wait(&sub).out, "1\n2\n3\n");
    node_stop(&c);
    node_stop(&b);
    node_stop(&a);
}

Test(border, wrong_terms_are_mistakes_in_the_config)
{
    struct node node =
        node_prepare("a", "\n<link to='tcp://127.0.0.1:1' export='a/#/b' prefix='x/+'/>", NULL);
    struct outcome outcome = runnel(ARGS("check", node.config));
    cr_assert_eq(outcome.status, 2);
    cr_assert(strstr(outcome.err, "# must come last") && strstr(outcome.err, "wildcards"), "%s",
              outcome.err);
}
