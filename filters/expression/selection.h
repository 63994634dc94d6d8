/* The inside of a select list, for the aggregations that are built from one. */
#pragma once

#include "base/map.h"
#include "filters/expression/parser.h"

struct selection_item {
    struct node *value; /* NULL for the `*`. */
    struct bytes name;
    struct buffer label; /* Its name as JSON, and the colon. */
};

struct selection {
    struct selection_item *items;
    size_t count;
    struct map names; /* Of the items, which `*` leaves out. */
    struct node *nodes;
};

/* Reads all of a new parser's source, and takes over its nodes. NULL after a mistake. */
struct selection *selection_parse(struct parser *parser);
