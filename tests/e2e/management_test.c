/* Managing real, linked brokers: --node, link, top, trace, $SYS/ and default names. */
#include "tests/support/node.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <unistd.h>

TestSuite(management, .timeout = 120);

static const char *succeed(const struct node *node, const char *const *arguments)
{
    struct outcome outcome = node_command(node, arguments);
    cr_assert_eq(outcome.status, 0, "%s: %s", arguments[0], outcome.err);
    return outcome.out;
}

static void fail_with(const struct node *node, const char *const *arguments, int status,
                      const char *message)
{
    struct outcome outcome = node_command(node, arguments);
    cr_assert_eq(outcome.status, status, "%s%s", outcome.out, outcome.err);
    assert_contains(outcome.err, message);
}

/* eu/zurich/home - eu/hub - us/hub, each end having dialled the middle. */
struct chain {
    struct node home, middle, far;
};

static struct chain chain_start(const char *in_far)
{
    struct chain chain = {.middle = node_start("eu/hub", NULL, NULL)};
    const char *link = scratch_printf("<link to='%s'/>", chain.middle.endpoint);
    chain.home = node_start("eu/zurich/home", link, NULL);
    chain.far = node_start("us/hub", scratch_printf("%s%s", link, in_far ? in_far : ""), NULL);
    AWAIT(node_command(&chain.home, ARGS("status", "--node", "us/hub")).status == 0);
    AWAIT(node_command(&chain.far, ARGS("status", "--node", "home")).status == 0);
    return chain;
}

static void chain_stop(struct chain *chain)
{
    node_stop(&chain->home);
    node_stop(&chain->far);
    node_stop(&chain->middle);
}

Test(management, a_broker_is_found_by_its_full_name_or_by_an_ending_that_only_it_has)
{
    struct chain chain = chain_start(NULL);
    assert_contains(succeed(&chain.home, ARGS("status", "--json", "--node", "us/hub")),
                    "{\"name\":\"us/hub\"");
    static const char *const spellings[] = {"home", "zurich/home", "eu/zurich/home"};
    for (size_t i = 0; i < 3; i++) {
        assert_contains(succeed(&chain.far, ARGS("status", "--node", spellings[i])),
                        "eu/zurich/home");
        assert_contains(succeed(&chain.home, ARGS("status", "--node", spellings[i])),
                        "eu/zurich/home");
    }
    fail_with(&chain.home, ARGS("status", "--node", "hub"), 2, "may be eu/hub or us/hub");
    fail_with(&chain.far, ARGS("status", "--node", "hume"), 1, "did you mean \"home\"?");
    fail_with(&chain.far, ARGS("topics", "--node", "asia/tokyo/x"), 1, "no broker in reach");
    fail_with(&chain.far, ARGS("link", "remove", "hub", "--node", "*"), 2, "one broker at a time");
    chain_stop(&chain);
}

Test(management, a_distant_cursor_is_listed_and_forgotten)
{
    struct chain chain = chain_start("<record topic='a'/>");
    succeed(&chain.far, ARGS("pub", "a", "1", "--durable"));
    succeed(&chain.far, ARGS("sub", "a", "--name", "reader", "--from", "start", "--count", "1"));
    assert_contains(succeed(&chain.home, ARGS("archive", "cursors", "--node", "us/hub")), "reader");
    AWAIT(
        node_command(&chain.home, ARGS("archive", "forget", "reader", "--node", "us/hub")).status ==
        0);
    fail_with(&chain.home, ARGS("archive", "forget", "reader", "--node", "us/hub"), 1,
              "us/hub: no cursor is named \"reader\"");
    chain_stop(&chain);
}

Test(management, an_answer_of_many_parts_arrives_as_it_would_from_the_broker_itself)
{
    struct chain chain = chain_start(NULL);
    succeed(&chain.far, ARGS("pub", scratch_printf("%0200d/{{payload()}}", 0), "--file",
                             numbered_lines("numbers.txt", 4000, 1)));
    const char *own = succeed(&chain.far, ARGS("topics", "--json"));
    cr_assert_gt(strlen(own), 1 << 20);
    cr_assert(strcmp(own, succeed(&chain.home, ARGS("topics", "--json", "--node", "us/hub"))) == 0);
    chain_stop(&chain);
}

Test(management, a_broker_that_is_lost_before_it_answers_is_named)
{
    struct chain chain = chain_start(NULL);
    process_signal(&chain.far.process, SIGSTOP);
    struct process one = node_command_start(&chain.home, ARGS("status", "--node", "us/hub"));
    struct outcome all = node_command(&chain.home, ARGS("topology"));
    cr_assert_eq(all.status, 1, "%s", all.out);
    assert_contains(all.out, "home");
    assert_contains(all.err, "us/hub was lost");
    struct outcome outcome = process_wait(&one);
    cr_assert_eq(outcome.status, 1);
    assert_contains(outcome.err, "us/hub");
    process_signal(&chain.far.process, SIGCONT);
    chain_stop(&chain);
}

Test(management, an_added_link_carries_events_and_adding_it_again_changes_nothing)
{
    struct node a = node_start("a", NULL, NULL), b = node_start("eu/b", NULL, NULL);
    struct process sub = node_sub(&b, ARGS("t", "--count", "1"));
    cr_assert_str_eq(succeed(&a, ARGS("link", "add", b.endpoint)),
                     scratch_printf("linked to eu/b at %s\n", b.endpoint));
    succeed(&a, ARGS("pub", "t", "across"));
    cr_assert_str_eq(process_wait(&sub).out, "across\n");

    assert_contains(succeed(&a, ARGS("link", "add", b.endpoint + strlen("tcp://"))),
                    "already linked");
    cr_assert_eq(node_figure(&a, "links.0.sent"), 1);
    cr_assert_eq(node_figure(&a, "links.1.sent"), -1);
    assert_contains(succeed(&a, ARGS("link", "list", "--json")),
                    scratch_printf("\"endpoint\":\"%s\",\"dialled\":\"here\"", b.endpoint));
    assert_contains(succeed(&a, ARGS("link", "list", "--json", "--node", "b")),
                    scratch_printf("\"endpoint\":\"%s\",\"dialled\":\"there\"", a.endpoint));
    node_stop(&a);
    node_stop(&b);
}

Test(management, a_link_that_does_not_come_up_says_why)
{
    struct node a = node_start("a", NULL, NULL), late = node_prepare("late", NULL, NULL);
    fail_with(&a, ARGS("link", "add", "tcp://x:0"), 2, "is not an endpoint");
    fail_with(&a, ARGS("link", "add", a.endpoint), 1, "cannot link to itself");
    assert_contains(succeed(&a, ARGS("link", "list")), "none");
    fail_with(&a, ARGS("link", "remove", "late"), 1, "there is no link to \"late\"");

    fail_with(&a, ARGS("link", "add", late.endpoint, "--timeout", "100ms"), 1, "no broker answers");
    node_launch(&late);
    process_await_err(&a.process, "link to late is up");
    node_stop(&a);
    node_stop(&late);
}

Test(management, a_link_is_removed_for_good_from_either_end_by_name_or_endpoint)
{
    struct node a = node_start("eu/a", NULL, NULL), b = node_start("eu/b", NULL, NULL);
    const struct {
        const struct node *at;
        const char *link, *node;
    } ways[] = {{&a, "b", "eu/a"},        {&a, b.endpoint, "eu/a"}, {&b, "eu/a", "eu/b"},
                {&b, a.endpoint, "eu/b"}, {&a, "a", "eu/b"},        {&b, "b", "eu/a"}};
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++) {
        succeed(&a, ARGS("link", "add", b.endpoint));
        AWAIT(node_command(&b, ARGS("status", "--node", "eu/a")).status == 0);
        assert_contains(
            succeed(ways[i].at, ARGS("link", "remove", ways[i].link, "--node", ways[i].node)),
            "removed the link to eu/");
        AWAIT(node_figure(&b, "links.0.sent") == -1);
        cr_assert_eq(node_figure(&a, "links.0.sent"), -1, "it still dials, in way %zu", i);
    }
    node_stop(&a);
    node_stop(&b);
}

Test(management, what_is_queued_on_a_link_arrives_before_it_is_removed)
{
    struct node a = node_start("a", NULL, NULL), b = node_start("b", NULL, NULL);
    succeed(&a, ARGS("link", "add", b.endpoint));
    struct process sub = node_sub(&b, ARGS("t", "--count", "5000"));
    const char *lines = numbered_lines("lines.txt", 5000, 1000);
    process_signal(&b.process, SIGSTOP);
    succeed(&a, ARGS("pub", "t", "--file", lines));
    cr_assert_gt(node_figure(&a, "links.0.queued_bytes"), 0);

    struct process removal = node_command_start(&a, ARGS("link", "remove", "b"));
    process_await_err(&a.process, "removing the link to b");
    process_signal(&b.process, SIGCONT);
    cr_assert_eq(process_wait(&removal).status, 0);
    cr_assert(strcmp(process_wait(&sub).out, scratch_read(lines)) == 0);
    node_stop(&a);
    node_stop(&b);
}

Test(management, top_shows_every_broker_and_link_in_plain_text_in_a_pipe)
{
    struct chain chain = chain_start(NULL);
    const char *out =
        succeed(&chain.home, ARGS("top", "--all", "--every", "100ms", "--count", "2"));
    cr_assert_null(strchr(out, '\033'));
    /* A time, 3 brokers and 4 ends of links, with their headings; twice, with a line between. */
    cr_assert_eq(count_lines(out), 2 * (1 + 4 + 6) + 1, "%s", out);
    assert_contains(out, "\nus/hub ");
    fail_with(&chain.home, ARGS("top", "--node", "nobody"), 1, "no broker in reach");
    chain_stop(&chain);
}

Test(management, top_shows_rates_and_outlasts_a_restart)
{
    struct node node = node_start("a", NULL, NULL);
    struct process top = node_command_start(&node, ARGS("top", "--json", "--every", "100ms"));
    process_await_out(&top, "\"rates\":{\"published\":0");
    succeed(&node, ARGS("pub", "t", "--file", numbered_lines("lines.txt", 1000, 1)));
    AWAIT(node_figure(&node, "rates.published") > 0);
    process_await_out(&top, "\"events\":{\"published\":1000");

    node_stop(&node);
    process_await_out(&top, "\"brokers\":[],\"problems\":[\"");
    node_launch(&node);
    succeed(&node, ARGS("pub", "t", "--file", numbered_lines("few.txt", 7, 1)));
    process_await_out(&top, "\"events\":{\"published\":7,");
    cr_assert_eq(process_stop(&top, SIGINT).status, 0);
    node_stop(&node);
}

Test(management, trace_shows_paths_readers_and_filters_and_publishes_nothing)
{
    struct chain chain = chain_start("<record topic='s/#'/>");
    struct process hot = node_sub(&chain.middle, ARGS("s/+", "--where", "temp > 30"));
    struct process workers = node_sub(&chain.far, ARGS("s/hall", "--group", "workers"));

    AWAIT(node_figure(&chain.home, "links.0.delay") > 0);
    const char *cold = succeed(&chain.home, ARGS("trace", "s/hall", "{\"temp\": 20}"));
    assert_contains(cold, "filters it    subscription of s/+ where temp > 30\n");
    assert_contains(cold, "gets it       archive of s/#\n");
    assert_contains(cold, "gets it       group workers of s/hall\n");
    assert_contains(cold, "path          eu/zurich/home -(");
    assert_contains(strstr(cold, "\nus/hub, 2 hops and "), " ms)-> eu/hub -(");
    assert_contains(cold,
                    "delivered at 1 broker; it is filtered out at 1; there is no interest at 1");
    assert_contains(succeed(&chain.home, ARGS("trace", "s/hall", "{\"temp\": 31}")),
                    "delivered at 2 brokers");
    assert_contains(succeed(&chain.home, ARGS("trace", "s/hall")), "may get it    subscription");
    assert_contains(succeed(&chain.home, ARGS("trace", "other")), "It goes nowhere");
    assert_contains(succeed(&chain.home, ARGS("trace", "s/x", "--json")),
                    "{\"name\":\"us/hub\",\"hops\":2,\"verdict\":\"gets\"");
    fail_with(&chain.home, ARGS("trace", "s/#"), 2, "s/#");

    cr_assert_str_empty(process_stop(&hot, SIGTERM).out);
    cr_assert_str_empty(process_stop(&workers, SIGTERM).out);
    cr_assert_eq(node_figure(&chain.far, "archive.events"), 0);
    chain_stop(&chain);
}

Test(management, a_limited_link_ends_a_trace_and_keeps_its_limits_when_added_again)
{
    struct node hub = node_start("hub", NULL, NULL);
    struct node site = node_start(
        "site", scratch_printf("<link to='%s' export='s/#' prefix='one'/>", hub.endpoint), NULL);
    process_await_err(&hub.process, "link to site is up");
    fail_with(&hub, ARGS("link", "remove", "site"), 1, "remove it there");
    assert_contains(succeed(&hub, ARGS("topology")), ", limited\n");
    succeed(&site, ARGS("link", "remove", "hub"));
    succeed(&site, ARGS("link", "add", hub.endpoint));

    struct process sub = node_sub(&hub, ARGS("#"));
    AWAIT(strstr(succeed(&site, ARGS("trace", "s/hall")),
                 "gets it       link to hub, as one/s/hall, for s/#\n"));
    assert_contains(succeed(&site, ARGS("trace", "private")),
                    "filters it    link to hub, which does not export it\n");
    process_stop(&sub, SIGTERM);
    node_stop(&site);
    node_stop(&hub);
}

Test(management, statistics_are_published_only_for_who_wants_them_and_count_for_nothing)
{
    struct chain chain = chain_start("<record topic='$SYS/brokers/us/#'/>");
    cr_assert_str_eq(
        succeed(&chain.far, ARGS("sub", "$SYS/brokers/eu/zurich/home/stats", "--count", "2",
                                 "--select", "name, sessions, events.published, events.delivered")),
        "{\"name\":\"eu/zurich/home\",\"sessions\":0,\"published\":0,\"delivered\":0}\n"
        "{\"name\":\"eu/zurich/home\",\"sessions\":0,\"published\":0,\"delivered\":0}\n");
    AWAIT(node_figure(&chain.far, "archive.events") > 0);
    cr_assert_null(strstr(succeed(&chain.middle, ARGS("topics", "$SYS/#")), "eu/hub"));
    const struct node *nodes[] = {&chain.home, &chain.middle, &chain.far};
    for (size_t i = 0; i < 3; i++) {
        cr_assert_eq(node_figure(nodes[i], "events.published"), 0, "%s", nodes[i]->name);
        cr_assert_eq(node_figure(nodes[i], "events.delivered"), 0, "%s", nodes[i]->name);
    }
    chain_stop(&chain);
}

static const char *name_in_log(const char *log)
{
    const char *end = strstr(log, " is ready"), *start = end;
    cr_assert_not_null(end, "%s", log);
    while (start[-1] != ' ')
        start--;
    return scratch_printf("%.*s", (int)(end - start), start);
}

static const char *unnamed_config(const char *file, const char *attribute, const char *link)
{
    return scratch_write(file,
                         scratch_printf("<runnel><broker %s data='%s.data'>%s</broker></runnel>",
                                        attribute, file, link));
}

Test(management, unnamed_brokers_of_one_host_can_link)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const char *endpoint = free_endpoint(), *link = scratch_printf("<link to='%s'/>", endpoint);
    struct process hub = runnel_start(
        ARGS("run", unnamed_config("hub.xml", scratch_printf("listen='%s'", endpoint), "")));
    const char *name = scratch_printf("%.55s-%s", host, strrchr(endpoint, ':') + 1);
    const char *config = unnamed_config("ipc.xml", "listen='ipc://socket'", link), *names[2];
    for (size_t i = 0; i < 2; i++) {
        struct process leaf = runnel_start(ARGS("run", config));
        process_await_err(&leaf, scratch_printf("link to %s is up", name));
        process_await_err(&leaf, " is ready");
        names[i] = name_in_log(process_stop(&leaf, SIGTERM).err);
    }
    cr_assert_str_eq(names[0], names[1]);

    config = unnamed_config("once.xml", "", link);
    for (size_t i = 0; i < 2; i++)
        names[i] = name_in_log(runnel(ARGS("run", config, "--once")).err);
    cr_assert_str_neq(names[0], names[1]);
    cr_assert_eq(process_stop(&hub, SIGTERM).status, 0);
}
