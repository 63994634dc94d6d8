/* Deployed slets that move: by command, and when a node dies, hangs, changes or is overloaded. */
#include "base/clock.h"
#include "tests/support/crew.h"

#include <criterion/criterion.h>
#include <signal.h>

TestSuite(migration, .timeout = 120);

#define TELL "<omega name='tell' kind='publish' in='done' topic='out' on='boss'/>"
#define COUNT(attributes)                                                                          \
    "<pi name='count' kind='lua' script='count.lua' in='raw' out='done' needs='w' " attributes "/" \
    ">"
#define FED "<alpha name='feed' kind='subscribe' topic='in' out='raw' on='boss'/>" COUNT("")
#define LISTENING                                                                                  \
    "<alpha name='ear' kind='subscribe' topic='in' out='raw' together='t'/>" COUNT("together='t'")

static struct node boss, hands[2];
static rn_client *out;

static void start(const char *in_boss, const char *slets)
{
    boss = node_start("boss", in_boss, NULL);
    hands[0] = hand_start(&boss, "a", "w", "<host/>");
    hands[1] = hand_start(&boss, "b", "w", "<host/>");
    out = listener_at(&boss, "out");
    must(&boss,
         ARGS("deploy", mesh_file(scratch_printf("<mesh name='m'>%s" TELL "</mesh>", slets))));
}

static void finish(void)
{
    expect_silence(out, 200);
    rn_client_destroy(&out);
    for (struct node *each = hands; each < hands + 2; each++) {
        if (each->process.id)
            node_stop(each);
    }
    node_stop(&boss);
}

static struct node *host_of(const char *fragment)
{
    AWAIT(*fragment_node(&boss, fragment));
    return &hands[*fragment_node(&boss, fragment) == 'b'];
}

static void move_while_publishing(void)
{
    int n = 0;
    for (int round = 0; round < 4; round++) {
        struct process move = node_command_start(&boss, ARGS("move", "@m/count"));
        do {
            node_publish_range(&boss, n + 1, n + 5);
            n += 5;
        } while (process_is_running(&move));
        assert_contains(process_finish(move), "@m/count on ");
    }
    expect_counted(out, 1, n);
}

Test(migration, by_command_it_takes_its_state_along_and_loses_and_doubles_nothing)
{
    start(NULL, FED);
    move_while_publishing();
    cr_assert_str_eq(must(&boss, ARGS("move", "@m/count", "b")), "@m/count on b");
    must_refuse(&boss, ARGS("move", "@m/count", "boss"), "it lacks the tag \"w\"");
    must_refuse(&boss, ARGS("move", "@m/feed", "a"), "it is pinned");
    must_refuse(&boss, ARGS("move", "@m/nobody"), "no slet \"nobody\"");
    cr_assert_eq(node_command(&boss, ARGS("move", "count")).status, 2);
    finish();
}

/* The channel's home is with its writer, which is also the slet that moves. */
#define GATED                                                                                      \
    "<alpha kind='subscribe' topic='in' out='all' on='boss'/>"                                     \
    "<pi name='gate' kind='where' test='n > 0' in='all' out='raw' needs='w'/>" COUNT("")

Test(migration, what_is_fed_to_a_channel_outlasts_the_moves_of_its_writer_and_its_reader)
{
    start(NULL, GATED);
    int n = 0;
    for (int round = 0; round < 6; round++) {
        struct process move =
            node_command_start(&boss, ARGS("move", round % 2 ? "@m/count" : "@m/gate"));
        do {
            node_publish_range_to(&boss, "@m/raw", n + 1, n + 5);
            n += 5;
        } while (process_is_running(&move));
        assert_contains(process_finish(move), " on ");
    }
    node_publish_range_to(&boss, "@m/raw", n + 1, n + 1000);
    must(&boss, ARGS("undeploy", "m"));
    expect_counted(out, 1, n + 1000);
    finish();
}

Test(migration, what_is_fed_to_a_channel_outlasts_the_death_of_its_home)
{
    start(NULL, GATED);
    struct node *dying = host_of("gate");
    node_publish_range_to(&boss, "@m/raw", 1, 100);
    process_stop(&dying->process, SIGKILL);
    node_publish_range_to(&boss, "@m/raw", 101, 200);
    expect_counted(out, 1, 200);
    finish();
}

Test(migration, undeploy_drains_what_was_fed_and_its_rejects_are_counted)
{
    boss = node_start("boss", NULL, NULL);
    hands[0] = hand_start(&boss, "a", "w", "<host/>");
    out = listener_at(&boss, "out");
    must(&boss,
         ARGS("deploy", mesh_file("<type name='t'><field name='n' type='int'/></type>"
                                  "<mesh name='m'><channel name='raw' type='t' rejects='bad'/>"
                                  "<channel name='bad' buffer='all'/>" GATED TELL "</mesh>")));
    must(&boss, ARGS("pub", "@m/raw", "{\"n\":\"many\"}"));
    AWAIT(strstr(must(&boss, ARGS("pull", "@m/bad")), "many"));
    AWAIT(strstr(must(&boss, ARGS("status", "--json")), "\"rejected\":1"));
    node_publish_range_to(&boss, "@m/raw", 1, 5000);
    must(&boss, ARGS("undeploy", "m"));
    expect_counted(out, 1, 5000);
    finish();
}

Test(migration, a_channel_that_can_be_fed_is_still_pulled_through_and_has_a_known_type)
{
    start(NULL, "<channel name='raw' buffer='last 9'/>"
                "<alpha kind='subscribe' topic='in' out='raw' together='t' needs='w'/>"
                "<pi kind='where' test='n > 1' in='raw' out='hot' together='t'/>"
                "<pi kind='convert' from='application/json' to='application/xml' in='hot' "
                "out='xml' together='t'/>"
                "<pi kind='convert' to='application/json' in='xml' out='done' together='t'/>");
    node_publish_range_to(&boss, "@m/raw", 1, 2);
    assert_contains(next_payload(out), "2");
    cr_assert_str_eq(must(&boss, ARGS("pull", "@m/hot")), "{\"n\":2}");
    finish();
}

Test(migration, a_setting_goes_along)
{
    start(NULL, "<alpha kind='subscribe' topic='in' out='raw' on='boss'/>"
                "<pi name='gate' kind='where' test='n > 0' in='raw' out='done' needs='w'/>");
    must(&boss, ARGS("set", "@m/gate", "test=n > 2"));
    must(&boss, ARGS("move", "@m/gate"));
    node_publish_range(&boss, 1, 3);
    cr_assert_str_eq(next_payload(out), "{\"n\":3}");
    finish();
}

Test(migration, a_service_keeps_its_buffer_and_its_sessions)
{
    start(NULL, "<alpha kind='subscribe' topic='in' out='done' on='boss'/>"
                "<channel name='done' buffer='last 100'/>"
                "<service name='sum' kind='query' in='done' select='sum(n) AS n' needs='w'/>");
    node_publish_range(&boss, 1, 3);
    struct process watch = node_command_start(&boss, ARGS("call", "@m/sum", "--watch"));
    process_await_out(&watch, "{\"n\":6}");
    must(&boss, ARGS("move", "@m/sum"));
    node_publish_range(&boss, 4, 4);
    process_await_out(&watch, "{\"n\":10}");
    cr_assert_str_eq(must(&boss, ARGS("call", "@m/sum")), "{\"n\":10}");
    process_stop(&watch, SIGTERM);
    for (int i = 0; i < 4; i++)
        next_payload(out);
    finish();
}

Test(migration, a_source_moves_only_if_its_topic_is_recorded)
{
    start(NULL, LISTENING);
    must_refuse(&boss, ARGS("move", "@m/count"), "have a node record that");
    finish();
}

Test(migration, a_source_takes_up_a_recorded_topic_where_it_left_off)
{
    start("<record topic='in'/>", LISTENING);
    move_while_publishing();
    finish();
}

Test(migration, when_its_node_dies_it_goes_on_elsewhere_from_the_record_and_its_checkpoint)
{
    start("<record topic='in'/>", LISTENING);
    node_publish_range(&boss, 1, 100);
    expect_counted(out, 1, 100);
    struct node *dying = host_of("ear");
    node_publish_range(&boss, 101, 200);
    process_stop(&dying->process, SIGKILL);
    node_publish_range(&boss, 201, 300);
    expect_counted(out, 101, 300);
    cr_assert_neq(host_of("ear"), dying);
    finish();
}

/* Its new node dies while it runs the script's top level, which is before it has answered. */
static struct process move_to_a_node_that_dies(void)
{
    scratch_write("slow.lua", "print('loading') for _ = 1, 30000000 do end\n"
                              "function receive(item) emit(item) end");
    start(NULL, "<channel name='raw'/><pi name='slow' kind='lua' script='slow.lua' "
                "time-limit='60s' in='raw' out='done' needs='w'/>");
    struct node *other = &hands[host_of("slow") == hands];
    struct process move = node_command_start(&boss, ARGS("move", "@m/slow"));
    process_await_err(&other->process, "loading");
    process_stop(&other->process, SIGKILL);
    return move;
}

Test(migration, an_order_is_given_up_when_its_node_dies)
{
    struct process move = move_to_a_node_that_dies();
    process_await_err(&move, "has gone out of reach");
    process_stop(&move, SIGKILL);
    finish();
}

Test(migration, an_order_is_repeated_to_a_node_that_has_restarted)
{
    struct process move = move_to_a_node_that_dies();
    node_launch(&hands[hands[0].process.id != 0]);
    assert_contains(process_finish(move), "@m/slow on ");
    finish();
}

Test(migration, a_node_that_wakes_after_its_lease_adds_nothing)
{
    start("<record topic='in'/>", LISTENING);
    node_publish_range(&boss, 1, 10);
    expect_counted(out, 1, 10);
    struct node *sleeper = host_of("ear");
    process_signal(&sleeper->process, SIGSTOP);
    node_publish_range(&boss, 11, 20);
    expect_counted(out, 11, 20);
    process_signal(&sleeper->process, SIGCONT);
    AWAIT(!strstr(must(sleeper, ARGS("status", "--json")), "hosted"));
    node_publish_range(&boss, 21, 30);
    expect_counted(out, 21, 30);
    finish();
}

Test(migration, without_the_coordinator_only_pinned_fragments_go_on)
{
    start(NULL, FED "<alpha kind='timer' every='20ms' out='ticks' on='a'/>"
                    "<omega kind='publish' in='ticks' topic='tick' on='a'/>");
    node_publish_range(&boss, 1, 10);
    expect_counted(out, 1, 10);
    struct node *host = host_of("count");
    process_signal(&boss.process, SIGSTOP);
    process_await_err(&host->process, "its lease has lapsed");
    rn_client *ticks = listener_at(&hands[0], "tick");
    next_payload(ticks);
    rn_client_destroy(&ticks);

    process_signal(&boss.process, SIGCONT);
    node_publish_range(&boss, 11, 20);
    expect_counted(out, 11, 20);
    finish();
}

Test(migration, it_leaves_a_node_that_no_longer_allows_it)
{
    start(NULL, FED);
    node_publish_range(&boss, 1, 10);
    expect_counted(out, 1, 10);
    struct node *host = host_of("count");
    const char *config = scratch_read(host->config), *at = strstr(config, "<host/>");
    scratch_write(
        strrchr(host->config, '/') + 1,
        scratch_printf("%.*s<host kinds='where'/>%s", (int)(at - config), config, at + 7));
    must(host, ARGS("reload"));
    AWAIT(host_of("count") != host);
    node_publish_range(&boss, 11, 20);
    expect_counted(out, 11, 20);
    finish();
}

Test(migration, it_leaves_an_overloaded_node)
{
    boss = node_start("boss", NULL, NULL);
    hands[0] = hand_start(&boss, "a", "w", "<host cores='0.05'/>");
    out = listener_at(&boss, "out");
    scratch_write("spin.lua", "function receive() for _ = 1, 2000000 do end end");
    must(&boss,
         ARGS("deploy", mesh_file("<mesh name='m'><alpha kind='timer' every='40ms' out='t' "
                                  "on='boss'/><pi name='spin' kind='lua' script='spin.lua' "
                                  "time-limit='5s' in='t' out='done' needs='w'/>" TELL "</mesh>")));
    hands[1] = hand_start(&boss, "b", "w", "<host cores='8'/>");
    process_await_err(&boss.process, "@m/spin moves, as a is overloaded");
    AWAIT(host_of("spin") == &hands[1]);
    finish();
}
