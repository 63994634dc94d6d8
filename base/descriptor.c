#include "base/descriptor.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    NAME_MAX_SIZE = 64,
    SECRET_MIN_SIZE = 16,
};

/* Types */

rn_status text_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    return setting->text[0] ? RN_OK : FAIL(error, RN_INVALID, "it is empty; give it a value");
}

rn_status name_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    const char *text = setting->text, *end = text;
    while (*end && (isalnum((uint8_t)*end) || (uint8_t)*end >= 0x80 || strchr("_-.", *end)))
        end++;
    if (*end || end == text || end - text > NAME_MAX_SIZE)
        return FAIL(error, RN_INVALID,
                    "\"%.80s\" is not a name; use 1 to %d bytes of letters, digits, _, - and .",
                    text, NAME_MAX_SIZE);
    return RN_OK;
}

rn_status slet_name_type(struct setting *setting, struct pool *pool, struct error *error)
{
    return name_type(setting, pool, error);
}

rn_status path_type(struct setting *setting, struct pool *pool, struct error *error)
{
    const char *path = setting->text;
    struct bytes folder = place_folder(setting->place);
    if (path[0] == '\0' || path[0] == '/')
        return text_type(setting, pool, error);
    if (strncmp(path, "~/", 2) == 0)
        return FAIL(error, RN_INVALID, "only a shell knows ~; write ${HOME}%s", path + 1);

    char current[PATH_MAX] = "";
    if (folder.data[0] != '/' && !getcwd(current, sizeof current))
        return FAIL(error, RN_INVALID, "cannot find the current folder (%s); write a full path",
                    strerror(errno));
    path += strncmp(path, "./", 2) == 0 ? 2 : 0;
    setting->text = pool_printf(pool, "%s%s%.*s%s", current, current[0] && current[1] ? "/" : "",
                                BYTES_ARGS(folder), path);
    return RN_OK;
}

rn_status flag_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    return parse_flag(bytes_of(setting->text), &setting->flag, error);
}

rn_status duration_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    rn_status status = parse_duration(bytes_of(setting->text), &setting->duration, error);
    if (status == RN_OK && setting->duration == 0)
        return FAIL(error, RN_INVALID, "it cannot be zero; write a longer time, or leave it out");
    return status;
}

rn_status delay_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    return parse_duration(bytes_of(setting->text), &setting->duration, error);
}

rn_status quantity_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    rn_status status = parse_count(bytes_of(setting->text), &setting->number, error);
    if (status == RN_OK && setting->number == 0)
        return FAIL(error, RN_INVALID, "it cannot be zero; write 1 or more, or leave it out");
    return status;
}

rn_status size_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    rn_status status = parse_size(bytes_of(setting->text), &setting->number, error);
    if (status == RN_OK && setting->number == 0)
        return FAIL(error, RN_INVALID, "it cannot be zero; write a larger size, or leave it out");
    return status;
}

rn_status secret_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    if (strlen(setting->text) < SECRET_MIN_SIZE)
        return FAIL(error, RN_INVALID,
                    "it could be guessed; give it at least %d random letters, or leave it out",
                    SECRET_MIN_SIZE);
    return RN_OK;
}

rn_status secret_obtain(const struct setting *setting, struct bytes *secret, struct error *error)
{
    struct node_secret *own = (struct node_secret *)setting->compiled;
    *secret = bytes_of(setting->text);
    if (setting->text)
        return RN_OK;
    if (!own)
        return FAIL(error, RN_INVALID,
                    "only the config can use the node's secret; change it there and reload");
    return own->obtain(own, secret, error);
}

/* Reading */

static bool offer_names(struct alternatives *alternatives, const char *const *names)
{
    for (; names && *names; names++) {
        if (strcmp(*names, alternatives->typed) == 0)
            return true;
        alternatives_offer(alternatives, *names);
    }
    return false;
}

static bool offer_properties(struct alternatives *alternatives, const struct descriptor *descriptor)
{
    const struct property *property = descriptor ? descriptor->properties : NULL;
    for (; property && property->name; property++) {
        if (strcmp(property->name, alternatives->typed) == 0)
            return true;
        alternatives_offer(alternatives, property->name);
    }
    return false;
}

/* How messages speak of an element: <record>, or <pi kind="where">. */
static const char *title(struct checker *checker, const struct descriptor *descriptor,
                         const struct xml_element *element)
{
    if (xml_is(element, descriptor->name))
        return pool_printf(&checker->pool, "<%s>", element->name);
    return pool_printf(&checker->pool, "<%s kind=\"%s\">", element->name, descriptor->name);
}

static rn_status parse_setting(const struct property *property, struct setting *setting,
                               struct pool *pool, struct error *error)
{
    struct alternatives alternatives = {.typed = setting->text};
    if (property->choices && !offer_names(&alternatives, property->choices))
        return FAIL(error, RN_INVALID, "\"%.80s\" is not allowed; %s", setting->text,
                    alternatives_advice(&alternatives));
    return property->type(setting, pool, error);
}

/* A misspelt attribute is reported as that, and not also as a missing one. */
static bool is_misspelt(const struct xml_element *element, const char *name)
{
    for (size_t i = 0; i < element->attribute_count; i++) {
        struct suggestion suggestion = {.typed = bytes_of(element->attributes[i].name)};
        suggestion_offer(&suggestion, name);
        if (suggestion.best)
            return true;
    }
    return false;
}

void warn_at(struct checker *checker, struct place place, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (checker->warnings)
        mistake_at(checker->warnings, place, "%s", message);
    else
        log_warning("%s:%u: %s", place.file, place.line, message);
}

const struct setting *settings_read(struct checker *checker, const struct descriptor *descriptor,
                                    const struct xml_element *element)
{
    size_t count = 0;
    while (descriptor->properties && descriptor->properties[count].name)
        count++;
    struct setting *settings = pool_zeroed(&checker->pool, count * sizeof *settings);

    for (size_t i = 0; i < count; i++) {
        const struct property *property = &descriptor->properties[i];
        const struct xml_attribute *attribute = xml_attribute(element, property->name);
        struct setting *setting = &settings[i];
        setting->written = attribute != NULL;
        setting->text = attribute ? attribute->value : property->fallback;
        setting->place = attribute ? attribute->place : element->place;
        if (property->type == secret_type)
            setting->compiled = checker->secret;

        struct error error;
        if (!attribute && property->required && !is_misspelt(element, property->name)) {
            mistake_at(&checker->mistakes, setting->place, "%s lacks the attribute %s; give it %s",
                       title(checker, descriptor, element), property->name, property->help);
        } else if (setting->text && parse_setting(property, setting, &checker->pool, &error)) {
            mistake_at(&checker->mistakes, setting->place, "attribute %s: %s", property->name,
                       error.message);
            setting->text = NULL;
        }
    }
    return settings;
}

void refuse_other_attributes(struct checker *checker, const struct descriptor *descriptor,
                             const struct descriptor *shared, const struct xml_element *element)
{
    for (size_t i = 0; i < element->attribute_count; i++) {
        const struct xml_attribute *attribute = &element->attributes[i];
        struct alternatives alternatives = {.typed = attribute->name};
        if (!offer_properties(&alternatives, descriptor) &&
            !offer_properties(&alternatives, shared))
            mistake_at(&checker->mistakes, attribute->place, "%s has no attribute \"%.80s\"; %s",
                       title(checker, descriptor, element), attribute->name,
                       alternatives_advice(&alternatives));
    }
}

const struct descriptor *descriptor_join(struct pool *pool, const struct descriptor *descriptor,
                                         const struct property *more)
{
    size_t own = 0, added = 0;
    while (descriptor->properties[own].name)
        own++;
    while (more[added].name)
        added++;
    struct property *all = pool_zeroed(pool, (own + added + 1) * sizeof *all);
    memcpy(all, descriptor->properties, own * sizeof *all);
    memcpy(all + own, more, added * sizeof *all);
    struct descriptor *joined = pool_copy(pool, descriptor, sizeof *descriptor);
    joined->properties = all;
    return joined;
}

void refuse_other_children(struct checker *checker, const struct xml_element *element,
                           const char *const *known)
{
    list_each (child, &element->children, struct xml_element, sibling) {
        struct alternatives alternatives = {.typed = child->name};
        if (!offer_names(&alternatives, known))
            mistake_at(&checker->mistakes, child->place, "<%s> takes no element <%.80s>; %s",
                       element->name, child->name, alternatives_advice(&alternatives));
    }
}

const struct setting *element_read(struct checker *checker, const struct descriptor *descriptor,
                                   const struct xml_element *element, const char *const *children)
{
    refuse_other_attributes(checker, descriptor, NULL, element);
    refuse_other_children(checker, element, children);
    return settings_read(checker, descriptor, element);
}

rn_status descriptor_check_settable(const struct descriptor *descriptor, const char *name,
                                    struct error *error)
{
    for (const struct property *at = descriptor->properties; at && at->name; at++) {
        if (strcmp(at->name, name) == 0 && (at->type == path_type || at->is_fixed))
            return FAIL(
                error, RN_INVALID,
                "%s cannot be set from outside; change the config and reload, or use a preset",
                name);
    }
    return RN_OK;
}

struct bytes take_word(const char **text)
{
    static const char separators[] = " ,\t\n";
    const char *start = *text + strspn(*text, separators);
    *text = start + strcspn(start, separators);
    return (struct bytes){start, (size_t)(*text - start)};
}

uint64_t fingerprint_text(const char *text, uint64_t seed)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text), seed) : ~seed;
}

uint64_t fingerprint_element(const struct xml_element *element, uint64_t seed)
{
    seed = fingerprint_text(element->name, seed);
    for (size_t i = 0; i < element->attribute_count; i++)
        seed = fingerprint_text(element->attributes[i].value,
                                fingerprint_text(element->attributes[i].name, seed));
    list_each (child, &element->children, struct xml_element, sibling)
        seed = fingerprint_element(child, seed);
    return seed;
}

uint64_t settings_fingerprint(const struct descriptor *descriptor, const struct setting *settings,
                              uint64_t seed)
{
    seed += descriptor->digest;
    for (size_t i = 0; descriptor->properties && descriptor->properties[i].name; i++)
        seed = fingerprint_text(settings[i].likeness ? settings[i].likeness : settings[i].text,
                                seed + settings[i].digest);
    return seed;
}
