/* Services at one node. */
#include "tests/support/guarded.h"
#include "tests/support/roads.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define READING                                                                                    \
    "<type name='reading'><field name='room' type='string'/><field name='temp' "                   \
    "type='float'/></type>"
#define READINGS "<channel name='readings' type='reading' buffer='last 2 per room'/>"
#define MEAN                                                                                       \
    "<service name='mean' kind='query' in='readings' select='avg(temp) AS temp' "                  \
    "where='room = :room'><param name='room' type='string'/></service>"

static const char *mesh_of(const char *parts)
{
    return scratch_printf(READING "<mesh name='m'>%s</mesh>", parts);
}

static void feed(const struct node *node, const char *room, int temp)
{
    must(node,
         ARGS("pub", "@m/readings", scratch_printf("{\"room\":\"%s\",\"temp\":%d}", room, temp)));
}

/* Waits, as an item takes a moment from the broker to a buffer. */
static void await_answer(const struct node *node, const char *const *call, const char *expected)
{
    AWAIT(strcmp(must(node, call), expected) == 0);
}

static void assert_fails(const struct node *node, const char *const *call, int status,
                         const char *cause)
{
    struct outcome outcome = node_command(node, call);
    cr_assert_eq(outcome.status, status, "%s", outcome.err);
    assert_contains(outcome.err, cause);
}

static struct node with_script(const char *script, const char *attributes)
{
    scratch_write("s.lua", script);
    return node_start("n", NULL,
                      mesh_of(scratch_printf(READINGS "<service name='s' kind='lua' script='s.lua' "
                                                      "in='readings' %s><param name='n' type='int' "
                                                      "default='0'/></service>",
                                             attributes)));
}

static void rewrite(const struct node *node, const char *old, const char *fresh)
{
    const char *text = scratch_read(node->config), *at = strstr(text, old);
    scratch_write(strrchr(node->config, '/') + 1,
                  scratch_printf("%.*s%s%s", (int)(at - text), text, fresh, at + strlen(old)));
    must(node, ARGS("reload"));
}

Test(services, a_watcher_gets_the_present_answer_and_then_each_that_differs)
{
    struct node node = node_start("n", NULL, mesh_of(READINGS MEAN));
    cr_assert_str_eq(must(&node, ARGS("call", "@m/mean", "room=hall")), "{\"temp\":null}");
    feed(&node, "hall", 20);
    await_answer(&node, ARGS("call", "@m/mean", "room=hall"), "{\"temp\":20}");
    struct process watch =
        node_command_start(&node, ARGS("call", "@m/mean", "room=hall", "--watch", "--count", "3"));
    process_await_out(&watch, "20");
    feed(&node, "attic", 5);
    feed(&node, "hall", 22);
    process_await_out(&watch, "21");
    feed(&node, "hall", 30);
    cr_assert_str_eq(process_finish(watch), "{\"temp\":20}\n{\"temp\":21}\n{\"temp\":26}\n");
    AWAIT(node_figure(&node, "meshes.0.slets.0.sessions") == 0);
    cr_assert_str_eq(must(&node, ARGS("call", "@m/mean", "room=hall' OR 1 = 1 OR '")),
                     "{\"temp\":null}");
    node_stop(&node);
}

Test(services, a_query_gives_rows_or_groups)
{
    struct node node = node_start(
        "n", NULL,
        mesh_of(
            READINGS
            "<service name='over' kind='query' in='readings' where='temp > :t'><param name='t' "
            "type='float'/></service>"
            "<service name='rooms' kind='query' in='readings' by='room' select='count(*) AS n'/>"));
    feed(&node, "a", 1);
    feed(&node, "b", 2);
    feed(&node, "b", 3);
    await_answer(&node, ARGS("call", "@m/rooms"),
                 "[{\"room\":\"a\",\"n\":1},{\"room\":\"b\",\"n\":2}]");
    cr_assert_str_eq(must(&node, ARGS("call", "@m/over", "t=2.5")),
                     "[{\"room\":\"b\",\"temp\":3}]");
    cr_assert_str_eq(must(&node, ARGS("call", "@m/over", "t=9")), "[]");
    node_stop(&node);
}

Test(services, a_wrong_call_says_why)
{
    struct node node = node_start(
        "n", NULL,
        mesh_of(READINGS
                "<service name='s' kind='query' in='readings' mode='pull'><param name='count' "
                "type='int'/></service>"
                "<service name='p' kind='query' in='readings' mode='push' lifetime='50ms'/>"));
    assert_fails(&node, ARGS("call", "@m/s"), 2, "\"count\" is missing");
    assert_fails(&node, ARGS("call", "@m/s", "count=many"), 2, "\"count\" is not an int");
    assert_fails(&node, ARGS("call", "@m/s", "cuont=1"), 2, "did you mean \"count\"?");
    assert_fails(&node, ARGS("call", "@m/s", scratch_printf("count=%20000d", 1)), 2,
                 "at most 16 KiB");
    assert_fails(&node, ARGS("call", "@m/s", "count=1", "--watch"), 2, "mode is pull");
    assert_fails(&node, ARGS("call", "@m/p"), 2, "mode is push");
    assert_fails(&node, ARGS("call", "@m/readings"), 2, "not a service");
    assert_fails(&node, ARGS("call", "@m/nothing"), 1, "has no part");
    assert_fails(&node, ARGS("call", "@m/s", "--node", "#"), 2, "goes to one node");
    assert_fails(&node, ARGS("call", "@other/s"), 1, "no node runs that mesh");
    cr_assert_str_eq(must(&node, ARGS("call", "@m/p", "--watch")), "[]", "its lifetime ends it");
    node_stop(&node);
}

Test(services, check_finds_mistakes_in_units_and_bindings)
{
#define UNIT "<unit name='u' kind='query'><input name='i' type='reading' buffer='last 1'/></unit>"
    static const char *const cases[][2] = {
        {"<service name='s' unit='u'/>", "input \"i\" has no source"},
        {"<service name='s' unit='v' in='readings'/>", "there is no unit \"v\""},
        {"<service name='s' unit='u' in='j:readings'/>", "has no input \"j\""},
        {"<service name='s' unit='u' in='readings'><bind from='a/b'/></service>", "bound twice"},
        {"<service name='s' unit='u'><bind from='readings' select='room'/></service>",
         "would reject"},
        {"<service name='s' unit='u'><bind from='readings' select='temp AS room, temp'/></service>",
         "would reject"},
        {"<service name='s' unit='u'><bind from='readings' where='tmp > 1'/></service>",
         "did you mean \"temp\""},
        {"<service name='s' unit='u'><bind from='a/#/b'/></service>", "attribute from"},
        {"<service name='s' unit='u'><bind from='nowhere'/></service>", "nobody feeds"},
        {"<service name='s' kind='query' in='readings' select='avg(tmp) AS t'/>",
         "did you mean \"temp\""},
        {"<service name='s' kind='query' in='readings' where='room = :r'/>", "no parameter :r"},
        {"<service name='s' kind='query' in='readings' select='room, avg(temp)'/>",
         "many values in one row"},
        {"<service name='s' kind='query'/>", "reads one input"},
        {"<service name='s' kind='query' in='bare'/><channel name='bare'/>", "a buffer in memory"},
        {"<service name='s' kind='query' in='readings' instances='65'/>", "64 instances"},
        {"<service name='s' kind='qery' in='readings'/>", "no kind \"qery\""},
        {"<service name='s' in='readings'/>", "has no logic"},
        {"<service name='s' kind='query' in='readings'><param name='n' type='int' "
         "default='x'/></service>",
         "attribute default"},
        {"<pi kind='where' test='room = :r' in='readings' out='x'/>", "attribute test"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *text = scratch_printf("<runnel>" UNIT "%s</runnel>",
                                          mesh_of(scratch_printf(READINGS "%s", cases[i][0])));
        struct outcome outcome = runnel(ARGS("check", scratch_write("c.xml", text)));
        cr_assert_eq(outcome.status, 2, "%s", cases[i][0]);
        assert_contains(outcome.err, cases[i][1]);
    }
}

Test(services, an_instance_mirrors_the_buffer_and_may_query_it)
{
    struct node node = with_script(
        "function init() sum = 0 end function finish() print('finished') end\n"
        "function receive(item) sum = sum + item.payload.temp end\n"
        "function forget(item) sum = sum - item.payload.temp end\n"
        "function process(p) return {sum, query('readings', {select = 'sum(temp) AS s'}).s,\n"
        "  #query('readings', {where = 'temp > :least', parameters = {least = p.n}})} end",
        "");
    for (int temp = 1; temp <= 4; temp++) {
        feed(&node, "a", temp);
        await_answer(&node, ARGS("call", "@m/s", "n=3"),
                     scratch_printf("[%d,%d,%d]", 2 * temp - 1, 2 * temp - 1, temp > 3));
    }
    assert_contains(node_stop(&node), "@m/s: finished");
}

Test(services, sessions_with_equal_parameters_share_one_result)
{
    struct node node = with_script(
        "local runs = 0 function process() runs = runs + 1 return runs end", "instances='1'");
    rn_client *client = node_client(&node);
    const char *const *spellings[] = {RN_OPTIONS("n", "0"), NULL, RN_OPTIONS("n", " 0"),
                                      RN_OPTIONS("n", "1")};
    for (size_t i = 0; i < 4; i++) {
        cr_assert_eq(rn_watch(client, "@m/s", spellings[i], NULL), RN_OK);
        cr_assert_str_eq(next_payload(client), i < 3 ? "1" : "2");
    }
    rn_client_destroy(&client);
    node_stop(&node);
}

Test(services, broken_logic_fails_only_its_caller)
{
    struct node node =
        with_script("local spoilt = false function process(p)\n"
                    "  if p.n == 1 then spoilt = true error('broken') end\n"
                    "  while p.n == 2 do end\n"
                    "  if p.n == 3 then return nil, 'not three' end\n"
                    "  if p.n == 4 then return end\n"
                    "  if p.n == 5 then query('readings', {where = '('}) end\n"
                    "  if p.n == 6 then return ('x'):rep(5e6) end\n"
                    "  if p.n == 7 then query('readings', {where = 'temp > :m'}) end\n"
                    "  return spoilt or #query('readings') end",
                    "instances='1'");
    struct process watch =
        node_command_start(&node, ARGS("call", "@m/s", "--watch", "--count", "2"));
    process_await_out(&watch, "0");
    assert_fails(&node, ARGS("call", "@m/s", "n=1"), 1, " s.lua:2: broken");
    assert_fails(&node, ARGS("call", "@m/s", "n=2", "--watch"), 1, "time-limit");
    assert_fails(&node, ARGS("call", "@m/s", "n=3"), 2, "not three");
    assert_fails(&node, ARGS("call", "@m/s", "n=4"), 1, "no answer");
    assert_fails(&node, ARGS("call", "@m/s", "n=5"), 1, "condition");
    assert_fails(&node, ARGS("call", "@m/s", "n=6"), 1, "4 MiB");
    assert_fails(&node, ARGS("call", "@m/s", "n=7"), 1, "there is no parameter :m");
    feed(&node, "a", 1);
    cr_assert_str_eq(process_finish(watch), "0\n1\n");
    node_stop(&node);
}

Test(services, an_answer_of_another_type_is_a_failure)
{
    struct node node =
        with_script("function process() return {room = 'a'} end", "output='reading'");
    assert_fails(&node, ARGS("call", "@m/s"), 1, "not of the type \"reading\"");
    node_stop(&node);
}

static struct node with_plugin(const char *source, const char *service)
{
    process_run(ARGS("cc", "-shared", "-fPIC", "-Iinclude", source, "-o", scratch_path("p.so")),
                NULL);
    return node_start(
        "n", NULL,
        scratch_printf("<plugin path='p.so'/>%s", mesh_of(scratch_printf(READINGS "%s", service))));
}

Test(services, the_example_in_c_answers)
{
    struct node node =
        with_plugin("config/own/nearest.c", "<service name='s' kind='nearest' in='readings'><param "
                                            "name='temp' type='float'/></service>");
    feed(&node, "a", 20);
    await_answer(&node, ARGS("call", "@m/s", "temp=18.5"), "{\"off_by\":1.5}");
    assert_fails(&node, ARGS("call", "@m/s", "temp=-300"), 2, "nothing is that cold");
    node_stop(&node);
}

Test(services, an_instance_in_c_that_never_returns_is_replaced)
{
    struct node node = with_plugin(
        scratch_write(
            "p.c",
            "#include <runnel/slet.h>\n#include <unistd.h>\n"
            "static void process(rn_slet *s, const rn_event *q) {"
            "while (rn_slet_evaluate(s, \"stick\")) pause(); rn_slet_emit(s, 0, 0, \"1\", 1, 0); }"
            "static const rn_kind k = {\"sticky\", \"\", .process = process}; RN_PLUGIN(&k);"),
        "<service name='s' kind='sticky' timeout='300ms' instances='1'><param name='stick' "
        "type='bool' optional='true'/></service>");
    assert_fails(&node, ARGS("call", "@m/s", "stick=true"), 1, "timeout");
    cr_assert_str_eq(must(&node, ARGS("call", "@m/s")), "1");
    node_stop(&node);
}

Test(services, logic_in_c_with_a_hook_that_needs_ports_is_refused)
{
    const char *source = scratch_write(
        "p.c",
        "#include <runnel/slet.h>\n"
        "static void process(rn_slet *s, const rn_event *q) {}"
        "static const rn_kind k = {\"odd\", \"\", .process = process, .queue_size = (void *)1};"
        "RN_PLUGIN(&k);");
    process_run(ARGS("cc", "-shared", "-fPIC", "-Iinclude", source, "-o", scratch_path("p.so")),
                NULL);
    struct outcome outcome =
        runnel(ARGS("check", scratch_write("c.xml", "<runnel><plugin path='p.so'/></runnel>")));
    cr_assert_eq(outcome.status, 2);
    assert_contains(outcome.err, "is not a sink");
}

/* The source of a kind that answers once there is a file named "go". */
static const char *slow_kind(void)
{
    const char *source = scratch_printf(
        "#include <runnel/slet.h>\n#include <unistd.h>\n"
        "static void process(rn_slet *s, const rn_event *q) {"
        "while (access(\"%s\", F_OK)) usleep(50000); rn_slet_emit(s, 0, 0, \"1\", 1, 0); }"
        "static const rn_kind k = {\"slow\", \"\", .process = process}; RN_PLUGIN(&k);",
        scratch_path("go"));
    return scratch_write("p.c", source);
}

Test(services, stuck_instances_count_only_until_they_return)
{
    struct node node =
        with_plugin(slow_kind(), "<service name='s' kind='slow' timeout='200ms' instances='32'>"
                                 "<param name='n' type='int' default='0'/></service>");
    rn_client *client = node_client(&node);
    const rn_event *none;
    for (int n = 0; n < 64; n++)
        cr_assert_eq(rn_watch(client, "@m/s", RN_OPTIONS("n", scratch_printf("%d", n)), NULL),
                     RN_OK);
    for (int n = 0; n < 64; n++)
        cr_assert_eq(rn_next(client, 30000, &none), RN_REFUSED);
    assert_fails(&node, ARGS("call", "@m/s"), 1, "are stuck");
    scratch_write("go", "");
    AWAIT(node_command(&node, ARGS("call", "@m/s")).status == 0);
    rn_client_destroy(&client);
    node_stop(&node);
}

static size_t count_threads(const struct node *node)
{
    return count_lines(
        process_run(ARGS("ls", scratch_printf("/proc/%d/task", node->process.id)), NULL));
}

Test(services, a_stuck_instance_may_return_after_its_mesh_is_undeployed)
{
    struct node node = with_plugin(slow_kind(), "");
    const char *mesh =
        scratch_write("d.xml", "<runnel><mesh name='d'>"
                               "<service name='s' kind='slow' timeout='200ms'/></mesh></runnel>");
    process_finish(node_command_start(&node, ARGS("deploy", mesh)));
    assert_fails(&node, ARGS("call", "@d/s"), 1, "did not return");
    process_finish(node_command_start(&node, ARGS("undeploy", "d")));
    size_t threads = count_threads(&node);
    scratch_write("go", "");
    AWAIT(count_threads(&node) < threads);
    node_stop(&node);
}

Test(services, a_service_that_is_removed_gives_no_answer_from_nothing)
{
#define LISTS(name)                                                                                \
    "<service name='" name                                                                         \
    "' kind='query'><input name='i' buffer='last 1'/><bind from='t/+' where='" name                \
    " > 0'/></service>"
    struct node node = node_start("n", NULL, mesh_of(LISTS("a") LISTS("b")));
    must(&node, ARGS("pub", "t/1", "{\"a\":1}"));
    await_answer(&node, ARGS("call", "@m/a"), "[{\"a\":1}]");
    struct process watch = node_command_start(&node, ARGS("call", "@m/a", "--watch"));
    process_await_out(&watch, "1");
    rewrite(&node, LISTS("a"), "");
    process_await_err(&watch, "may be stale");
    cr_assert_str_eq(process_stop(&watch, SIGKILL).out, "[{\"a\":1}]\n");
    node_stop(&node);
}

Test(services, a_session_outlasts_a_swap_of_its_source_and_of_its_logic)
{
    struct node node = node_start(
        "n", NULL,
        mesh_of(READINGS "<channel name='other' buffer='last 1'/>"
                         "<service name='s' kind='query' select='max(temp) AS t'><input name='i' "
                         "type='reading' buffer='last 1'/><bind from='readings'/></service>"));
    struct process watch =
        node_command_start(&node, ARGS("call", "@m/s", "--watch", "--count", "5"));
    process_await_out(&watch, "null");
    feed(&node, "a", 1);
    process_await_out(&watch, "1");
    must(&node, ARGS("pub", "@m/other", "{\"c\":2}"));
    AWAIT(strcmp(must(&node, ARGS("pull", "@m/other")), "{\"c\":2}") == 0);
    rewrite(&node, "from='readings'", "from='other' select='&apos;x&apos; AS room, c AS temp'");
    process_await_out(&watch, "2");
    feed(&node, "a", 99);
    must(&node, ARGS("pub", "@m/other", "{\"c\":3}"));
    process_await_out(&watch, "3");
    rewrite(&node, "AS t'", "AS u'");
    struct outcome outcome = process_wait(&watch);
    cr_assert_str_eq(outcome.out, "{\"t\":null}\n{\"t\":1}\n{\"t\":2}\n{\"t\":3}\n{\"u\":3}\n");
    node_stop(&node);
}

Test(services, overlapping_bindings_share_one_narrowed_subscription)
{
    struct node source = node_start("source", NULL, NULL);
    const char *uri = scratch_printf("runnel://%s", source.endpoint + strlen("tcp://"));
    struct node node = node_start(
        "n", NULL,
        scratch_printf(
            "<unit name='all' kind='query'><input name='i' buffer='last 9'/></unit><mesh name='m'>"
            "<service name='hot' unit='all'><bind from='%s/t/a' where='temp > 30' "
            "select='temp'/></service>"
            "<service name='wet' unit='all'><bind from='%s/t/+' where='rain > 0' select='rain AS "
            "mm'/></service></mesh>",
            uri, uri));
    AWAIT(node_figure(&source, "subscriptions") == 1);
    must(&source, ARGS("pub", "t/a", "{\"temp\":1,\"rain\":0}"));
    must(&source, ARGS("pub", "t/b", "{\"temp\":32,\"rain\":2}"));
    must(&source, ARGS("pub", "t/a", "{\"temp\":31,\"rain\":1,\"unread\":true}"));
    await_answer(&node, ARGS("call", "@m/wet"), "[{\"mm\":2},{\"mm\":1}]");
    await_answer(&node, ARGS("call", "@m/hot"), "[{\"temp\":31}]");
    cr_assert_eq(node_figure(&source, "events.delivered"), 2);
    node_stop(&node);
    node_stop(&source);
}

Test(services, the_directory_finds_the_sources_that_a_unit_needs)
{
    struct node node = node_start(
        "n", NULL,
        scratch_printf("<type name='whole'><field name='room' type='string'/><field name='temp' "
                       "type='int'/></type>"
                       "<type name='maybe'><field name='room' type='string'/><field name='temp' "
                       "type='float' optional='true'/></type>"
                       "<type name='words'><field name='room' type='string'/><field name='temp' "
                       "type='string'/></type>" UNIT "%s",
                       mesh_of(READINGS MEAN "<channel name='a' type='whole'/><channel name='b' "
                                             "type='maybe'/><channel name='c' type='words'/>")));
    const char *found = must(&node, ARGS("directory", "--unit", "u/i", "--json"));
    cr_assert_eq(count_parts(found, "\"channel\""), 2, "%s", found);
    assert_contains(found, "@m/readings");
    assert_contains(found, "@m/a");
    assert_contains(must(&node, ARGS("directory", "--needs", "temp:string", "--json")), "@m/c");
    assert_contains(must(&node, ARGS("directory", "mean", "--json")), "\"parameter\":\"room\"");
    assert_fails(&node, ARGS("directory", "--unit", "u/j"), 2, "--unit");
    node_stop(&node);
}

Test(services, http_calls_and_watches)
{
    const char *address = free_address(),
               *url = scratch_printf("http://%s/api/call/@m/mean", address);
    struct node node =
        node_start("n", scratch_printf("<http listen='%s'/>", address), mesh_of(READINGS MEAN));
    struct process watch = process_start(ARGS("curl", "-sN", "-H", "Accept: text/event-stream",
                                              scratch_printf("%s?room=a%%22b", url)),
                                         NULL);
    process_await_out(&watch, "data: {\"temp\":null}\n");
    feed(&node, "a\\\"b", 7);
    process_await_out(&watch, "data: {\"temp\":7}\n");
    process_stop(&watch, SIGTERM);
    cr_assert_str_eq(process_run(ARGS("curl", "-s", "-d", "{\"room\":\"a\\\"b\"}", url), NULL),
                     "{\"temp\":7}");
    assert_contains(process_run(ARGS("curl", "-si", "-d", "[]", url), NULL), " 400 ");
    assert_contains(process_run(ARGS("curl", "-si", url), NULL), "is missing");
    assert_contains(process_run(ARGS("curl", "-s", "-d", "{", url), NULL), "are not JSON");
    assert_contains(process_run(ARGS("curl", "-s", scratch_printf("%s?node=%%23", url)), NULL),
                    "goes to one node");
    node_stop(&node);
}

static void assert_is_quickest(const struct roads *roads, int from, int to, const rn_event *event)
{
    int times[JUNCTIONS_MAX] = {0}, total = 0, at = from;
    roads_time_to(roads, to, times);
    json_t *answer = json_loadb(rn_event_payload(event), rn_event_size(event), 0, NULL);
    const json_t *path = json_object_get(answer, "path");
    for (size_t i = 1; i < json_array_size(path); i++) {
        const struct road *road = roads->all;
        while (road->from != at || road->to != json_integer_value(json_array_get(path, i)))
            cr_assert_lt(++road - roads->all, roads->count);
        total += road->seconds;
        at = road->to;
    }
    cr_assert(at == to && total == times[from]);
    cr_assert_eq(json_integer_value(json_object_get(answer, "seconds")), total);
    json_decref(answer);
}

Test(services, the_route_service_agrees_with_another_method_as_the_roads_change)
{
    static struct roads roads;
    char *unit = realpath("config/city/route.xml", NULL), text[80];
    struct node node = node_start(
        "n", NULL,
        scratch_printf("<include file='%s'/><mesh name='m'><channel name='roads'/><service "
                       "name='route' unit='route' in='roads'/></mesh>",
                       unit));
    rn_client *client = node_client(&node);
    roads_lay(&roads, 8, 6);
    int published = 0;
    for (int step = 0; step < 40; step++) {
        for (int i = 0; i < (step ? 3 : roads.count); i++, published++)
            rn_publish(client, "@m/roads", text,
                       roads_spell(&roads, step ? roads_change_any(&roads) : i, text));
        AWAIT(node_figure(&node, "meshes.0.slets.0.in") == published);
        for (int i = 0; i < 12; i++) {
            int from = (int)dice_below(&roads.dice, 48), to = i % 3 * 20;
            const rn_event *answer;
            cr_assert_eq(rn_call(client, "@m/route",
                                 RN_OPTIONS("from", scratch_printf("%d", from), "to",
                                            scratch_printf("%d", to)),
                                 30000, &answer),
                         RN_OK, "%s", rn_error(client));
            assert_is_quickest(&roads, from, to, answer);
        }
    }
    cr_assert_lt(count_lines(scratch_read("config/city/route.lua")), 100);
    rn_client_destroy(&client);
    node_stop(&node);
    free(unit);
}
