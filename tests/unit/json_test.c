#include "base/json/number.h"
#include "base/json/scan.h"
#include "base/json/write.h"
#include "base/memory.h"
#include "tests/support/dice.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <math.h>

static struct buffer text;
static struct json_index scanned;

static void tear_down(void)
{
    buffer_release(&text);
    json_index_release(&scanned);
}

TestSuite(json, .fini = tear_down);

static void put(const char *string)
{
    buffer_append(&text, bytes_of(string));
}

/* Random documents */

static void put_space(struct dice *dice)
{
    static const char *const spaces[] = {"", "", "", " ", "\r\n", "\t "};
    put(DICE_PICK(dice, spaces));
}

static void put_string(struct dice *dice, uint64_t most_pieces)
{
    static const char *const pieces[] = {"a",
                                         "\\u0061",
                                         "é",
                                         "\\u00E9",
                                         "😀",
                                         "\\ud83d\\ude00",
                                         "\\u20ac",
                                         "\\\"",
                                         "\\\\",
                                         "\\/",
                                         "\\b\\f\\n\\r\\t",
                                         "{[,:",
                                         "\x7f",
                                         "a longer run of text"};
    put("\"");
    for (uint64_t count = dice_below(dice, most_pieces + 1); count; count--)
        put(DICE_PICK(dice, pieces));
    put("\"");
}

static void put_digits(struct dice *dice, uint64_t most)
{
    for (uint64_t count = 1 + dice_below(dice, most); count; count--)
        buffer_append_byte(&text, (char)('0' + dice_below(dice, 10)));
}

static void put_number(struct dice *dice)
{
    uint64_t most = dice_one_in(dice, 4) ? 30 : 6;
    buffer_printf(&text, "%s%d", dice_one_in(dice, 3) ? "-" : "", (int)dice_below(dice, 10));
    if (text.data[text.size - 1] != '0')
        put_digits(dice, most);
    if (dice_one_in(dice, 2)) {
        put(".");
        put_digits(dice, dice_one_in(dice, 100) ? 1000 : most);
    }
    if (dice_one_in(dice, 3)) {
        put(DICE_PICK(dice, ((const char *[]){"e", "E+", "e-"})));
        put_digits(dice, 2);
    }
}

static void put_value(struct dice *dice, unsigned depth)
{
    put_space(dice);
    uint64_t kind = dice_below(dice, depth ? 6 : 3);
    if (kind == 0) {
        put(DICE_PICK(dice, ((const char *[]){"true", "false", "null"})));
    } else if (kind == 1) {
        put_number(dice);
    } else if (kind == 2) {
        put_string(dice, 6);
    } else {
        put(kind == 3 ? "[" : "{");
        for (uint64_t count = dice_below(dice, 5); count; count--) {
            put_space(dice);
            if (kind != 3) {
                put_string(dice, 1); /* Short, so that names repeat. */
                put_space(dice);
                put(":");
            }
            put_value(dice, depth - 1);
            put(count > 1 ? "," : "");
        }
        put(kind == 3 ? "]" : "}");
    }
    put_space(dice);
}

/* jansson as the judge */

static void assert_same(const struct json_node *node, json_t *expected);

static void assert_same_container(const struct json_node *node, json_t *expected)
{
    const char *name;
    size_t position, size = json_array_size(expected);
    json_t *inner;
    json_object_foreach (expected, name, inner)
        assert_same(json_member(&scanned, node, bytes_of(name)), inner);
    json_array_foreach (expected, position, inner) {
        const struct json_node *element = json_element(&scanned, node, (int64_t)position);
        assert_same(element, inner);
        cr_assert_eq(element, json_element(&scanned, node, (int64_t)position - (int64_t)size));
    }
    cr_assert(!json_element(&scanned, node, (int64_t)size) &&
              !json_member(&scanned, node, bytes_of("absent")));
}

static void assert_same(const struct json_node *node, json_t *expected)
{
    bool same = node;
    struct bytes own = node ? json_text(&scanned, node) : bytes_of("");
    struct number number;
    if (same && json_is_string(expected)) {
        char *plain = memory_zeroed(own.size);
        size_t size = json_unescape((struct bytes){own.data + 1, own.size - 2}, plain);
        same =
            node->has_escapes == (size < own.size - 2) &&
            bytes_equal((struct bytes){plain, size},
                        (struct bytes){json_string_value(expected), json_string_length(expected)});
        free(plain);
    } else if (same && json_is_real(expected)) {
        same =
            (json_is_number)(own) && number_parse(own, &number) &&
            (number.is_integer ? (double)number.integer : number.real) == json_real_value(expected);
    } else if (same) {
        json_t *again = json_loadb(
            own.data, own.size, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
        same = json_equal(again, expected);
        json_decref(again);
        assert_same_container(node, expected);
    }
    if (!same)
        cr_assert_fail("%.*s in %s", BYTES_ARGS(own), buffer_string(&text));
}

/* Scans a copy of the exact size, so that the sanitizer sees any read past the end. */
static bool assert_agreement(void)
{
    json_error_t error;
    json_t *expected =
        json_loadb(buffer_string(&text), text.size,
                   JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
    if (!expected && (json_error_code(&error) == json_error_numeric_overflow ||
                      json_error_code(&error) == json_error_null_byte_in_key))
        return false; /* Valid, but beyond jansson. */

    char *copy = memcpy(memory_resize(NULL, text.size + !text.size), text.data, text.size);
    const struct json_node *root = json_scan(&scanned, (struct bytes){copy, text.size});
    bool valid = expected;
    if (!root == valid || json_is_valid((struct bytes){copy, text.size}) != valid)
        cr_assert_fail("%s should be %s", text.data, valid ? "valid" : "refused");
    if (valid)
        assert_same(root, expected);
    json_decref(expected);
    free(copy);
    return valid;
}

Test(json, random_documents_read_as_jansson_reads_them)
{
    struct dice dice = {1};
    for (int round = 0; round < 1500; round++) {
        text.size = 0;
        put_value(&dice, 4);
        cr_assert(assert_agreement(), "%s", text.data);
    }
}

Test(json, damaged_documents_are_refused_exactly_when_jansson_refuses_them)
{
    static const char bytes[] = "\"\\{}[],:.-+eE0u8dc \n\x1f\x80\xc0\xed\xf4";
    struct dice dice = {2};
    int refused = 0;
    for (int round = 0; round < 15000; round++) {
        text.size = 0;
        put_value(&dice, 2);
        size_t at = dice_below(&dice, text.size);
        if (dice_one_in(&dice, 5))
            text.size = at;
        else if (dice_one_in(&dice, 4))
            memmove(text.data + at, text.data + at + 1, --text.size - at);
        else
            text.data[at] = bytes[dice_below(&dice, sizeof bytes - 1)];
        refused += !assert_agreement();
    }
    cr_assert(refused > 5000 && refused < 14500, "%d", refused);
}

Test(json, a_nul_byte_is_neither_space_nor_the_end)
{
    cr_expect_not(json_is_valid((struct bytes){"1\0", 2}));
    cr_expect_not(json_is_valid((struct bytes){"[1\0]", 4}));
    cr_expect_not(json_is_valid((struct bytes){"\"\0\"", 3}));
}

Test(json, nesting_is_refused_past_the_limit)
{
    for (size_t depth = JSON_MAX_DEPTH; depth <= JSON_MAX_DEPTH + 1; depth++) {
        text.size = 0;
        for (size_t i = 0; i < 2 * depth; i++)
            put(i < depth ? "[" : "]");
        cr_expect_eq(json_is_valid(buffer_bytes(&text)), depth == JSON_MAX_DEPTH);
    }
}

Test(json, only_the_strict_form_is_a_number)
{
    const char *wrong[] = {"", "-", "007", "+1", ".5", "5.", "1e", " 1", "1 ", "NaN", "0x1"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_expect_not((json_is_number)(bytes_of(wrong[i])), "%s", wrong[i]);
    cr_expect((json_is_number)(bytes_of("-0.5E+999")));
}

Test(json, integers_are_exact_as_far_as_64_bits_go)
{
    struct number number;
    cr_expect(number_parse(bytes_of("-9223372036854775808"), &number) && number.is_integer &&
              number.integer == INT64_MIN);
    cr_expect(number_parse(bytes_of("9223372036854775808"), &number) && !number.is_integer &&
              number.real == 0x1p63);
    cr_expect(number_parse(bytes_of("1e-99999999999999999999"), &number) && number.real == 0);
}

Test(json, a_digit_far_out_still_decides_the_rounding)
{
    struct number number;
    buffer_printf(&text, "9007199254740993.%0900d", 0);
    cr_expect(number_parse(buffer_bytes(&text), &number) && number.real == 0x1p53);
    put("1");
    cr_expect(number_parse(buffer_bytes(&text), &number) && number.real == 0x1p53 + 2);
}

/* Writing */

Test(json, doubles_are_written_plainly_unless_extreme)
{
    const double values[] = {0,    -0.0, 100,    -21.5,   0.1 + 0.2, 1e-5,    1e-6,
                             1e15, 1e16, 5e-324, 0x1p-24, NAN,       INFINITY};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        json_write_double(&text, values[i]);
        put(" ");
    }
    cr_expect_str_eq(buffer_string(&text),
                     "0 -0.0 100 -21.5 0.30000000000000004 0.00001 1e-6 1000000000000000 1e16 "
                     "5e-324 5.960464477539063e-8 null null ");
}

static int significant_digits(const char *number)
{
    int count = 0, last = 0;
    for (number += strspn(number, "-0."); *number && *number != 'e'; number++) {
        count += *number != '.';
        last = *number > '0' ? count : last;
    }
    return last;
}

Test(json, a_double_reads_back_and_would_not_with_a_digit_less)
{
    struct dice dice = {3};
    for (int round = 0; round < 30000; round++) {
        double fraction = (double)(dice_roll(&dice) >> dice_below(&dice, 64) | 1);
        double value = round % 3 == 0   ? ldexp(fraction, (int)dice_below(&dice, 2000) - 1074)
                       : round % 3 == 1 ? ldexp(fraction, -(int)dice_below(&dice, 80))
                                        : fraction / 1000;
        text.size = 0;
        json_write_double(&text, value);
        int digits = significant_digits(buffer_string(&text));
        char shorter[320];
        snprintf(shorter, sizeof shorter, "%.*g", digits - 1, value);
        if (!(json_is_number)(buffer_bytes(&text)) || strtod(text.data, NULL) != value ||
            (digits > 1 && strtod(shorter, NULL) == value))
            cr_assert_fail("%a was written as %s", value, text.data);
    }
}

Test(json, any_bytes_are_written_as_a_string_that_jansson_reads)
{
    for (int byte = 0; byte < 256; byte++) {
        char plain[] = {'a', (char)byte, '\xc3', '\xa9'};
        text.size = 0;
        json_write_string(&text, (struct bytes){plain, sizeof plain});
        json_t *read = json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        cr_assert(
            bytes_equal((struct bytes){json_string_value(read), json_string_length(read)},
                        byte < 128 ? (struct bytes){plain, sizeof plain} : bytes_of("a\ufffdé")));
        json_decref(read);
    }
}
