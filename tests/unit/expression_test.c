#include "base/clock.h"
#include "base/json/scan.h"
#include "filters/expression.h"
#include "tests/support/dice.h"

#include <criterion/criterion.h>

struct example {
    const char *text, *expected;
};

static const char reading[] =
    "{\"room\":\"hall\", \"temp\":21.50, \"count\":3, \"code\":\"25\", \"state\":\"unavailable\","
    "\"on\":true, \"gone\":null, \"end\":7, \"lt\":2, \"odd name\":1, \"größe\":4,"
    "\"caf\\u00e9\":\"a\\n\\ud83d\\ude00\", \"big\":123456789012345678901234567890, \"huge\":1e999,"
    "\"gps\":{\"fix\":[{\"lat\":47.3}, {\"lat\":-1}], \"in\":5}, \"twice\":1, \"twice\":2}";

static struct subject *subject;
static struct event event;
static struct buffer attributes, out, source;
static struct error error;

static void look_at(struct bytes payload)
{
    event.payload = payload;
    subject_set(subject, &event);
}

static void set_up(void)
{
    subject = subject_new();
    attributes_append_header(&attributes, bytes_of("unit"), bytes_of("C"));
    event = (struct event){.topic = bytes_of("sensors/hall/7"),
                           .time = 1769868000 * SECOND + 250 * MILLISECOND,
                           .attributes = buffer_bytes(&attributes)};
    look_at(bytes_of(reading));
}

static void tear_down(void)
{
    subject_destroy(&subject);
    buffer_release(&attributes);
    buffer_release(&out);
    buffer_release(&source);
}

TestSuite(expression, .init = set_up, .fini = tear_down);

static bool passes(const char *text)
{
    struct expression *expression;
    cr_assert_eq(expression_compile(bytes_of(text), &expression, &error), RN_OK, "%s",
                 error.message);
    bool passed = expression_test(expression, subject);
    expression_destroy(&expression);
    return passed;
}

static bool select_into_out(const char *text)
{
    struct selection *selection;
    cr_assert_eq(selection_compile(bytes_of(text), &selection, &error), RN_OK, "%s", error.message);
    bool applied = selection_apply(selection, subject, &out);
    selection_destroy(&selection);
    return applied;
}

static enum rendering render_into_out(const char *text)
{
    struct template *template;
    cr_assert_eq(template_compile(bytes_of(text), &template, &error), RN_OK, "%s", error.message);
    enum rendering rendering = template_render(template, subject, &out);
    template_destroy(&template);
    return rendering;
}

static void expect_out(const char *text, const char *expected)
{
    cr_expect_str_eq(buffer_string(&out), expected, "%s gave %s, not %s", text, out.data, expected);
    out.size = 0;
}

static void expect_selection(const char *text, const char *expected)
{
    cr_expect(select_into_out(text));
    expect_out(text, expected);
}

/* `expected` is JSON. */
static void expect_value(const char *text, const char *expected)
{
    source.size = 0;
    buffer_printf(&source, "{{json(%s)}}", text);
    render_into_out(buffer_string(&source));
    expect_out(text, expected);
}

#define EXPECT_ALL(check, ...)                                                                     \
    do {                                                                                           \
        const struct example examples[] = {__VA_ARGS__};                                           \
        for (size_t i = 0; i < COUNT_OF(examples); i++)                                            \
            check(examples[i].text, examples[i].expected);                                         \
    } while (0)

static const char *repeated(const char *before, const char *part, size_t times, const char *after)
{
    source.size = 0;
    buffer_append(&source, bytes_of(before));
    for (size_t i = 0; i < times; i++)
        buffer_append(&source, bytes_of(part));
    buffer_append(&source, bytes_of(after));
    return buffer_string(&source);
}

/* Meaning */

Test(expression, only_a_true_condition_passes)
{
    cr_expect(passes("temp > 21 and room = 'hall'"));
    cr_expect(passes("on"));
    cr_expect(passes("count"));
    cr_expect(passes("missing > 1 OR on"));
    cr_expect_not(passes("missing > 1"));
    cr_expect_not(passes("NOT missing > 1"));
    cr_expect_not(passes("room"));
    cr_expect_not(passes("NOT room"));
}

Test(expression, paths_reach_into_objects_and_arrays)
{
    EXPECT_ALL(expect_value, {"gps.fix[0].lat", "47.3"}, {"gps.fix[-1].lat", "-1"},
               {"gps['fix'][1].\"lat\"", "-1"}, {"gps.in", "5"}, {"gps.fix[2]", "null"},
               {"gps.fix[-3]", "null"}, {"gps[0]", "null"}, {"gps.fix.lat", "null"},
               {"temp.x", "null"}, {"lat", "null"}, {"Room", "null"}, {"twice", "2"},
               {"gps.fix[-9223372036854775808]", "null"}, {"café || ''", "\"a\\n😀\""});
}

Test(expression, a_byte_order_mark_hides_no_fields)
{
    look_at(bytes_of("\ufeff{\"a\":1}\r\n"));
    expect_selection("*, payload() AS whole", "{\"a\":1,\"whole\":{\"a\":1}}");
}

Test(expression, names_may_be_quoted_or_look_like_keywords)
{
    EXPECT_ALL(expect_value, {"\"odd name\" + `odd name`", "2"}, {"größe", "4"}, {"end", "7"},
               {"CASE WHEN end > 1 THEN end END", "7"}, {"lt LT end", "true"}, {"2 le 2", "true"},
               {"2 GT 2", "false"}, {"2 GE 2", "true"}, {"time", "null"}, {"\"null\"", "null"},
               {"'it''s'", "\"it's\""}, {"\ufeffcount\u00a0+\r\n\t1", "4"});
}

Test(expression, text_that_spells_a_number_counts_as_one)
{
    EXPECT_ALL(expect_value, {"code > 24", "true"}, {"code + 1", "26"}, {"code < '100'", "true"},
               {"' +07.5 ' = 7.5", "true"}, {"'1.0' = '1'", "true"}, {"code IN (24, 25)", "true"},
               {"'007' = 7", "true"}, {"'0x10' + 0", "null"}, {"'nan' + 0", "null"},
               {"'' + 0", "null"}, {"'5 apples' + 0", "null"});
}

Test(expression, identifiers_made_of_digits_stay_distinct)
{
    EXPECT_ALL(expect_value, {"'007' = '7'", "false"}, {"'12e999' = '13e999'", "false"},
               {"'123456789012345678901' = '123456789012345678902'", "false"},
               {"9007199254740993 = 9007199254740992.0", "false"});
}

Test(expression, any_other_mix_of_types_is_null)
{
    EXPECT_ALL(expect_value, {"state > 24", "null"}, {"state != 24", "null"}, {"on = 1", "null"},
               {"on = 'true'", "null"}, {"on + 1", "null"}, {"gps = gps", "null"},
               {"gps > 'a'", "null"}, {"gps IS NULL", "false"}, {"gone IS NULL", "true"},
               {"on = TRUE", "true"}, {"code != 'unavailable'", "true"});
}

Test(expression, arithmetic_never_truncates_wraps_or_gives_infinity)
{
    EXPECT_ALL(expect_value, {"7 / 2", "3.5"}, {"6 / 2", "3"}, {"1 / 0", "null"}, {"1 % 0", "null"},
               {"-7 % 3", "-1"}, {"9223372036854775807 + 1", "9.223372036854776e18"},
               {"-9223372036854775808 % -1", "0"}, {"1e308 * 10", "null"}, {"huge > 1e308", "true"},
               {"huge - huge", "null"}, {"0 * -1.5", "0"}, {"5--3", "8"}, {"1e+2-1", "99"});
}

Test(expression, like_minds_case_characters_and_escapes)
{
    EXPECT_ALL(expect_value, {"room LIKE 'h_l%'", "true"}, {"room LIKE 'H%'", "false"},
               {"'é😀' LIKE '__'", "true"}, {"'5%' LIKE '5!%' ESCAPE '!'", "true"},
               {"'55' LIKE '5!%' ESCAPE '!'", "false"}, {"temp LIKE '21.5_'", "true"},
               {"gone NOT LIKE '%'", "null"});
}

Test(expression, functions_read_the_envelope)
{
    EXPECT_ALL(expect_value, {"topic()", "\"sensors/hall/7\""}, {"topic(1)", "\"sensors\""},
               {"TOPIC(-1) + 1", "8"}, {"topic(-3)", "\"sensors\""}, {"topic(0)", "null"},
               {"topic(4)", "null"}, {"topic(-4)", "null"}, {"topic(1.5)", "null"},
               {"header('unit')", "\"C\""}, {"header('Unit')", "null"}, {"header(gone)", "null"});
}

Test(expression, time_prints_as_rfc_3339_and_compares_with_dates_and_seconds)
{
    EXPECT_ALL(expect_value, {"time()", "\"2026-01-31T14:00:00.250Z\""},
               {"time() = '2026-01-31T15:00:00.25+01:00'", "true"},
               {"time() BETWEEN '2026-01-31' AND '2026-01-31 14:00:01'", "true"},
               {"time() > 1769868000", "true"}, {"time() < '1769868001'", "true"},
               {"time() - 1769868000", "0.25"}, {"time() > 'soon'", "null"});
}

Test(expression, functions_work_on_values)
{
    EXPECT_ALL(expect_value, {"coalesce(gone, missing, temp)", "21.50"}, {"abs(-2.5)", "2.5"},
               {"abs('-3')", "3"}, {"abs(room)", "null"}, {"round(-2.5)", "-3"},
               {"round(70.69999, 1)", "70.7"}, {"round(0.5, 400)", "0.5"}, {"round(gone)", "null"});
}

Test(expression, a_payload_that_is_no_object_has_no_fields_but_can_be_read)
{
    static const struct {
        const char *payload, *text, *expected;
    } cases[] = {
        {"21.5\n", "payload() * 2", "43"},
        {"21.50", "payload()", "21.50"},
        {"21.5", "payload() != 'unavailable'", "true"},
        {"ON", "payload()", "\"ON\""},
        {"ON", "payload() > 24", "null"},
        {"\"O\\u004e\"", "payload() = 'ON'", "true"},
        {"true", "payload() AND payload() = TRUE AND payload() = 'true'", "true"},
        {"null", "payload() IS NULL", "true"},
        {NULL, "payload() || payload()", "\"\""},
        {"\xff\x01", "payload()", "\"\xef\xbf\xbd\\u0001\""},
        {"[4,{\"a\":5}]", "payload()[1].a", "5"},
        {"[4,{\"a\":5}]", "a", "null"},
        {"{\"a\":1,", "a", "null"},
        {"{\"a\":\"fault\"}", "payload() LIKE '%fault%'", "true"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        look_at(bytes_of(cases[i].payload));
        expect_value(cases[i].text, cases[i].expected);
    }
}

/* Select lists and templates */

Test(expression, a_select_names_its_items_and_keeps_their_spelling)
{
    EXPECT_ALL(
        expect_selection,
        {"topic(2) AS room, count * 1.5 as \"a\"\"b\"", "{\"room\":\"hall\",\"a\\\"b\":4.5}"},
        {"temp, big", "{\"temp\":21.50,\"big\":123456789012345678901234567890}"},
        {"gps.fix", "{\"fix\":[{\"lat\":47.3}, {\"lat\":-1}]}"},
        {" count + 1 , gps.fix[1]", "{\"count + 1\":4,\"gps.fix[1]\":{\"lat\":-1}}"},
        {"missing, 1 AS end", "{\"missing\":null,\"end\":1}"});
}

Test(expression, a_star_copies_the_fields_that_no_item_replaces_onto_one_line)
{
    look_at(bytes_of("{\"\\u0061\": 1,\r\n \"b\": [\r\n  \"x \\\" y\",\r\n  2\r\n ]\r\n}"));
    EXPECT_ALL(expect_selection, {"*", "{\"\\u0061\":1,\"b\":[\"x \\\" y\",2]}"},
               {"*, a + 1 AS a", "{\"b\":[\"x \\\" y\",2],\"a\":2}"},
               {"0 AS b, *", "{\"b\":0,\"\\u0061\":1}"});
    look_at(bytes_of("[1]"));
    expect_selection("*", "{}");
}

static void expect_rendering(const char *text, const char *expected)
{
    cr_expect_eq(render_into_out(text), RENDERED);
    expect_out(text, expected);
}

Test(expression, a_template_fills_in_its_expressions)
{
    EXPECT_ALL(expect_rendering, {"a/{{room}}/{{ count + 1 }}", "a/hall/4"}, {"", ""},
               {"{{temp}}{{on}}' == }}", "21.50true' == }}"}, {"{{'{{'}}{{'}}'}}", "{{}}"},
               {"{\"r\":{{json(room)}}}", "{\"r\":\"hall\"}"}, {"{{{count}}}", "{3}"});
    cr_expect_eq(render_into_out("a{{gone}}b"), RENDERED_WITH_NULL);
    expect_out("a NULL", "ab");
}

Test(expression, a_template_is_constant_only_without_expressions)
{
    const char *texts[] = {"a/{b}", "a/{{b}}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct template *template;
        cr_assert_eq(template_compile(bytes_of(texts[i]), &template, &error), RN_OK);
        cr_expect_eq(template_is_constant(template), i == 0);
        template_destroy(&template);
    }
}

/* Mistakes */

static void expect_refusal(rn_status status, const void *compiled, const char *expected)
{
    cr_assert(status == RN_INVALID && !compiled, "no refusal with: %s", expected);
    cr_expect(strstr(error.message, expected), "%s\nlacks: %s", error.message, expected);
}

static void expect_bad_expression(const char *text, const char *expected)
{
    struct expression *expression;
    rn_status status = expression_compile(bytes_of(text), &expression, &error);
    expect_refusal(status, expression, expected);
}

static void expect_bad_selection(const char *text, const char *expected)
{
    struct selection *selection;
    rn_status status = selection_compile(bytes_of(text), &selection, &error);
    expect_refusal(status, selection, expected);
}

static void expect_bad_template(const char *text, const char *expected)
{
    struct template *template;
    rn_status status = template_compile(bytes_of(text), &template, &error);
    expect_refusal(status, template, expected);
}

Test(expression, a_mistake_is_reported_with_its_position_and_a_fix)
{
    EXPECT_ALL(expect_bad_expression,
               {"größe == 5", "expression \"größe == 5\", position 7: write = instead of =="},
               {"a && b", "position 3: write AND"}, {"!a", "position 1: write NOT"},
               {"a = 1 || b = 2", "position 12: one comparison cannot follow another"},
               {"1 < a < 5", "or use BETWEEN"},
               {"a = 'hall", "position 5: this quote is never closed"},
               {"a = ‘hall’", "position 5: this quote is curly"}, {"a≥5", "position 2: write >="},
               {"topci(1)", "position 1: there is no function topci(); did you mean topic()?"},
               {"a ADN b", "did you mean AND?"}, {"header()", "at least 1 argument, as in header("},
               {"time(1)", "at most 0 arguments"}, {"a > 5m", "position 5: this is not a number"},
               {"a > 1e999", "too large"}, {"a >", "position 4: it ends too soon; add a value"},
               {NULL, "position 1: it ends too soon"}, {"(a", "add a closing )"},
               {"a)", "position 2: this ) closes nothing"}, {"a NOT NULL", "write IS NOT NULL"},
               {"a IS 5", "NULL, TRUE or FALSE"}, {"CASE WHEN a THEN 1", "add END"},
               {"a[1.5]", "position 3: this should be a whole number"}, {"in = 1", "double quotes"},
               {"a LIKE 'x' ESCAPE 'ab'", "position 19: ESCAPE takes one character"},
               {"a = 'caf\xe9'", "position 9: this is not UTF-8"}, {"a ; b", "position 3"});
    EXPECT_ALL(expect_bad_selection, {"a.x, b.x", "position 6: two items are named \"x\""},
               {"a b", "a comma, or AS"}, {"a,", "position 3"}, {"a AS", "add a name"},
               {"*, *", "position 4: * is already in the list"}, {"", "position 1"});
    EXPECT_ALL(expect_bad_template, {"a/{{b", "position 3: this {{ is never closed"},
               {"a/{{}}", "position 5: found \"}}\" where there should be a value"},
               {"{{a b}}", "a closing }}"});
}

Test(expression, any_jumble_of_tokens_is_refused_with_a_position_or_gives_valid_json)
{
    static const char *const tokens[] = {
        "temp",   "gps",   "room",   "1",         "1e",    ".",        "'",    "'a%'",
        "\"",     "(",     ")",      "[",         "]",     ",",        "*",    "-",
        "||",     "=",     " AND ",  " NOT ",     " IN ",  " IS ",     "NULL", " AS ",
        " LIKE ", "CASE ", " WHEN ", " THEN ",    " END",  " ESCAPE ", "é",    "\xc3",
        "{{",     "}}",    "time()", "payload()", "round("};
    struct dice dice = {1};
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        source.size = out.size = 0;
        for (uint64_t count = 1 + dice_below(&dice, 6); count; count--)
            buffer_append(&source, bytes_of(DICE_PICK(&dice, tokens)));
        /* Of the exact size, so that the sanitizer sees any read past the end. */
        char *copy = memcpy(memory_resize(NULL, source.size), source.data, source.size);
        struct selection *selection;
        rn_status status = selection_compile((struct bytes){copy, source.size}, &selection, &error);
        free(copy);
        accepted += status == RN_OK;
        if (status == RN_OK
                ? !selection_apply(selection, subject, &out) || !json_is_valid(buffer_bytes(&out))
                : !strstr(error.message, "\", position "))
            cr_assert_fail("%s", buffer_string(&source));
        selection_destroy(&selection);
    }
    cr_expect_gt(accepted, 500);
}

/* Limits */

Test(expression, size_and_nesting_are_refused_past_their_limits)
{
    const char *openers[] = {"(", "NOT ", "- ", "abs(", "CASE ", "1+", "a IN ("};
    for (size_t i = 0; i < COUNT_OF(openers); i++)
        expect_bad_expression(repeated("", openers[i], 2000, "1"), "the limit is 100 levels");
    cr_expect(passes(repeated("", "NOT ", 100, "1")));
    cr_expect(passes(repeated("", "a = 1 OR ", 1500, "on")));
    cr_expect(passes(repeated("count IN (", "1,", 8000, "3)")));
    cr_expect(passes(repeated("on", " ", 16 * KIB - 2, "")));
    expect_bad_expression(repeated("on", " ", 16 * KIB - 1, ""), "the limit is 16384");
    expect_bad_template(repeated("", "x", 16 * KIB + 1, ""), "the limit is 16384");
}

Test(expression, like_with_many_wildcards_finishes_within_the_allowance)
{
    look_at(bytes_of(repeated("", "a", 100000, "")));
    cr_expect(passes("payload() NOT LIKE '%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%b'"));
}

Test(expression, an_evaluation_past_its_allowance_gives_nothing_and_spoils_no_other)
{
    look_at(bytes_of(repeated("", "a", 3 * MIB, "")));
    cr_expect_not(passes("payload() || payload() || payload() IS NULL"));
    cr_expect_not(passes("payload() || payload() || payload() IS NOT NULL"));
    cr_expect_not(passes("payload() NOT IN ('1', '2', '3', '4', '5', '6')"));
    cr_expect(passes("payload() || payload() NOT LIKE '%b%'"));

    buffer_append(&out, bytes_of("kept"));
    cr_expect_not(select_into_out("payload() AS a, payload() AS b"));
    cr_expect_eq(render_into_out("{{payload()}}{{payload()}}"), RENDERING_TOO_LARGE);
    expect_out("too much", "kept");
}
