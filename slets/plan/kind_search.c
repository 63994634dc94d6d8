/* Finds the kind that a slet names, or says what may have been meant. */
#include "base/text.h"
#include "slets/fragment/fragment.h"
#include "slets/plan/catalogue.h"
#include "slets/plan/planner.h"
#include "slets/plugins/loader.h"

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

static bool find_edge(struct kind_search *search, struct slet_plan *slet)
{
    static const struct slet_kind *const edges[] = {&edge_inlet, &edge_feed_inlet, &edge_outlet};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        if (is_sought(search, &edges[i]->descriptor)) {
            slet->kind = edges[i];
            slet->descriptor = &edges[i]->descriptor;
            return true;
        }
    }
    return false;
}

static bool is_loaded(const struct checker *checker, const struct descriptor *kind)
{
    list_each (adapter, &checker->plugins, struct adapter, of_checker) {
        const struct descriptor *known = &adapter->kind.descriptor;
        if (strcmp(known->name, kind->name) == 0 && strcmp(role_of(known), role_of(kind)) == 0)
            return true;
    }
    return false;
}

/* A plug-in beside the program is loaded only once a config names it, but may be what was meant. */
static void offer_unloaded(const struct checker *checker, struct kind_search *search)
{
    const struct adapter *plugin;
    for (size_t i = 0; (plugin = plugin_own_kind(i)); i++) {
        const struct descriptor *kind = &plugin->kind.descriptor;
        if (strcmp(role_of(kind), search->role) == 0 && !is_loaded(checker, kind))
            alternatives_offer(&search->alternatives, kind->name);
    }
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

void planner_read_kind(struct planner *planner, struct slet_plan *slet, const char *role,
                       const struct setting *kind)
{
    struct kind_search search = {role, .alternatives.typed = kind->text ? kind->text : ""};
    if ((planner->checker->reads_fragment && find_edge(&search, slet)) ||
        find_kind(&search, slet) || find_plugin_kind(planner->checker, &search, slet) ||
        (kind->written && !kind->text) || plugin_is_out_of_reach(search.alternatives.typed))
        return;
    offer_unloaded(planner->checker, &search);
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
