#include "tests/support/node.h"

#include <criterion/criterion.h>

static const char *compile(const char *source)
{
    const char *path = scratch_path("total.so");
    struct process cc =
        process_start(ARGS("cc", "-shared", "-fPIC", "-Iinclude", source, "-o", path), NULL);
    struct outcome outcome = process_wait(&cc);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    return scratch_write("total.xml", scratch_read("config/own/total.xml"));
}

Test(plugin, the_example_builds_against_the_public_header_and_runs)
{
    struct outcome outcome = runnel(ARGS("run", "--once", compile("config/own/total.c")));
    cr_assert_str_eq(outcome.out, "2525\n", "%s", outcome.err);
}

Test(plugin, a_newer_abi_is_refused_even_if_it_calls_new_functions)
{
    const char *config = compile(scratch_write(
        "new.c", "#include <runnel/slet.h>\nvoid rn_slet_new(void); void f(void) { rn_slet_new(); }"
                 "const rn_plugin runnel_plugin = {RN_SLET_ABI + 1};"));
    struct outcome outcome = runnel(ARGS("check", config));
    cr_assert_eq(outcome.status, 2);
    assert_contains(outcome.err, "is built for plug-in ABI 2, and this runnel has 1");
}

static struct outcome run_lua(const char *script, const char *input)
{
    scratch_write("s.lua", script);
    scratch_write("in", input);
    const char *config = scratch_write(
        "c.xml", "<runnel><mesh name='m'><alpha kind='file' path='in' format='lines' out='x'/>"
                 "<pi kind='lua' script='s.lua' time-limit='50ms' in='x' out='y'/>"
                 "<omega kind='stdout' in='y'/></mesh></runnel>");
    return runnel(ARGS(input[0] ? "run" : "check", config, input[0] ? "--once" : NULL));
}

Test(lua, the_example_keeps_state_and_emits_to_a_named_port)
{
    struct outcome outcome = runnel(ARGS("run", "--once", "config/own/door.xml"));
    cr_assert_str_eq(outcome.out,
                     "{\"celsius\":-18.9,\"door\":\"open\"}\n"
                     "{\"celsius\":-14.6,\"door\":\"shut\"}\nmoves: 2\n",
                     "%s", outcome.err);
}

Test(lua, payloads_come_back_as_they_went_in)
{
    const char *lines = "{\"a\":[],\"b\":{},\"c\":[1,null,0.1,\"é\\n\"],\"d\":9007199254740993}\n"
                        "plain text\n\"1\"\nfalse\n";
    cr_assert_str_eq(run_lua("function receive(item) emit(item) end", lines).out, lines);
}

Test(lua, check_gives_the_line_of_a_syntax_error)
{
    struct outcome outcome = run_lua("\xef\xbb\xbfx = 1\r\ny = = 2\r\n", "");
    cr_assert_eq(outcome.status, 2);
    assert_contains(outcome.err, "s.lua:2: ");
}

Test(lua, an_item_that_fails_or_passes_a_limit_is_rejected_and_the_rest_go_on)
{
    struct outcome outcome =
        run_lua("local steps = {\n"
                "function() while true do pcall(function() while true do end end) end end,\n"
                "function() ('a'):rep(5000):find('.-.-.-.-.-b') end,\n"
                "function() local s = ('a'):rep(1e8) end,\n"
                "function() local t = {}; t.t = t; emit { payload = t } end,\n"
                "function() io.open('in') end,\n"
                "function() return (('f(a(b)) k=12'):gsub('%f[%w](%a+)=([^%s,]-)$', '%2')) ..\n"
                "  ('f(a(b))'):match('%b()') .. (''):rep(1e15) end }\n"
                "function receive(item) emit { payload = steps[item.payload]() } end",
                "1\n2\n3\n4\n5\n6\n");
    cr_assert_str_eq(outcome.out, "f(a(b)) 12(a(b))\n", "%s", outcome.err);
    assert_contains(outcome.err, "time-limit of 50ms");
    assert_contains(outcome.err, "memory-limit");
    assert_contains(outcome.err, "holds itself");
    assert_contains(outcome.err, "s.lua:6: attempt to index a nil value (global 'io')");
}

Test(lua, reload_sees_a_changed_script_and_its_timer_runs)
{
    const char *script = scratch_write("s.lua", "function receive() end");
    struct node node = node_start(
        "n", NULL,
        scratch_printf("<mesh name='m'><alpha kind='subscribe' topic='t' out='x'/><pi kind='lua' "
                       "script='%s' in='x' out='y'/><omega kind='stdout' in='y'/></mesh>",
                       script));
    scratch_write("s.lua", "function receive() end set_timer(0.01)\n"
                           "function timer() emit { payload = 'new' } end");
    cr_assert_eq(node_command(&node, ARGS("reload")).status, 0);
    process_await_out(&node.process, "new\n");
    node_stop(&node);
}

Test(lua, state_of_every_type_outlasts_a_restart)
{
    scratch_write(
        "s.lua", "function receive(item)\n"
                 "  if item.payload ~= 'tell' then\n"
                 "    state = { [7] = item.payload, [true] = '\\xff' }; emit { payload = 'kept' }\n"
                 "  elseif state[true] == '\\xff' then emit { payload = state[7] } end\n"
                 "end");
    struct node node = node_start(
        "n", "<record topic='t'/>",
        "<mesh name='m'><alpha kind='subscribe' topic='t' out='x'/><pi kind='lua' script='s.lua' "
        "in='x' out='y'/><omega kind='file' path='out' in='y'/></mesh>");
    const char *value = "{\"a\":[],\"b\":[-1,0.1,null,false,true,\"s\"]}",
               *out = scratch_path("out");
    node_command(&node, ARGS("pub", "t", value));
    AWAIT(count_lines(scratch_read(out)) == 1);
    node_stop(&node);
    node_launch(&node);
    node_command(&node, ARGS("pub", "t", "tell"));
    AWAIT(count_lines(scratch_read(out)) == 2);
    cr_assert_str_eq(scratch_read(out), scratch_printf("kept\n%s\n", value));
    node_stop(&node);
}
