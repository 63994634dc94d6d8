#include "slets/plugins/loader.h"

#include "base/json/number.h"
#include "slets/plugins/script.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

static rn_status integer_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    struct number number;
    if (!number_parse(bytes_of(setting->text), &number) || !number.is_integer)
        return FAIL(error, RN_INVALID, "\"%.80s\" is not a whole number; write one, such as 10",
                    setting->text);
    setting->number = (uint64_t)number.integer;
    return RN_OK;
}

static rn_status real_type(struct setting *setting, struct pool *pool, struct error *error)
{
    struct number number;
    if (!number_parse(bytes_of(setting->text), &number))
        return FAIL(error, RN_INVALID, "\"%.80s\" is not a number; write one, such as 0.5",
                    setting->text);
    double *real = POOL_NEW(pool, double);
    *real = number.is_integer ? (double)number.integer : number.real;
    setting->compiled = real;
    return RN_OK;
}

static property_type *const types[] = {
    [RN_TEXT] = text_type, [RN_INTEGER] = integer_type,   [RN_REAL] = real_type,
    [RN_FLAG] = flag_type, [RN_DURATION] = duration_type, [RN_SIZE] = size_type,
    [RN_PATH] = path_type, [RN_SCRIPT] = script_type,
};

static const char *fault_of(const rn_kind *kind)
{
    if (!kind->name || !kind->help)
        return "lacks a name or its help";
    if ((!kind->inputs && !kind->outputs) || (kind->inputs && !kind->inputs[0]) ||
        (kind->outputs && !kind->outputs[0]))
        return "lacks ports";
    if (kind->inputs && !kind->receive)
        return "has inputs and lacks receive()";
    if (!kind->save != !kind->restore)
        return "has only one of save() and restore()";
    for (const rn_property *property = kind->properties; property && property->name; property++) {
        if (!property->help || (size_t)property->type >= COUNT_OF(types))
            return "has a property that lacks a type or its help";
    }
    return NULL;
}

static bool is_same_kind(const struct descriptor *known, const rn_kind *kind)
{
    return strcmp(known->name, kind->name) == 0 && !known->inputs == !kind->inputs &&
           !known->outputs == !kind->outputs;
}

static bool is_taken(const struct checker *checker, const rn_kind *kind)
{
    bool taken = false;
    for (const struct slet_kind *const *known = slet_kinds; *known; known++)
        taken |= is_same_kind(&(*known)->descriptor, kind);
    for (const struct filter_kind *const *known = filter_kinds; *known; known++)
        taken |= is_same_kind(&(*known)->descriptor, kind);
    list_each (known, &checker->plugins, struct adapter, of_checker)
        taken |= known->foreign != kind && is_same_kind(&known->kind.descriptor, kind);
    return taken;
}

static void add_kind(struct checker *checker, const rn_kind *kind)
{
    size_t count = 0;
    while (kind->properties && kind->properties[count].name)
        count++;
    struct property *properties = pool_zeroed(&checker->pool, (count + 1) * sizeof *properties);
    for (size_t i = 0; i < count; i++) {
        const rn_property *from = &kind->properties[i];
        properties[i] = (struct property){
            .name = from->name,
            .type = types[from->type],
            .help = from->help,
            .required = from->required,
            .is_fixed = from->type == RN_SCRIPT || from->check,
            .fallback = from->fallback,
            .choices = from->choices,
        };
    }
    struct adapter *adapter = POOL_NEW(&checker->pool, struct adapter);
    adapter->foreign = kind;
    adapter->kind.descriptor = (struct descriptor){.name = kind->name,
                                                   .help = kind->help,
                                                   .properties = properties,
                                                   .inputs = kind->inputs,
                                                   .outputs = kind->outputs};
    adapter_bind(adapter);
    list_append(&checker->plugins, &adapter->of_checker);
}

static rn_status load(const char *path, const rn_plugin **plugin, struct error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    bool is_bound = library != NULL;
    if (!is_bound) {
        error_set(error, "cannot load %s; name a plug-in that is built for this machine",
                  dlerror());
        library = dlopen(path, RTLD_LAZY); /* It may call functions of a newer node. */
    }
    if (!library)
        return RN_INVALID;

    *plugin = dlsym(library, "runnel_plugin");
    bool is_newer = *plugin && (*plugin)->abi > RN_SLET_ABI;
    if (!*plugin)
        error_set(error, "%s is not a plug-in; it needs RN_PLUGIN() from <runnel/slet.h>", path);
    if (is_newer)
        error_set(error,
                  "%s is built for plug-in ABI %u, and this runnel has %d; upgrade runnel, or "
                  "build it against this one's <runnel/slet.h>",
                  path, (*plugin)->abi, RN_SLET_ABI);
    dlclose(library);
    return is_bound && *plugin && !is_newer ? RN_OK : RN_INVALID;
}

static void add_kinds(struct checker *checker, const char *path, struct place place)
{
    const rn_plugin *plugin = NULL;
    struct error error;
    if (load(path, &plugin, &error) != RN_OK) {
        mistake_at(&checker->mistakes, place, "%s", error.message);
        return;
    }
    for (const rn_kind *const *kind = plugin->kinds; *kind; kind++) {
        const char *fault = fault_of(*kind);
        if (!fault && is_taken(checker, *kind))
            fault = "has the name of another kind";
        if (fault)
            mistake_at(&checker->mistakes, place, "kind \"%s\" of %s %s; mend the plug-in",
                       (*kind)->name ? (*kind)->name : "", path, fault);
        else
            add_kind(checker, *kind);
    }
}

static const struct descriptor plugin_descriptor = {
    .name = "plugin",
    .help = "Adds the kinds of slet that a shared object has.",
    .properties =
        (const struct property[]){
            {"path", path_type, "the shared object", .required = true},
            {0},
        },
};

void plugin_read(struct checker *checker, const struct xml_element *element)
{
    const struct setting *path = element_read(checker, &plugin_descriptor, element, NULL);
    if (path->text)
        add_kinds(checker, path->text, path->place);
}

void plugin_seek(struct checker *checker, const char *kind, struct place place)
{
    list_each (known, &checker->plugins, struct adapter, of_checker) {
        if (strcmp(known->foreign->name, kind) == 0)
            return;
    }
    char program[PATH_MAX];
    ssize_t size = readlink("/proc/self/exe", program, sizeof program);
    const char *slash = size > 0 ? memrchr(program, '/', (size_t)size) : NULL;
    if (!slash || strchr(kind, '/'))
        return;
    const char *path =
        pool_printf(&checker->pool, "%.*s/plugins/%s.so", (int)(slash - program), program, kind);
    if (access(path, F_OK) == 0)
        add_kinds(checker, path, place);
}

void plugin_check_settings(struct checker *checker, const struct slet_kind *kind,
                           const struct setting *settings)
{
    list_each (known, &checker->plugins, struct adapter, of_checker) {
        const rn_property *properties = &known->kind == kind ? known->foreign->properties : NULL;
        for (size_t i = 0; properties && properties[i].name; i++) {
            struct error reason = {""};
            if (settings[i].text && properties[i].check &&
                !properties[i].check(settings[i].text, reason.message, sizeof reason.message))
                mistake_at(&checker->mistakes, settings[i].place, "attribute %s: %s",
                           properties[i].name, reason.message);
        }
    }
}
