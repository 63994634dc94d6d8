#include "slets/plan/plan.h"

#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "filters/types.h"
#include "slets/pi/ports.h"
#include "slets/plan/catalogue.h"
#include "slets/plan/presets.h"
#include "slets/plan/tests.h"
#include "slets/plugins/loader.h"

enum {
    NAME,
    KIND,
    IN,
    OUT,
    MERGE,
    ALIGN,
};

const struct descriptor mesh_descriptor = {
    .name = "mesh",
    .help = "Slets, and the channels between them.",
    .properties =
        (const struct property[]){
            [NAME] = {"name", name_type, "a name, such as climate", .required = true},
            {0},
        },
};

const struct descriptor channel_descriptor = {
    .name = "channel",
    .help = "Carries items from the slets that write it to each slet that reads it.",
    .properties =
        (const struct property[]){
            [NAME] = {"name", name_type, "the name that in and out use", .required = true},
            {"topic", topic_type, "a topic to which its items are published too"},
            {"type", text_type, "the name of a type, or a media type such as image/jpeg"},
            {"rejects", name_type, "a channel for the items that are not of its type"},
            BUFFER_PROPERTIES,
            {0},
        },
};

/* What every slet takes, beside the properties of its kind. */
const struct property slet_properties[] = {
    [NAME] = {"name", name_type, "a name for logs and status"},
    [KIND] = {"kind", text_type, "what it does"},
    [IN] = {"in", text_type, "the channels to read"},
    [OUT] = {"out", text_type, "the channels to write"},
    [MERGE] = {"merge", text_type, "the way to take several inputs"},
    [ALIGN] = {"align", text_type, "how far apart the times of aligned items may be"},
    {0},
};

struct planner {
    struct checker *checker;
    struct mesh_plan *mesh;
    struct map channels, slets; /* By name. */
    bool lost_a_writer;         /* To a mistake, so a channel that seems unfed may not be. */
};

#define MISTAKE(planner, ...) mistake_at(&(planner)->checker->mistakes, __VA_ARGS__)

/* Kinds */

struct kind_search {
    const char *role;
    const char *other_role; /* One that has a kind of this name. */
    struct alternatives alternatives;
};

static bool is_sought(struct kind_search *search, const struct descriptor *descriptor)
{
    bool has_name = strcmp(descriptor->name, search->alternatives.typed) == 0;
    if (strcmp(role_of(descriptor), search->role) == 0) {
        alternatives_offer(&search->alternatives, descriptor->name);
        return has_name;
    }
    if (has_name)
        search->other_role = role_of(descriptor);
    return false;
}

static bool find_kind(struct kind_search *search, struct slet_plan *slet)
{
    for (const struct slet_kind *const *kind = slet_kinds; *kind; kind++) {
        if (is_sought(search, &(*kind)->descriptor)) {
            slet->kind = *kind;
            slet->descriptor = &(*kind)->descriptor;
            return true;
        }
    }
    for (const struct filter_kind *const *filter = filter_kinds; *filter; filter++) {
        if (is_sought(search, &(*filter)->descriptor)) {
            slet->kind = &filter_slet;
            slet->filter = *filter;
            slet->descriptor = &(*filter)->descriptor;
            return true;
        }
    }
    return false;
}

static bool find_plugin_kind(struct checker *checker, struct kind_search *search,
                             struct slet_plan *slet)
{
    plugin_seek(checker, search->alternatives.typed, slet->place);
    list_each (adapter, &checker->plugins, struct adapter, of_checker) {
        if (is_sought(search, &adapter->kind.descriptor)) {
            slet->kind = &adapter->kind;
            slet->descriptor = &adapter->kind.descriptor;
            return true;
        }
    }
    return false;
}

static void read_kind(struct planner *planner, struct slet_plan *slet, const char *role,
                      const struct setting *kind)
{
    struct kind_search search = {role, .alternatives.typed = kind->text ? kind->text : ""};
    if (find_kind(&search, slet) || find_plugin_kind(planner->checker, &search, slet) ||
        (kind->written && !kind->text))
        return;
    if (!kind->written)
        MISTAKE(planner, kind->place, "<%s> lacks the attribute kind; %s", role,
                alternatives_advice(&search.alternatives));
    else if (search.other_role)
        MISTAKE(planner, kind->place, "<%s> has no kind \"%s\"; write <%s kind=\"%s\">", role,
                kind->text, search.other_role, kind->text);
    else
        MISTAKE(planner, kind->place, "<%s> has no kind \"%.80s\"; %s", role, kind->text,
                alternatives_advice(&search.alternatives));
}

/* Channels */

static struct channel_plan *channel_named(struct planner *planner, const char *name,
                                          struct place place)
{
    struct channel_plan *channel = map_get(&planner->channels, bytes_of(name));
    if (!channel) {
        channel = POOL_NEW(&planner->checker->pool, struct channel_plan);
        *channel = (struct channel_plan){.name = name, .place = place, .fingerprint = 1};
        channel->buffer = buffer_plan_default();
        map_put(&planner->channels, bytes_of(name), channel);
        list_append(&planner->mesh->channels, &channel->of_mesh);
    }
    return channel;
}

static void bind_port(struct planner *planner, struct binding wanted, bool is_output)
{
    struct list *of_channel = is_output ? &wanted.channel->writers : &wanted.channel->readers;
    const struct binding *last = LIST_ITEM(of_channel->last, struct binding, of_channel);
    if (last && last->slet == wanted.slet && last->port == wanted.port) {
        MISTAKE(planner, wanted.place, "channel \"%s\" is named twice here; remove one",
                wanted.channel->name);
        return;
    }
    struct binding *binding = POOL_NEW(&planner->checker->pool, struct binding);
    *binding = wanted;
    list_append(of_channel, &binding->of_channel);
    list_append(is_output ? &binding->slet->outputs : &binding->slet->inputs, &binding->of_slet);
}

/* The ports of one side of a slet: its kind's, and those that its config adds if the kind lets it.
 */
struct ports {
    const char **names;
    size_t count;
    bool is_open;
};

static struct ports ports_of(struct pool *pool, const char *const *of_kind, const char *words)
{
    struct ports ports = {.count = ports_count(of_kind)};
    ports.is_open = strcmp(of_kind[ports.count - 1], "*") == 0;
    ports.count -= ports.is_open;
    size_t most = ports.count + (ports.is_open && words ? strlen(words) / 2 + 1 : 0);
    ports.names = pool_zeroed(pool, (most + 1) * sizeof *ports.names);
    memcpy(ports.names, of_kind, ports.count * sizeof *ports.names);
    return ports;
}

static size_t find_port(struct planner *planner, struct ports *ports, const char *name,
                        struct place place)
{
    struct alternatives alternatives = {.typed = name};
    for (size_t port = 0; port < ports->count; port++) {
        if (strcmp(ports->names[port], name) == 0)
            return port;
        alternatives_offer(&alternatives, ports->names[port]);
    }
    if (ports->is_open) {
        ports->names[ports->count] = name;
        return ports->count++;
    }
    MISTAKE(planner, place, "this kind has no port \"%.80s\"; %s", name,
            alternatives_advice(&alternatives));
    return 0;
}

/* Each word is CHANNEL or PORT:CHANNEL. A kind with no ports of its own names one after each
 * channel. `ports` is NULL if the kind is unknown. */
static void bind_words(struct planner *planner, struct slet_plan *slet, struct ports *ports,
                       const struct setting *words, bool is_output)
{
    struct pool *pool = &planner->checker->pool;
    const char *rest = words->text;
    bool has_own_port = ports && ports->count > 0;
    for (struct bytes word; (word = take_word(&rest)).size;) {
        char *port = pool_string(pool, word), *colon = strchr(port, ':');
        struct setting name = {.text = colon ? colon + 1 : port};
        struct binding binding = {.slet = slet, .place = words->place};
        struct error error;
        if (name_type(&name, pool, &error) != RN_OK) {
            MISTAKE(planner, words->place, "channel %s", error.message);
            planner->lost_a_writer |= is_output;
            continue;
        }
        if (colon)
            *colon = '\0';
        if (ports && (colon || !has_own_port))
            binding.port = find_port(planner, ports, port, words->place);
        binding.channel = channel_named(planner, name.text, words->place);
        bind_port(planner, binding, is_output);
    }
}

static void read_side(struct planner *planner, struct slet_plan *slet, const struct setting *common,
                      int side)
{
    const struct descriptor *kind = slet->descriptor;
    const char *const *ports = !kind ? NULL : side == OUT ? kind->outputs : kind->inputs;
    const struct property *property = &slet_properties[side];
    const struct setting *words = &common[side];
    const char *rest = words->text;
    bool is_blank = !words->written || (rest && take_word(&rest).size == 0);

    struct ports named =
        ports ? ports_of(&planner->checker->pool, ports, words->text) : (struct ports){0};
    *(side == OUT ? &slet->output_ports : &slet->input_ports) = named.names;
    if (kind && !ports && words->written)
        MISTAKE(planner, words->place, "an <%s> has no %s; remove it, or use a <pi>", role_of(kind),
                property->name);
    else if (ports && is_blank)
        MISTAKE(planner, slet->place, "<%s kind=\"%s\"> lacks the attribute %s; give it %s",
                role_of(kind), kind->name, property->name, property->help);
    else if (words->text)
        bind_words(planner, slet, ports ? &named : NULL, words, side == OUT);
    planner->lost_a_writer |= side == OUT && ports && !slet->outputs.count;
}

static void refuse_unfed_channel(struct planner *planner, const struct channel_plan *channel)
{
    struct suggestion suggestion = {.typed = bytes_of(channel->name)};
    list_each (other, &planner->mesh->channels, struct channel_plan, of_mesh) {
        if ((other->writers.count || other->rejecters.count) &&
            planner->checker->mistakes.count < MISTAKES_MAX)
            suggestion_offer(&suggestion, other->name);
    }
    if (channel->declared)
        log_warning("%s:%u: nobody feeds channel \"%s\" but what is published to @%s/%s",
                    channel->place.file, channel->place.line, channel->name, planner->mesh->name,
                    channel->name);
    else if (suggestion.best)
        MISTAKE(planner, channel->place, "nobody feeds channel \"%s\"; did you mean \"%s\"?",
                channel->name, suggestion.best);
    else if (!planner->lost_a_writer)
        MISTAKE(planner, channel->place,
                "nobody feeds channel \"%s\"; name it in the out of a slet in mesh \"%s\"",
                channel->name, planner->mesh->name);
}

/* Slets */

static struct slet_plan *add_slet(struct planner *planner, struct place place)
{
    struct slet_plan *slet = POOL_NEW(&planner->checker->pool, struct slet_plan);
    *slet = (struct slet_plan){.place = place, .index = planner->mesh->slets.count};
    list_append(&planner->mesh->slets, &slet->of_mesh);
    return slet;
}

static void name_slet(struct planner *planner, struct slet_plan *slet, const struct setting *name)
{
    const struct slet_plan *first = map_get(&planner->slets, bytes_of(name->text));
    slet->name = name->text;
    slet->is_named = true;
    if (first)
        MISTAKE(planner, name->place, "there is already a slet \"%s\", at %s:%u; rename one",
                name->text, first->place.file, first->place.line);
    else
        map_put(&planner->slets, bytes_of(slet->name), slet);
}

static void read_children(struct checker *checker, struct slet_plan *slet,
                          const struct xml_element *element)
{
    const struct descriptor *kind = slet->kind->child;
    refuse_other_children(checker, element, kind ? NAMES(kind->name) : NULL);
    if (!kind)
        return;
    const struct setting **next =
        pool_zeroed(&checker->pool, (element->children.count + 1) * sizeof *next);
    slet->children = next;
    list_each (child, &element->children, struct xml_element, sibling) {
        if (xml_is(child, kind->name)) {
            *next = element_read(checker, kind, child, NULL);
            slet->fingerprint = settings_fingerprint(kind, *next++, slet->fingerprint);
        }
    }
}

rn_status slet_plan_check(const struct slet_plan *plan, struct error *error)
{
    struct slet slet = {.settings = plan->settings,
                        .children = plan->children,
                        .inputs = plan->input_ports,
                        .outputs = plan->output_ports};
    return plan->kind && plan->kind->check ? plan->kind->check(&slet, error) : RN_OK;
}

static void check_slet(struct planner *planner, const struct slet_plan *plan)
{
    struct error error;
    if (slet_plan_check(plan, &error) != RN_OK)
        MISTAKE(planner, plan->place, "%s", error.message);
}

/* The attribute merge is short for a `merge` processor between a slet and its inputs. */
static void read_inputs(struct planner *planner, struct slet_plan *slet,
                        const struct xml_element *element, const struct setting *common)
{
    static const char *const only_port[] = {"in", NULL};
    const struct descriptor *kind = slet->descriptor;
    bool is_wanted = common[MERGE].text || common[ALIGN].text;
    if (is_wanted && kind && !kind->inputs)
        MISTAKE(planner, slet->place, "an <alpha> has no inputs to merge; remove merge and align");
    if (!is_wanted || !kind || !kind->inputs || strcmp(kind->name, "merge") == 0) {
        read_side(planner, slet, common, IN);
        return;
    }
    struct pool *pool = &planner->checker->pool;
    struct slet_plan *merge = add_slet(planner, slet->place);
    size_t mistakes = planner->checker->mistakes.count;
    read_kind(planner, merge, "pi", &(struct setting){.text = "merge"});
    merge->settings = settings_read(planner->checker, merge->descriptor, element);
    merge->output_ports = merge->descriptor->outputs;
    read_side(planner, merge, common, IN);
    if (planner->checker->mistakes.count == mistakes)
        check_slet(planner, merge);

    const char *owner =
        slet->name ? slet->name : pool_printf(pool, "%s:%zu", kind->name, slet->index + 1);
    merge->name = pool_printf(pool, "%s:merge", owner);
    merge->is_named = slet->is_named;
    slet->input_ports =
        strcmp(kind->inputs[0], "*") == 0 ? only_port : ports_of(pool, kind->inputs, NULL).names;
    struct channel_plan *between =
        channel_named(planner, pool_printf(pool, "%s:merged", owner), slet->place);
    bind_port(planner, (struct binding){merge, .channel = between, .place = slet->place}, true);
    bind_port(planner, (struct binding){slet, .channel = between, .place = slet->place}, false);
}

static void refuse_unbound_ports(struct planner *planner, const struct slet_plan *slet)
{
    for (size_t port = 0; slet->inputs.count && slet->input_ports[port]; port++) {
        bool is_bound = false;
        list_each (input, &slet->inputs, struct binding, of_slet)
            is_bound |= input->port == port;
        if (!is_bound)
            MISTAKE(planner, slet->place, "port \"%s\" has no channel; add %s:CHANNEL to in",
                    slet->input_ports[port], slet->input_ports[port]);
    }
}

static void read_slet(struct planner *planner, const struct xml_element *element)
{
    struct checker *checker = planner->checker;
    size_t mistakes = checker->mistakes.count;
    const struct descriptor shared = {.name = element->name, .properties = slet_properties};
    const struct setting *common = settings_read(checker, &shared, element);
    struct slet_plan *slet = add_slet(planner, element->place);
    if (common[NAME].text)
        name_slet(planner, slet, &common[NAME]);

    read_kind(planner, slet, element->name, &common[KIND]);
    if (slet->descriptor) {
        element = presets_read(checker, slet, element);
        refuse_other_attributes(checker, slet->descriptor, &shared, element);
        read_children(checker, slet, element);
        slet->settings = settings_read(checker, slet->descriptor, element);
        plugin_check_settings(checker, slet->kind, slet->settings);
    }
    read_inputs(planner, slet, element, common);
    read_side(planner, slet, common, OUT);
    if (slet->kind && slet->kind->needs && slet->input_ports)
        refuse_unbound_ports(planner, slet);
    if (slet->descriptor && checker->mistakes.count == mistakes)
        check_slet(planner, slet);
}

/* A channel's topic is short for a `publish` sink that reads the channel. */
static void add_publisher(struct planner *planner, struct channel_plan *channel,
                          struct xml_attribute topic)
{
    struct slet_plan *slet = add_slet(planner, channel->place);
    struct xml_element sink = {"omega", channel->place, &topic, .attribute_count = 1};
    read_kind(planner, slet, sink.name, &(struct setting){.text = "publish"});
    slet->settings = settings_read(planner->checker, slet->descriptor, &sink);
    slet->input_ports = slet->descriptor->inputs;
    slet->name = pool_printf(&planner->checker->pool, "%s:topic", channel->name);
    bind_port(planner, (struct binding){slet, .channel = channel, .place = topic.place}, false);
}

static void read_channel(struct planner *planner, const struct xml_element *element)
{
    const struct setting *name = element_read(planner->checker, &channel_descriptor, element, NULL);
    const struct setting *topic = name + 1, *type = name + 2, *rejects = name + 3;
    if (!name->text)
        return;
    struct channel_plan *channel = channel_named(planner, name->text, element->place);
    if (channel->declared) {
        MISTAKE(planner, element->place, "there is already a channel \"%s\", at %s:%u; remove one",
                name->text, channel->place.file, channel->place.line);
        return;
    }
    channel->declared = true;
    channel->buffer = buffer_plan_read(planner->checker, &channel_descriptor, name);
    channel->fingerprint = settings_fingerprint(&channel_descriptor, name, 0) | 1;
    channel->place = element->place;
    channel->type_name = type->written ? type : NULL;
    if (rejects->text) {
        channel->rejects = channel_named(planner, rejects->text, rejects->place);
        list_append(&channel->rejects->rejecters, &channel->of_rejects);
    }
    if (topic->text)
        add_publisher(planner, channel, *xml_attribute(element, "topic"));
}

/* Slets and channels share their names, as both are written @MESH/NAME. */
static void finish_name(struct planner *planner, struct slet_plan *slet)
{
    if (slet->name && map_get(&planner->channels, bytes_of(slet->name)))
        MISTAKE(planner, slet->place, "\"%s\" names both a slet and a channel; rename one",
                slet->name);
    if (!slet->name) /* No name that a user writes has a colon. */
        slet->name = pool_printf(&planner->checker->pool, "%s:%zu",
                                 slet->descriptor ? slet->descriptor->name : "", slet->index + 1);
}

static void take_fingerprint(struct slet_plan *slet)
{
    if (!slet->descriptor)
        return;
    uint64_t hash = fingerprint_text(role_of(slet->descriptor), 0);
    hash = fingerprint_text(slet->descriptor->name, hash);
    for (const char *const *port = slet->input_ports; port && *port; port++)
        hash = fingerprint_text(*port, hash);
    for (const char *const *port = slet->output_ports; port && *port; port++)
        hash = fingerprint_text(*port, hash + 1);
    slet->fingerprint =
        settings_fingerprint(slet->descriptor, slet->settings, hash + slet->fingerprint);
}

static void find_named_slets(struct planner *planner, const struct slet_plan *slet)
{
    const struct property *properties = slet->descriptor ? slet->descriptor->properties : NULL;
    for (size_t i = 0; properties && properties[i].name; i++) {
        const struct setting *name = &slet->settings[i];
        if (properties[i].type == slet_name_type && name->text &&
            !map_get(&planner->slets, bytes_of(name->text)))
            MISTAKE(planner, name->place, "no slet of this mesh has name=\"%s\"", name->text);
    }
}

static void read_parts(struct planner *planner, const struct xml_element *element)
{
    list_each (child, &element->children, struct xml_element, sibling) {
        if (xml_is(child, "channel"))
            read_channel(planner, child);
        else if (xml_is(child, "alpha") || xml_is(child, "pi") || xml_is(child, "omega"))
            read_slet(planner, child);
        else
            planner->lost_a_writer |= xml_attribute(child, "out") != NULL;
    }
    if (planner->mesh->slets.count > MESH_MAX_SLETS)
        MISTAKE(planner, element->place, "this mesh has %zu slets, and the limit is %d; split it",
                planner->mesh->slets.count, MESH_MAX_SLETS);
    list_each (slet, &planner->mesh->slets, struct slet_plan, of_mesh) {
        finish_name(planner, slet);
        find_named_slets(planner, slet);
        take_fingerprint(slet);
    }
    list_each (channel, &planner->mesh->channels, struct channel_plan, of_mesh) {
        if (!channel->writers.count && !channel->rejecters.count &&
            planner->checker->mistakes.count < MISTAKES_MAX)
            refuse_unfed_channel(planner, channel);
    }
}

void mesh_plan_read(struct checker *checker, const struct xml_element *element, struct list *plans)
{
    const struct setting *name = element_read(checker, &mesh_descriptor, element,
                                              NAMES("alpha", "pi", "omega", "channel", "test"));
    struct mesh_plan *mesh = POOL_NEW(&checker->pool, struct mesh_plan);
    *mesh = (struct mesh_plan){.name = name->text ? name->text : "", .place = element->place};
    struct planner planner = {.checker = checker, .mesh = mesh};

    list_each (other, plans, struct mesh_plan, of_node) {
        if (name->text && strcmp(other->name, name->text) == 0) {
            MISTAKE(&planner, name->place, "there is already a mesh \"%s\", at %s:%u; rename one",
                    name->text, other->place.file, other->place.line);
            break;
        }
    }
    list_append(plans, &mesh->of_node);
    read_parts(&planner, element);
    test_plans_read(checker, element, mesh);
    map_release(&planner.channels);
    map_release(&planner.slets);
}
