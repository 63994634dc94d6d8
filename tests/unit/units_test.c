#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#include <criterion/criterion.h>

Test(units, durations_are_read_in_nanoseconds)
{
    static const struct {
        const char *text;
        int64_t expected;
    } cases[] = {{"250ms", 250000000},      {"5s", 5000000000},     {"1.5m", 90000000000},
                 {"30d", 2592000000000000}, {"2 h", 7200000000000}, {"0", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        int64_t duration = -1;
        cr_assert_eq(parse_duration(bytes_of(cases[i].text), &duration, &error), RN_OK);
        cr_assert_eq(duration, cases[i].expected, "%s", cases[i].text);
    }
}

Test(units, a_wrong_duration_is_refused_with_examples)
{
    static const char *const cases[] = {"", "5", "s", "-5s", "1M", "1.2.3s", "99999999999d"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        int64_t duration;
        cr_assert_eq(parse_duration(bytes_of(cases[i]), &duration, &error), RN_INVALID, "%s",
                     cases[i]);
        cr_assert_not_null(strstr(error.message, "250ms"));
    }
}

Test(units, sizes_are_decimal_or_binary)
{
    struct error error;
    uint64_t size;
    cr_assert(parse_size(bytes_of("64KiB"), &size, &error) == RN_OK && size == 65536);
    cr_assert(parse_size(bytes_of("2gb"), &size, &error) == RN_OK && size == 2000000000);
    cr_assert(parse_size(bytes_of("17"), &size, &error) == RN_OK && size == 17);
    cr_assert_eq(parse_size(bytes_of("2 apples"), &size, &error), RN_INVALID);
}

Test(units, a_count_is_whole_and_in_range)
{
    struct error error;
    uint64_t count;
    cr_assert(parse_count(bytes_of("1000"), &count, &error) == RN_OK && count == 1000);
    cr_assert_eq(parse_count(bytes_of("1.5"), &count, &error), RN_INVALID);
    cr_assert_eq(parse_count(bytes_of("9223372036854775808"), &count, &error), RN_INVALID);
}
