/* Services across links, and under a policy. */
#include "tests/support/guarded.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>

/* Its service answers with the node's name, after `seconds` of work. */
static const char *mesh_named(const char *name)
{
    scratch_write(scratch_printf("%s.lua", name),
                  scratch_printf("function process(p) local due = now() + p.seconds * 1e9\n"
                                 "while now() < due do end return '%s' end",
                                 name));
    return scratch_printf("<mesh name='m'><service name='who' kind='lua' script='%s.lua' "
                          "time-limit='1m' timeout='1m' instances='1'>"
                          "<param name='seconds' type='float' default='0'/></service></mesh>",
                          name);
}

static struct node linked(const char *name, const struct node *to, const char *mesh)
{
    struct node node = node_start(name, scratch_printf("<link to='%s'/>", to->endpoint), mesh);
    process_await_err(&node.process, "is up");
    return node;
}

static void await_offer(const struct node *asker, const char *node)
{
    AWAIT(node_command(asker, ARGS("call", "@m/who", "--node", node)).status == 0);
}

static void moves_when_its_node_gets(int signal)
{
    struct node hub = node_start("hub", NULL, NULL), a = linked("eu/a", &hub, mesh_named("a"));
    await_offer(&hub, "a");
    struct process watch =
        node_command_start(&hub, ARGS("call", "@m/who", "--watch", "--count", "2"));
    process_await_out(&watch, "\"a\"");
    struct node b = linked("us/b", &hub, mesh_named("b"));
    await_offer(&hub, "us/b");
    process_signal(&a.process, signal);
    cr_assert_str_eq(must(&hub, ARGS("call", "@m/who")), "\"b\"");
    cr_assert_str_eq(process_finish(watch), "\"a\"\n\"b\"\n");
    process_stop(&a.process, SIGKILL);
    node_stop(&b);
    node_stop(&hub);
}

Test(services_network, calls_and_sessions_pass_over_a_dead_node)
{
    moves_when_its_node_gets(SIGKILL);
}

Test(services_network, calls_and_sessions_pass_over_a_silent_node)
{
    moves_when_its_node_gets(SIGSTOP);
}

Test(services_network, the_node_addressed_answers_unless_it_is_loaded)
{
    struct node a = node_start("a", NULL, mesh_named("a")), b = linked("b", &a, mesh_named("b"));
    await_offer(&a, "b");
    cr_assert_str_eq(must(&a, ARGS("call", "@m/who")), "\"a\"");
    struct process slow = node_command_start(&a, ARGS("call", "@m/who", "seconds=50"));
    AWAIT(strcmp(first_line(node_command(&a, ARGS("call", "@m/who", "--timeout", "500ms")).out),
                 "\"b\"") == 0);
    cr_assert(process_is_running(&slow));
    process_stop(&slow, SIGKILL);
    process_stop(&a.process, SIGKILL);
    node_stop(&b);
}

Test(services_network, a_watcher_is_told_while_no_node_offers_the_service)
{
    struct node hub = node_start("hub", NULL, NULL), a = linked("a", &hub, mesh_named("a"));
    await_offer(&hub, "a");
    struct process watch =
        node_command_start(&hub, ARGS("call", "@m/who", "--watch", "--count", "2"));
    process_await_out(&watch, "\"a\"");
    process_stop(&a.process, SIGKILL);
    process_await_err(&watch, "may be stale");
    node_launch(&a);
    cr_assert_str_eq(process_finish(watch), "\"a\"\n\"a\"\n");
    node_stop(&a);
    node_stop(&hub);
}

Test(services_network, a_watcher_that_reconnects_waits_for_an_offer)
{
    struct node hub = node_start("hub", NULL, NULL), a = linked("a", &hub, mesh_named("a"));
    await_offer(&hub, "a");
    struct process watch =
        node_command_start(&hub, ARGS("call", "@m/who", "--watch", "--count", "2"));
    process_await_out(&watch, "\"a\"");
    process_signal(&a.process, SIGSTOP);
    process_stop(&hub.process, SIGKILL);
    node_launch(&hub);
    process_await_err(&watch, "may be stale");
    process_signal(&a.process, SIGCONT);
    cr_assert_str_eq(process_finish(watch), "\"a\"\n\"a\"\n");
    node_stop(&a);
    node_stop(&hub);
}

Test(services_network, a_share_calls_only_its_service_and_only_while_its_role_may)
{
    struct node node =
        guarded_start("n", "",
                      "<role name='asker'><allow action='call' topic='@m/who'/></role><role "
                      "name='reader'><allow action='subscribe' topic='@m/who'/></role>",
                      mesh_named("n"));
    const char *plain = must(&node, ARGS("share", "@m/who", "--name", "plain"));
    const char *asker = must(&node, ARGS("share", "@m/who", "--role", "asker"));
    const char *reader = must(&node, ARGS("share", "@m/who", "--role", "reader"));
    const char *topics = must(&node, ARGS("share", "#"));
    cr_assert_str_eq(runnel(ARGS("call", plain)).out, "\"n\"\n");
    assert_contains(runnel(ARGS("call", reader)).err, "may not call");
    assert_contains(runnel(ARGS("call", "@m/who", "--broker", topics)).err, "may not call");
    assert_contains(runnel(ARGS("directory", plain)).out, "@m/who");
    cr_assert_null(strstr(runnel(ARGS("directory", reader)).out, "@m/who"));

    struct process watch = runnel_start(ARGS("call", asker, "--watch"));
    process_await_out(&watch, "\"n\"");
    const char *text = scratch_read(node.config), *at = strstr(text, "action='call'");
    scratch_write(strrchr(node.config, '/') + 1,
                  scratch_printf("%.*saction='pull'%s", (int)(at - text), text,
                                 at + strlen("action='call'")));
    must(&node, ARGS("reload"));
    struct outcome outcome = process_wait(&watch);
    cr_assert_eq(outcome.status, 1);
    assert_contains(outcome.err, "policy changed");
    node_stop(&node);
}

Test(services_network, an_answer_from_confined_items_is_confined)
{
    struct node node = guarded_start("n", "home", "<confine topic='@m/c' tag='home'/>",
                                     "<mesh name='m'><channel name='c' buffer='last 1'/><service "
                                     "name='s' kind='query' in='c'/></mesh>");
    must(&node, ARGS("pub", "@m/c", "7"));
    AWAIT(strcmp(must(&node, ARGS("call", "@m/s")), "[7]") == 0);
    struct outcome outcome =
        runnel(ARGS("call", must(&node, ARGS("share", "@m/s")), "--timeout", "5s"));
    cr_assert(outcome.status == 1 && !*outcome.out, "%s%s", outcome.out, outcome.err);
    assert_contains(outcome.err, "confined");
    node_stop(&node);
}
