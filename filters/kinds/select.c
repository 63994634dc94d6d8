#include "filters/filter.h"
#include "filters/types.h"

enum {
    SELECT
};

static const struct property properties[] = {
    [SELECT] = {"select", selection_type, "a list, such as room, temp * 1.8 + 32 AS f",
                .required = true},
    {0},
};

static enum verdict apply(const struct setting *settings, struct passage *passage)
{
    return passage_select(passage, settings[SELECT].compiled);
}

const struct filter_kind select_filter = {
    .descriptor = {"select", "Makes a new JSON object of each item.", properties, NAMES("in"),
                   NAMES("out")},
    .apply = apply,
};
