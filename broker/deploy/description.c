/* cut_describe(): each fragment as a config of its own, with what it asks of a node. */
#include "base/random.h"
#include "broker/deploy/cut.h"
#include "broker/deploy/permission.h"
#include "channels/part.h"
#include "filters/types.h"
#include "slets/plan/siting.h"
#include "slets/remote/remote.h"

#include <inttypes.h>

extern const struct slet_kind subscribe_source, timer_source;

/* One fragment, as one reading of the file has it. */
struct writing {
    const struct cut *cut;
    size_t part;
    const char *id;
    const struct draft *draft;
    const struct mesh_plan *mesh;
    struct mistakes *mistakes;
    struct pool pool;

    json_t *children, *uses;
    struct buffer marks, needs, label;
    double cores;
    json_int_t memory, latency;
};

/* The same thing in this reading. The options of a class change neither order nor names. */
static const struct slet_plan *twin_slet(const struct writing *writing, size_t member)
{
    list_each (slet, &writing->mesh->slets, struct slet_plan, of_mesh) {
        if (slet->siting && member-- == 0)
            return slet;
    }
    return writing->cut->members->slet;
}

static const struct channel_plan *twin_channel(const struct writing *writing,
                                               const struct channel_plan *plan)
{
    list_each (channel, &writing->mesh->channels, struct channel_plan, of_mesh) {
        if (strcmp(channel->name, plan->name) == 0)
            return channel;
    }
    return plan;
}

static void set_attribute(json_t *tree, const char *name, const char *value)
{
    json_object_set_new(json_object_get(tree, "attributes"), name, json_string(value));
}

static void remove_attributes(json_t *tree, const char *names)
{
    for (struct bytes name; (name = take_word(&names)).size;)
        json_object_deln(json_object_get(tree, "attributes"), name.data, name.size);
}

/* Of all the slets that stem from an element. A service's upstream subscriptions stem from none. */
static void add_uses(struct writing *writing, const struct xml_element *element)
{
    list_each (slet, &writing->mesh->slets, struct slet_plan, of_mesh) {
        if (slet->element != element && (slet->element || !xml_is(element, "service")))
            continue;
        uses_add(writing->uses, writing->draft, slet);
        list_each (input, &slet->inputs, struct binding, of_slet)
            marks_merge(&writing->marks, input->channel->marks);
    }
}

static void write_slet(struct writing *writing, size_t member)
{
    const struct slet_plan *slet = twin_slet(writing, member);
    const struct setting *siting = slet->siting;
    bool is_spread = writing->cut->parts[writing->part].shares;
    json_t *tree = tree_write(slet->element, writing->mistakes);
    set_attribute(tree, "name", writing->cut->members[member].name);
    if (is_spread)
        remove_attributes(tree, "parallel split spread");
    json_array_append_new(writing->children, tree);
    add_uses(writing, slet->element);

    double instances =
        !is_spread && slet->parallel && slet->parallel->text ? (double)slet->parallel->number : 1;
    writing->cores +=
        siting[SITING_CORES].text ? instances * *(const double *)siting[SITING_CORES].compiled : 0;
    writing->memory += siting[SITING_MEMORY].text ? (json_int_t)siting[SITING_MEMORY].number : 0;
    writing->latency += siting[SITING_LATENCY].text ? siting[SITING_LATENCY].duration : 0;
    buffer_printf(&writing->needs, "%s ",
                  siting[SITING_NEEDS].text ? siting[SITING_NEEDS].text : "");
    buffer_printf(&writing->label, "%s%s", writing->label.size ? ", " : "", slet->descriptor->name);
}

static bool is_read_by_service(const struct writing *writing, const struct channel_of_cut *channel)
{
    list_each (reader, &channel->plan->readers, struct binding, of_channel) {
        if (reader->slet->unit && cut_holds(writing->cut, writing->part, reader->slet))
            return true;
    }
    return false;
}

/* A mere door leaves all checks to the home. */
static void write_channel(struct writing *writing, const struct channel_of_cut *channel)
{
    const struct channel_plan *plan = twin_channel(writing, channel->plan);
    json_t *tree = plan->element && channel_is_used_in(channel, writing->part)
                       ? tree_write(plan->element, writing->mistakes)
                       : tree_make("channel", plan->place, RN_OPTIONS("name", plan->name));
    if (channel->home != writing->part)
        remove_attributes(tree, is_read_by_service(writing, channel)
                                    ? "topic from to queue-size"
                                    : "topic from to queue-size buffer buffer-disk overflow");
    else if (plan->element)
        add_uses(writing, plan->element);
    struct buffer tags = {0};
    marks_to_words(&tags, plan->marks);
    if (tags.size)
        set_attribute(tree, "confine", tags.data);
    buffer_release(&tags);
    marks_merge(&writing->marks, plan->marks);
    json_array_append_new(writing->children, tree);
}

static const char *edge_topic(struct pool *pool, const struct cut *cut, const char *id,
                              const struct channel_of_cut *channel, size_t from, size_t to)
{
    return pool_printf(pool, "@%s/%s:%td:%zu:%zu/" PART_TELL, cut->mesh->name, id,
                       channel - cut->channels, from, to);
}

static void write_outlet(struct writing *writing, const struct channel_of_cut *channel, size_t to)
{
    const struct cut *cut = writing->cut;
    const struct part_of_cut *reader = &cut->parts[to];
    struct pool *pool = &writing->pool;
    const char *name = channel->plan->name;
    json_t *tree =
        tree_make("omega", channel->plan->place,
                  RN_OPTIONS("kind", "outlet", "in", name, "edge",
                             edge_topic(pool, cut, writing->id, channel, writing->part, to),
                             "channel", pool_printf(pool, "@%s/%s", cut->mesh->name, name)));
    if (reader->shares) {
        set_attribute(tree, "key", cut->members[reader->group].slet->split->text);
        set_attribute(tree, "share", pool_printf(pool, "%u", reader->share));
        set_attribute(tree, "shares", pool_printf(pool, "%u", reader->shares));
    }
    if (reader->role)
        set_attribute(tree, "role", reader->role);
    json_array_append_new(writing->children, tree);
}

static void write_inlet(struct writing *writing, const struct channel_of_cut *channel, size_t from,
                        const char *kind)
{
    const char *topic =
        edge_topic(&writing->pool, writing->cut, writing->id, channel, from, writing->part);
    json_array_append_new(
        writing->children,
        tree_make("alpha", channel->plan->place,
                  RN_OPTIONS("kind", kind, "out", channel->plan->name, "edge", topic)));
}

static void write_edges(struct writing *writing, const struct channel_of_cut *channel)
{
    size_t own = writing->part;
    for (size_t other = 0; other < writing->cut->part_count; other++) {
        if (channel_has_edge(channel, own, other) || channel_has_feed(channel, own, other))
            write_outlet(writing, channel, other);
        if (channel_has_edge(channel, other, own))
            write_inlet(writing, channel, other, "inlet");
        if (channel_has_feed(channel, other, own))
            write_inlet(writing, channel, other, "feed-inlet");
    }
}

static bool is_declared_in(const struct channel_of_cut *channel, size_t part)
{
    return channel_is_used_in(channel, part) || channel->door == part;
}

static bool is_named_by_any(const json_t *children, const char *attribute,
                            const struct xml_attribute *name)
{
    size_t index;
    json_t *child;
    json_array_foreach (children, index, child) {
        if (name && text_is(json_object_get(child, "attributes"), attribute, name->value))
            return true;
    }
    return false;
}

/* A kind that the coordinator does not have by itself has come from a package. */
static bool uses_packages(const struct writing *writing)
{
    size_t index;
    json_t *use;
    json_array_foreach (writing->uses, index, use) {
        if (!tags_include(writing->cut->survey->offers->kinds, bytes_of(text_of(use, "kind"))) &&
            !text_is(use, "kind", "query"))
            return true;
    }
    return false;
}

/* It has nothing of the other fragments, whose attributes may hold secrets. */
static json_t *write_root(struct writing *writing)
{
    const struct xml_element *root = writing->draft->root;
    json_t *tree = tree_make(root->name, root->place, NULL),
           *children = json_object_get(tree, "children");
    list_each (child, &root->children, struct xml_element, sibling) {
        if (xml_is(child, "type") || (xml_is(child, "package") && uses_packages(writing)) ||
            (xml_is(child, "unit") &&
             is_named_by_any(writing->children, "unit", xml_attribute(child, "name"))))
            json_array_append_new(children, tree_write(child, writing->mistakes));
    }
    json_t *mesh = tree_make("mesh", writing->mesh->place, RN_OPTIONS("name", writing->mesh->name));
    json_object_set_new(mesh, "children", writing->children);
    json_array_append_new(children, mesh);
    return tree;
}

static json_t *write_option(struct writing *writing)
{
    const struct cut *cut = writing->cut;
    writing->children = json_array();
    writing->uses = json_array();
    for (size_t i = 0; i < cut->member_count; i++) {
        if (cut->members[i].group == cut->parts[writing->part].group)
            write_slet(writing, i);
    }
    for (const struct channel_of_cut *channel = cut->channels;
         channel < cut->channels + cut->channel_count; channel++) {
        if (is_declared_in(channel, writing->part)) {
            write_channel(writing, channel);
            write_edges(writing, channel);
        }
    }
    struct buffer confined = {0};
    marks_to_words(&confined, buffer_bytes(&writing->marks));
    json_t *option =
        json_pack("{so so ss ss ss sf sI sI}", "tree", write_root(writing), "uses", writing->uses,
                  "label", buffer_string(&writing->label), "needs", buffer_string(&writing->needs),
                  "confined", buffer_string(&confined), "cores", writing->cores, "memory",
                  writing->memory, "latency", writing->latency);
    buffer_release(&confined);
    buffer_release(&writing->marks);
    buffer_release(&writing->needs);
    buffer_release(&writing->label);
    pool_release(&writing->pool);
    return option;
}

static json_t *write_options(struct writing common, const struct draft *drafts)
{
    json_t *options = json_array();
    for (const struct draft *draft = drafts; draft < drafts + drafts->choices; draft++) {
        struct writing writing = common;
        writing.draft = draft;
        writing.mesh = common.cut->mesh;
        list_each (mesh, &draft->meshes, struct mesh_plan, of_node)
            writing.mesh = strcmp(mesh->name, common.cut->mesh->name) == 0 ? mesh : writing.mesh;
        json_t *option = write_option(&writing);
        if (!json_equal(option, json_array_get(options, json_array_size(options) - 1)))
            json_array_append(options, option);
        json_decref(option);
    }
    return options;
}

/* What its sources would miss while it moves, unless the topics that they listen to are recorded.
 */
static void note_sources(const struct cut *cut, size_t part, json_t *fragment)
{
    list_each (slet, &cut->mesh->slets, struct slet_plan, of_mesh) {
        bool is_upstream = !slet->element && cut->parts[part].group != SIZE_MAX &&
                           cut->members[cut->parts[part].group].slet->unit;
        if (slet->descriptor->inputs || !(is_upstream || cut_holds(cut, part, slet)))
            continue;
        if (slet->kind == &subscribe_source)
            json_array_append_new(json_object_get(fragment, "listens"),
                                  json_string(slet_plan_text_of_type(slet, pattern_type)));
        else if (slet->kind != &timer_source && slet->kind != &remote_source)
            json_object_set_new(fragment, "cannot_resume", json_string(slet->descriptor->name));
    }
}

static json_t *describe_fragment(struct writing common, const struct draft *drafts)
{
    const struct cut *cut = common.cut;
    const struct part_of_cut *part = &cut->parts[common.part];
    json_t *slets = json_array(), *copies = json_array(), *doors = json_array();
    json_t *options = write_options(common, drafts);
    for (size_t i = 0; i < cut->member_count; i++) {
        if (cut->members[i].group == part->group)
            json_array_append_new(slets,
                                  json_string(part->shares ? part->name : cut->members[i].name));
    }
    for (const struct channel_of_cut *channel = cut->channels;
         channel < cut->channels + cut->channel_count; channel++) {
        if (is_declared_in(channel, common.part) && channel->home != common.part)
            json_array_append_new(copies, json_string(channel->plan->name));
        if (channel->door == common.part)
            json_array_append_new(doors, json_string(channel->plan->name));
    }

    struct buffer marks = {0};
    marks_from_words(&marks, text_of(json_array_get(options, 0), "confined"));
    bool is_pinned = part->is_pinned || !cut_may_save(cut, buffer_bytes(&marks));
    buffer_release(&marks);
    json_t *fragment =
        json_pack("{ss so so so so ss* sb sI s[]}", "name", part->name, "slets", slets, "copies",
                  copies, "doors", doors, "options", options, "on", part->on, "is_pinned",
                  is_pinned, "apart", (json_int_t)(part->shares ? part->group + 1 : 0), "listens");
    note_sources(cut, common.part, fragment);
    return fragment;
}

static bool has_stream(const struct channel_of_cut *channel, size_t from, size_t to)
{
    bool is_fed = from == channel->home && !channel->plan->writers.count;
    return channel_has_edge(channel, from, to) && (channel->writes[from] || is_fed);
}

/* Pairs of fragments, from writer to reader. The asides mostly carry nothing: they are for rejects,
 * which may arise anywhere, and for what `pub` feeds to a channel that has a writer. */
static json_t *describe_streams(const struct cut *cut, bool of_asides)
{
    json_t *streams = json_array();
    for (const struct channel_of_cut *channel = cut->channels;
         channel < cut->channels + cut->channel_count; channel++) {
        bool takes_rejects = channel->plan->rejecters.count;
        for (size_t i = 0; i < cut->part_count * cut->part_count; i++) {
            size_t from = i / cut->part_count, to = i % cut->part_count;
            if ((has_stream(channel, from, to) && takes_rejects == of_asides) ||
                (channel_has_feed(channel, from, to) && of_asides))
                json_array_append_new(streams, json_pack("[II]", (json_int_t)from, (json_int_t)to));
        }
    }
    return streams;
}

static json_t *describe_targets(const struct mesh_plan *mesh)
{
    json_t *targets = json_array();
    struct checker checker = {0};
    list_each (child, &mesh->element->children, struct xml_element, sibling) {
        if (!xml_is(child, target_descriptor.name))
            continue;
        const struct setting *target = target_read(&checker, child);
        const double *limit = target[TARGET_LIMIT].compiled,
                     *weight = target[TARGET_WEIGHT].compiled;
        json_array_append_new(targets,
                              json_pack("{ss ss* so* sf}", "metric", target[TARGET_METRIC].text,
                                        "direction", target[TARGET_DIRECTION].text, "limit",
                                        limit ? json_real(*limit) : NULL, "weight", *weight));
    }
    pool_release(&checker.pool);
    return targets;
}

json_t *cut_describe(const struct cut *cut, const struct draft *drafts, struct mistakes *mistakes)
{
    uint64_t number;
    char id[20];
    random_fill(&number, sizeof number);
    snprintf(id, sizeof id, "%012" PRIx64, number >> 16);
    json_t *fragments = json_array();
    for (size_t part = 0; part < cut->part_count; part++)
        json_array_append_new(
            fragments,
            describe_fragment((struct writing){cut, part, id, .mistakes = mistakes}, drafts));
    return json_pack("{ss ss so so so so}", "name", cut->mesh->name, "id", id, "fragments",
                     fragments, "streams", describe_streams(cut, false), "asides",
                     describe_streams(cut, true), "targets", describe_targets(cut->mesh));
}
