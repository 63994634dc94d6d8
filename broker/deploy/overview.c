/* roster_describe() */
#include "base/descriptor.h"
#include "broker/deploy/roster.h"

static const char *state_of(const struct tenancy *tenancy)
{
    if (tenancy->pending.node)
        return "starting";
    bool is_silent = tenancy->has_left || clock_steady() - tenancy->heard_at > LEASE;
    return is_silent ? "offline" : tenancy->status ? "running" : "starting";
}

static bool is_edge(const json_t *slet)
{
    return text_is(slet, "kind", "inlet") || text_is(slet, "kind", "feed-inlet") ||
           text_is(slet, "kind", "outlet");
}

/* The "in" or "out" of an element, as a running slet gives them. */
static json_t *outline_joints(const json_t *attributes, const char *side)
{
    json_t *joints = json_array();
    const char *words = text_of(attributes, side);
    for (struct bytes word; (word = take_word(&words)).size;) {
        const char *colon = memchr(word.data, ':', word.size), *end = word.data + word.size;
        struct bytes port =
            colon ? (struct bytes){word.data, (size_t)(colon - word.data)} : bytes_of(side);
        const char *channel = colon ? colon + 1 : word.data;
        json_array_append_new(joints, json_pack("{ss% ss%}", "port", port.data, port.size,
                                                "channel", channel, (size_t)(end - channel)));
    }
    return joints;
}

static json_t *outline_slet(const json_t *element, const char *state)
{
    const json_t *attributes = json_object_get(element, "attributes");
    const char *role = text_is(element, "name", "service") ? "pi" : text_of(element, "name");
    const char *kind = text_of(attributes, "kind");
    return json_pack(
        "{ss ss ss si si si si si si si sn ss so so}", "name", text_of(attributes, "name"), "kind",
        *kind ? kind : text_of(element, "name"), "state", state, "in", 0, "out", 0, "rate", 0,
        "backlog", 0, "rejected", 0, "errors", 0, "restarts", 0, "last_success", "role", role,
        "inputs", outline_joints(attributes, "in"), "outputs", outline_joints(attributes, "out"));
}

/* Stands for the status of a fragment that has not reported, so that the mesh keeps its shape. */
static json_t *outline(const struct tenancy *tenancy)
{
    const json_t *options = json_object_get(tenancy->description, "options");
    const json_t *root = json_object_get(json_array_get(options, tenancy->option), "tree");
    const json_t *tops = json_object_get(root, "children");
    const json_t *mesh = json_array_get(tops, json_array_size(tops) - 1);
    json_t *slets = json_array(), *channels = json_array(), *element;
    size_t index;
    json_array_foreach (json_object_get(mesh, "children"), index, element) {
        const char *name = text_of(json_object_get(element, "attributes"), "name");
        if (text_is(element, "name", "channel"))
            json_array_append_new(channels, json_pack("{ss si si si}", "name", name, "items", 0,
                                                      "rejected", 0, "rate", 0));
        else
            json_array_append_new(slets, outline_slet(element, state_of(tenancy)));
    }
    return json_pack("{so so}", "slets", slets, "channels", channels);
}

/* The counts of a silent fragment still hold, but its rates do not. */
static json_t *add_copy(json_t *list, const json_t *part, bool is_offline)
{
    json_t *copy = json_deep_copy(part);
    if (is_offline)
        json_object_update_existing_new(
            copy, json_pack("{ss si sf}", "state", "offline", "rate", 0, "cores", 0.0));
    json_array_append_new(list, copy);
    return copy;
}

static void add_parts(json_t *mesh, const struct tenancy *tenancy)
{
    const json_t *fragment = tenancy->description;
    bool is_offline = strcmp(state_of(tenancy), "offline") == 0;
    json_t *status = tenancy->status ? json_incref(tenancy->status) : outline(tenancy), *part;
    size_t index;
    json_array_foreach (json_object_get(status, "slets"), index, part) {
        if (is_edge(part))
            continue;
        json_t *slet = add_copy(json_object_get(mesh, "slets"), part, is_offline);
        json_object_set_new(slet, "node", json_pack("s?", tenancy->current.node));
        if (number_of(fragment, "apart") && !strchr(text_of(slet, "name"), ':')) {
            json_object_set(slet, "instance_of", json_object_get(slet, "name"));
            json_object_set_new(slet, "name", json_string(text_of(fragment, "name")));
        }
    }
    json_array_foreach (json_object_get(status, "channels"), index, part) {
        if (!is_listed_in(fragment, "copies", text_of(part, "name")))
            add_copy(json_object_get(mesh, "channels"), part, is_offline);
    }
    json_decref(status);
}

static json_t *describe(const struct tenancy *tenancy)
{
    json_int_t backlog = 0, lost = 0;
    size_t index;
    json_t *slet;
    json_array_foreach (json_object_get(tenancy->status, "slets"), index, slet) {
        backlog += is_edge(slet) ? number_of(slet, "backlog") : 0;
        lost += is_edge(slet) ? number_of(slet, "errors") + number_of(slet, "rejected") : 0;
    }
    return json_pack("{ss ss? ss sb sI sf sI sI ss*}", "fragment",
                     text_of(tenancy->description, "name"), "node", tenancy->current.node, "state",
                     state_of(tenancy), "pinned", flag_of(tenancy->description, "is_pinned"),
                     "epoch", tenancy->current.epoch, "cores",
                     (double)(int64_t)(tenancy->load * 100 + 0.5) / 100, "backlog", backlog,
                     "errors", lost, "problem", tenancy->failure);
}

void roster_describe(const struct roster *roster, json_t *status)
{
    json_t *deployments = json_array(), *meshes = json_array();
    list_each (deployment, &roster->deployments, struct deployment, of_roster) {
        const char *name = text_of(deployment->description, "name");
        json_t *fragments = json_array(),
               *mesh = json_pack("{ss s[] s[]}", "name", name, "slets", "channels");
        for (size_t i = 0; i < deployment->count; i++) {
            json_array_append_new(fragments, describe(&deployment->tenancies[i]));
            add_parts(mesh, &deployment->tenancies[i]);
        }
        json_array_append_new(deployments,
                              json_pack("{ss so}", "name", name, "fragments", fragments));
        json_array_append_new(meshes, mesh);
    }
    json_object_set_new(status, "deployments", deployments);
    json_object_set_new(status, "meshes", meshes);
}
