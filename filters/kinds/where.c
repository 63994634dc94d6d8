#include "filters/filter.h"
#include "filters/types.h"

enum {
    TEST
};

static const struct property properties[] = {
    [TEST] = {"test", condition_type, "a condition, such as temp > 24", .required = true},
    {0},
};

static enum verdict apply(const struct setting *settings, struct passage *passage)
{
    return expression_test(settings[TEST].compiled, passage->subject) ? VERDICT_PASS : VERDICT_DROP;
}

const struct filter_kind where_filter = {
    .descriptor = {"where", "Passes the items for which a condition is true.", properties,
                   NAMES("in"), NAMES("out")},
    .apply = apply,
};
