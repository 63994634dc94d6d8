#include "broker/deploy/tree.h"

#include "base/base64.h"
#include "base/files.h"
#include "base/memory.h"

#include <errno.h>
#include <inttypes.h>

enum {
    SCRIPT_MAX_SIZE = 1 * MIB
};

static bool is_script(const char *attribute)
{
    return strcmp(attribute, "script") == 0 || strcmp(attribute, "stylesheet") == 0;
}

static const char *last_step(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Writing */

static json_t *read_script(const struct xml_attribute *attribute, struct mistakes *mistakes)
{
    struct pool pool = {0};
    struct setting path = {attribute->value, .place = attribute->place};
    struct buffer content = {0}, encoded = {0};
    struct error error;
    if (path_type(&path, &pool, &error) != RN_OK)
        mistake_at(mistakes, path.place, "attribute %s: %s", attribute->name, error.message);
    else if (!file_read_all(path.text, SCRIPT_MAX_SIZE, &content))
        mistake_at(mistakes, path.place, "cannot send %s: %s", path.text,
                   errno == EFBIG ? "a deployed script may have 1 MiB" : strerror(errno));
    base64url_encode(&encoded, buffer_bytes(&content));
    json_t *script = json_string(buffer_string(&encoded));
    buffer_release(&content);
    buffer_release(&encoded);
    pool_release(&pool);
    return script;
}

json_t *tree_make(const char *name, struct place place, const char *const *attributes)
{
    json_t *values = json_object();
    for (; attributes && *attributes; attributes += 2)
        json_object_set_new(values, attributes[0], json_string(attributes[1]));
    return json_pack("{ss s[si] so s{} s{} s[]}", "name", name, "place", place.file,
                     (int)place.line, "attributes", values, "places", "scripts", "children");
}

json_t *tree_write(const struct xml_element *element, struct mistakes *mistakes)
{
    json_t *tree = tree_make(element->name, element->place, NULL);
    for (const struct xml_attribute *each = element->attributes;
         each < element->attributes + element->attribute_count; each++) {
        if (!each->value)
            continue;
        json_object_set_new(json_object_get(tree, "attributes"), each->name,
                            json_string(each->value));
        if (each->place.file != element->place.file || each->place.line != element->place.line)
            json_object_set_new(json_object_get(tree, "places"), each->name,
                                json_pack("[si]", each->place.file, (int)each->place.line));
        if (is_script(each->name))
            json_object_set_new(json_object_get(tree, "scripts"), each->name,
                                read_script(each, mistakes));
    }
    list_each (child, &element->children, struct xml_element, sibling)
        json_array_append_new(json_object_get(tree, "children"), tree_write(child, mistakes));
    return tree;
}

/* Reading */

static struct place read_place(struct pool *pool, const json_t *place, const char *base)
{
    const char *file = json_string_value(json_array_get(place, 0));
    file = file ? file : "deployed.xml";
    return (struct place){pool_string(pool, bytes_of(base ? last_step(file) : file)),
                          (unsigned)json_integer_value(json_array_get(place, 1)),
                          base ? pool_printf(pool, "%s/", base) : NULL};
}

/* In a folder of its own, since two may have one name. */
static void store_script(struct checker *checker, struct xml_attribute *attribute,
                         const char *encoded, const char *scripts)
{
    const char *folder =
        pool_printf(&checker->pool, "%s/%016" PRIx64, scripts, fingerprint_text(encoded, 0));
    attribute->value = pool_printf(&checker->pool, "%s/%s", folder, last_step(attribute->value));
    struct buffer content = {0};
    struct error error;
    if (!base64url_decode(&content, bytes_of(encoded)))
        mistake_at(&checker->mistakes, attribute->place, "the script is damaged");
    else if (folder_make(folder, &error) != RN_OK)
        mistake_at(&checker->mistakes, attribute->place, "%s", error.message);
    else if (!file_place(attribute->value, buffer_bytes(&content), PLACE_OVER_UNSYNCED))
        mistake_at(&checker->mistakes, attribute->place, "cannot write %s: %s", attribute->value,
                   strerror(errno));
    buffer_release(&content);
}

static void read_attributes(struct checker *checker, struct xml_element *element,
                            const json_t *tree, struct tree_terms terms)
{
    struct pool *pool = &checker->pool;
    json_t *attributes = json_object_get(tree, "attributes"), *value;
    const char *name;
    element->attributes =
        pool_zeroed(pool, json_object_size(attributes) * sizeof *element->attributes);
    json_object_foreach (attributes, name, value) {
        const json_t *place = json_object_get(json_object_get(tree, "places"), name);
        struct xml_attribute *attribute = &element->attributes[element->attribute_count++];
        *attribute =
            (struct xml_attribute){pool_string(pool, bytes_of(name)),
                                   pool_string(pool, bytes_of(text_of(attributes, name))),
                                   place ? read_place(pool, place, terms.base) : element->place};
        if (is_script(name))
            store_script(checker, attribute, text_of(json_object_get(tree, "scripts"), name),
                         terms.scripts);
    }
}

static struct xml_element *read_element(struct checker *checker, const json_t *tree,
                                        struct tree_terms terms, unsigned depth)
{
    struct xml_element *element = POOL_NEW(&checker->pool, struct xml_element);
    element->name = pool_string(&checker->pool, bytes_of(text_of(tree, "name")));
    element->place = read_place(&checker->pool, json_object_get(tree, "place"), terms.base);
    if (!*element->name || depth > XML_MAX_DEPTH ||
        json_object_size(json_object_get(tree, "attributes")) > XML_MAX_ATTRIBUTES) {
        mistake_at(&checker->mistakes, element->place,
                   "this is no config as runnel deploy sends one");
        return element;
    }
    read_attributes(checker, element, tree, terms);
    size_t index;
    json_t *child;
    json_array_foreach (json_object_get(tree, "children"), index, child)
        list_append(&element->children, &read_element(checker, child, terms, depth + 1)->sibling);
    return element;
}

struct xml_element *tree_read(struct checker *checker, const json_t *tree, struct tree_terms terms)
{
    return read_element(checker, tree, terms, 0);
}
