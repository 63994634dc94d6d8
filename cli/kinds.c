#include "base/memory.h"
#include "broker/config/schema.h"
#include "cli/command.h"
#include "filters/types.h"
#include "slets/plan/catalogue.h"

#include <jansson.h>
#include <stdio.h>

static const char *const roles[] = {"alpha", "pi", "omega"};

/* A type that is not here is some form of text, which the property's help describes. */
static const char *type_name(const struct property *property)
{
    static const struct {
        property_type *type;
        const char *name;
    } names[] = {
        {name_type, "name"},           {slet_name_type, "name"},    {path_type, "path"},
        {flag_type, "flag"},           {duration_type, "duration"}, {delay_type, "duration"},
        {quantity_type, "number"},     {size_type, "size"},         {pattern_type, "pattern"},
        {condition_type, "condition"}, {selection_type, "select"},  {template_type, "template"},
        {topic_type, "template"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].type == property->type)
            return names[i].name;
    }
    return "text";
}

/* As JSON */

static json_t *names_as_json(const char *const *names)
{
    json_t *array = json_array();
    for (; names && *names; names++)
        json_array_append_new(array, json_string(*names));
    return array;
}

static json_t *descriptor_as_json(const struct descriptor *descriptor)
{
    json_t *properties = json_array();
    for (const struct property *each = descriptor->properties; each && each->name; each++)
        json_array_append_new(properties,
                              json_pack("{ss ss ss sb ss* so*}", "name", each->name, "type",
                                        type_name(each), "help", each->help, "required",
                                        each->required, "default", each->fallback, "choices",
                                        each->choices ? names_as_json(each->choices) : NULL));
    return json_pack("{ss ss so}", "name", descriptor->name, "help", descriptor->help, "properties",
                     properties);
}

static json_t *kind_as_json(const struct kind_entry *kind)
{
    const struct descriptor *descriptor = kind->descriptor;
    json_t *json = descriptor_as_json(descriptor);
    json_object_update_new(json, json_pack("{ss so so so*}", "role", role_of(descriptor), "inputs",
                                           names_as_json(descriptor->inputs), "outputs",
                                           names_as_json(descriptor->outputs), "child",
                                           kind->child ? descriptor_as_json(kind->child) : NULL));
    return json;
}

/* For people */

static void print_names(const char *label, const char *const *names, const char *end)
{
    for (size_t i = 0; names && names[i]; i++)
        printf("%s%s%s", i ? ", " : label, strcmp(names[i], "*") ? names[i] : "any that you name",
               names[i + 1] ? "" : end);
}

static void print_properties(const struct descriptor *descriptor)
{
    for (const struct property *each = descriptor->properties; each && each->name; each++) {
        printf("  %-12s %-10s %s%s", each->name, type_name(each), each->help,
               each->required ? " (required)" : "");
        print_names(" (one of ", each->choices, ")");
        if (each->fallback)
            printf(" (default %s)", each->fallback);
        putchar('\n');
    }
}

static void print_kind(const struct kind_entry *kind)
{
    const struct descriptor *descriptor = kind->descriptor;
    printf("<%s kind=\"%s\">: %s\n", role_of(descriptor), descriptor->name, descriptor->help);
    print_names("  Input ports: ", descriptor->inputs, "\n");
    print_names("  Output ports: ", descriptor->outputs, "\n");
    print_properties(descriptor);
    if (kind->child) {
        printf("It may hold <%s>: %s\n", kind->child->name, kind->child->help);
        print_properties(kind->child);
    }
}

static rn_status print_schema(const struct arguments *arguments, struct error *error)
{
    if (argument_operand(arguments, 0) || argument_given(arguments, "json"))
        return FAIL(error, RN_INVALID, "--xsd describes every kind, as XML; give it alone");
    struct buffer schema = {0};
    schema_write(&schema);
    fputs(buffer_string(&schema), stdout);
    buffer_release(&schema);
    return RN_OK;
}

static rn_status refuse_name(const char *name, struct error *error)
{
    struct alternatives alternatives = {.typed = name};
    for (struct kind_entry kind = {0}; catalogue_next(&kind, NULL);)
        alternatives_offer(&alternatives, kind.descriptor->name);
    return FAIL(error, RN_INVALID, "there is no kind \"%.80s\"; %s", name,
                alternatives.nearest ? alternatives_advice(&alternatives) : "see runnel kinds");
}

static rn_status run(const struct arguments *arguments, struct error *error)
{
    if (argument_given(arguments, "xsd"))
        return print_schema(arguments, error);
    const char *name = argument_operand(arguments, 0);
    json_t *all = argument_given(arguments, "json") ? json_pack("{s[]}", "kinds") : NULL;
    size_t count = 0;
    for (size_t role = 0; role < COUNT_OF(roles); role++) {
        for (struct kind_entry kind = {0}; catalogue_next(&kind, roles[role]);) {
            if (name && strcmp(name, kind.descriptor->name) != 0)
                continue;
            if (count++ && name && !all)
                putchar('\n');
            if (all)
                json_array_append_new(json_object_get(all, "kinds"), kind_as_json(&kind));
            else if (name)
                print_kind(&kind);
            else
                printf("%-6s %-10s %s\n", roles[role], kind.descriptor->name,
                       kind.descriptor->help);
        }
    }
    if (all && count) {
        json_dumpf(all, stdout, JSON_COMPACT);
        putchar('\n');
    }
    json_decref(all);
    return count ? RN_OK : refuse_name(name, error);
}

const struct command kinds_command = {
    .name = "kinds",
    .operands = "[NAME]",
    .most_operands = 1,
    .summary = "Lists the kinds of slet, or describes the ports and attributes of one.",
    .example = "runnel kinds subscribe",
    .options =
        (const struct command_option[]){
            OPTION("json", NULL, "print the descriptions as JSON"),
            OPTION("xsd", NULL, "print an XML Schema of the config, for editors"),
            {0}},
    .run = run,
};
