/* XML that people write by hand, as a tree of elements and attributes that know their lines.
 *
 * Reading is safe on any input: entities cannot be declared, and nothing is loaded from elsewhere.
 * Text between elements counts as a mistake. */
#pragma once

#include "base/list.h"
#include "base/mistakes.h"
#include "base/pool.h"

enum {
    XML_MAX_DEPTH = 32,
    XML_MAX_ATTRIBUTES = 64,
};

struct xml_attribute {
    const char *name;
    const char *value; /* A later stage may set this to NULL, once it has reported why. */
    struct place place;
};

struct xml_element {
    const char *name;
    struct place place;
    struct xml_attribute *attributes;
    size_t attribute_count;
    struct list children;
    struct list_node sibling;
};

/* The root, in the pool, or NULL if a mistake hides the structure. `file` must outlive it. */
struct xml_element *xml_parse(const char *file, struct bytes content, struct pool *pool,
                              struct mistakes *mistakes);

/* NULL if the element has none of that name. */
const struct xml_attribute *xml_attribute(const struct xml_element *element, const char *name);

static inline bool xml_is(const struct xml_element *element, const char *name)
{
    return strcmp(element->name, name) == 0;
}
