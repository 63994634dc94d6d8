#include "slets/plugins/loader.h"

#include "base/json/number.h"
#include "base/log.h"
#include "filters/types.h"
#include "slets/plugins/location.h"
#include "slets/plugins/queue.h"
#include "slets/plugins/script.h"

#include <dirent.h>
#include <limits.h>
#include <pthread.h>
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
    [RN_TEXT] = text_type,         [RN_INTEGER] = integer_type,   [RN_REAL] = real_type,
    [RN_FLAG] = flag_type,         [RN_DURATION] = duration_type, [RN_SIZE] = size_type,
    [RN_PATH] = path_type,         [RN_SCRIPT] = script_type,     [RN_LOCATION] = location_type,
    [RN_TEMPLATE] = template_type, [RN_SELECT] = selection_type,
};

property_type *plugin_property_type(rn_type type)
{
    return types[type];
}

static const char *fault_of(const rn_kind *kind)
{
    if (!kind->name || !kind->help)
        return "lacks a name or its help";
    if (kind->process && (kind->inputs || kind->outputs))
        return "has process() and ports";
    if ((!kind->inputs && !kind->outputs && !kind->process && !kind->ready) ||
        (kind->inputs && !kind->inputs[0]) || (kind->outputs && !kind->outputs[0]))
        return "lacks ports";
    if (kind->inputs && !kind->receive)
        return "has inputs and lacks receive()";
    if (kind->declare && (!kind->inputs || !kind->outputs))
        return "has declare() and lacks an input or an output";
    if (!kind->save != !kind->restore)
        return "has only one of save() and restore()";
    if (kind->pull && (kind->inputs || !kind->outputs || kind->outputs[1]))
        return "has pull() and is not a source with one port";
    if (kind->converts && (!kind->inputs || !kind->outputs))
        return "has converts() and lacks an input or an output";
    if (kind->can_resume && (kind->inputs || !kind->save))
        return "has can_resume() and is not a source with save()";
    if (kind->queue_size && (kind->outputs || !kind->inputs || kind->inputs[1] || kind->save))
        return "has queue_size() and is not a sink with one port and no save()";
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
    list_each (known, kind->process ? &checker->logics : &checker->plugins, struct adapter,
               of_checker)
        taken |= known->foreign != kind && is_same_kind(&known->kind.descriptor, kind);
    return taken;
}

struct adapter *plugin_add_kind(struct checker *checker, const rn_kind *kind)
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
            .is_fixed = from->type == RN_SCRIPT || from->type == RN_LOCATION || from->check,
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
                                                   .outputs = kind->outputs,
                                                   .needs = kind->needs};
    adapter_bind(adapter);
    if (kind->queue_size)
        adapter_bind_queue(adapter);
    if (kind->declare)
        adapter_bind_filter(adapter);
    list_append(kind->process ? &checker->logics : &checker->plugins, &adapter->of_checker);
    return adapter;
}

/* A plug-in with several kinds has a name for each, and may be reached by more than one. */
static bool is_added(const struct checker *checker, const rn_kind *kind)
{
    list_each (known, kind->process ? &checker->logics : &checker->plugins, struct adapter,
               of_checker) {
        if (known->foreign == kind)
            return true;
    }
    return false;
}

void plugin_admit_kind(struct checker *checker, const rn_kind *kind, const char *source,
                       uint64_t digest, struct place place)
{
    const char *fault = fault_of(kind);
    if (!fault && is_taken(checker, kind))
        fault = "has the name of another kind";
    if (fault) {
        mistake_at(&checker->mistakes, place, "kind \"%s\" of %s %s; mend the plug-in",
                   kind->name ? kind->name : "", source, fault);
    } else if (!is_added(checker, kind)) {
        struct adapter *adapter = plugin_add_kind(checker, kind);
        adapter->kind.descriptor.digest = adapter->filter.descriptor.digest = digest;
    }
}

static void add_kinds(struct checker *checker, const char *path, struct place place)
{
    const rn_plugin *plugin = NULL;
    struct error error;
    if (plugin_load(path, &plugin, &error) != RN_OK) {
        mistake_at(&checker->mistakes, place, "%s", error.message);
        return;
    }
    for (const rn_kind *const *kind = plugin->kinds; *kind; kind++)
        plugin_admit_kind(checker, *kind, path, 0, place);
}

const struct descriptor plugin_descriptor = {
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

static const char *own_folder(struct pool *pool)
{
    char program[PATH_MAX];
    ssize_t size = readlink("/proc/self/exe", program, sizeof program);
    const char *slash = size > 0 ? memrchr(program, '/', (size_t)size) : NULL;
    return slash ? pool_printf(pool, "%.*s/plugins", (int)(slash - program), program) : "/dev/null";
}

const void *plugin_own_symbol(const char *name, const char *symbol)
{
    struct pool pool = {0};
    const void *found =
        plugin_symbol(pool_printf(&pool, "%s/%s.so", own_folder(&pool), name), symbol);
    pool_release(&pool);
    return found;
}

void plugin_seek(struct checker *checker, const char *kind, struct place place)
{
    list_each (known, &checker->plugins, struct adapter, of_checker) {
        if (strcmp(known->foreign->name, kind) == 0)
            return;
    }
    const char *path = pool_printf(&checker->pool, "%s/%s.so", own_folder(&checker->pool), kind);
    if (kind_is_left_out(kind))
        mistake_at(&checker->mistakes, place,
                   "this minimal build has no kind \"%s\"; use the full one", kind);
    else if (!strchr(kind, '/') && access(path, F_OK) == 0)
        add_kinds(checker, path, place);
}

bool plugin_is_out_of_reach(const char *kind)
{
    struct pool pool = {0};
    const char *path = pool_printf(&pool, "%s/%s.so", own_folder(&pool), kind);
    bool is_broken =
        !strchr(kind, '/') && access(path, F_OK) == 0 && !plugin_symbol(path, "runnel_plugin");
    pool_release(&pool);
    return is_broken || kind_is_left_out(kind);
}

void plugin_append_own_names(struct buffer *names)
{
    struct pool pool = {0};
    struct dirent **entries = NULL;
    for (int i = 0, count = scandir(own_folder(&pool), &entries, NULL, alphasort); i < count; i++) {
        const char *name = entries[i]->d_name, *ending = strrchr(name, '.');
        if (ending && strcmp(ending, ".so") == 0)
            buffer_printf(names, "%.*s ", (int)(ending - name), name);
        free(entries[i]);
    }
    free(entries);
    pool_release(&pool);
}

static struct checker own_plugins; /* Written once, as code that is loaded stays. */

static void load_own_plugins(void)
{
    const char *folder = own_folder(&own_plugins.pool);
    struct dirent **entries = NULL;
    for (int i = 0, count = scandir(folder, &entries, NULL, alphasort); i < count; i++) {
        const char *path = pool_printf(&own_plugins.pool, "%s/%s", folder, entries[i]->d_name);
        if (strcmp(path + strlen(path) - strlen(".so"), ".so") == 0)
            add_kinds(&own_plugins, path, (struct place){.file = path});
        struct error error; /* A link is one more name of a plug-in, which is reported once. */
        if (own_plugins.mistakes.count && mistakes_take_first(&own_plugins.mistakes, &error) &&
            entries[i]->d_type != DT_LNK)
            log_warning("%s", error.message);
        free(entries[i]);
    }
    free(entries);
}

static const struct list *own_kinds(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_own_plugins);
    return &own_plugins.plugins;
}

static const struct adapter *converter_among(const struct list *kinds, const char *from,
                                             const char *to, char *steps, size_t steps_size)
{
    list_each (known, kinds, struct adapter, of_checker) {
        if (known->foreign->converts && known->foreign->converts(from, to, steps, steps_size))
            return known;
    }
    return NULL;
}

const struct adapter *plugin_find_converter(struct checker *checker, const char *from,
                                            const char *to, char *steps, size_t steps_size,
                                            struct place place)
{
    const struct adapter *found = converter_among(&checker->plugins, from, to, steps, steps_size);
    if (found || !(found = converter_among(own_kinds(), from, to, steps, steps_size)))
        return found;
    plugin_seek(checker, found->foreign->name, place);
    return converter_among(&checker->plugins, from, to, steps, steps_size);
}

const struct filter_kind *plugin_find_filter(struct checker *checker, struct alternatives *name,
                                             struct place place)
{
    plugin_seek(checker, name->typed, place);
    list_each (known, &checker->plugins, struct adapter, of_checker) {
        if (known->filter.apply && strcmp(known->foreign->name, name->typed) == 0)
            return &known->filter;
    }
    list_each (known, own_kinds(), struct adapter, of_checker) {
        if (known->filter.apply)
            alternatives_offer(name, known->foreign->name);
    }
    return NULL;
}

const struct adapter *plugin_own_kind(size_t index)
{
    list_each (known, own_kinds(), struct adapter, of_checker) {
        if (index-- == 0)
            return known;
    }
    return NULL;
}

void adapter_check_settings(struct checker *checker, const struct adapter *adapter,
                            const struct setting *settings)
{
    const rn_property *properties = adapter->foreign->properties;
    for (size_t i = 0; properties && properties[i].name; i++) {
        struct error reason = {""};
        if (settings[i].text && properties[i].check &&
            !properties[i].check(settings[i].text, reason.message, sizeof reason.message))
            mistake_at(&checker->mistakes, settings[i].place, "attribute %s: %s",
                       properties[i].name, reason.message);
    }
}

void plugin_check_settings(struct checker *checker, const struct descriptor *kind,
                           const struct setting *settings)
{
    list_each (known, &checker->plugins, struct adapter, of_checker) {
        if (kind == &known->kind.descriptor || kind == &known->filter.descriptor)
            adapter_check_settings(checker, known, settings);
    }
}
