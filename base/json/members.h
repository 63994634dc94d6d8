/* Reads the members of jansson's objects. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

/* Each gives "", 0 or false if it is absent. */
static inline const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static inline json_int_t number_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static inline bool flag_of(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

static inline bool text_is(const json_t *object, const char *name, const char *text)
{
    return strcmp(text_of(object, name), text) == 0;
}

static inline double real_of(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

/* Whether that member is an array with the text in it. */
static inline bool is_listed_in(const json_t *object, const char *name, const char *text)
{
    size_t index;
    json_t *each;
    json_array_foreach (json_object_get(object, name), index, each) {
        if (json_is_string(each) && strcmp(json_string_value(each), text) == 0)
            return true;
    }
    return false;
}
