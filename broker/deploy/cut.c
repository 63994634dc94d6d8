#include "broker/deploy/cut.h"

#include "broker/deploy/permission.h"
#include "channels/marks.h"
#include "slets/plan/siting.h"
#include "slets/remote/remote.h"

const struct offer *survey_find(const struct survey *survey, const char *name, struct error *error)
{
    const struct offer *found = NULL;
    size_t count = 0;
    for (const struct offer *offer = survey->offers; offer < survey->offers + survey->count;
         offer++) {
        const char *slash = strrchr(offer->site.name, '/');
        if (strcmp(offer->site.name, name) == 0)
            return offer;
        if (slash && strcmp(slash + 1, name) == 0 && ++count)
            found = offer;
    }
    error_set(error,
              count ? "several nodes are named \"%s\"; write its cluster too"
                    : "no node \"%s\" can be reached; runnel topology lists those that can",
              name);
    return count == 1 ? found : NULL;
}

/* Groups */

static struct member_of_cut *member_of(const struct cut *cut, const struct slet_plan *slet)
{
    for (size_t i = 0; i < cut->member_count; i++) {
        if (cut->members[i].slet->element == slet->element)
            return (struct member_of_cut *)&cut->members[i];
    }
    return NULL;
}

static void unite(struct cut *cut, size_t one, size_t other)
{
    size_t a = cut->members[one].group, b = cut->members[other].group;
    for (size_t i = 0; i < cut->member_count; i++) {
        if (cut->members[i].group == (a > b ? a : b))
            cut->members[i].group = a < b ? a : b;
    }
}

static bool refers_to(const struct slet_plan *slet, const struct slet_plan *other)
{
    const char *target = slet_plan_text_of_type(slet, slet_name_type);
    const char *own = slet->siting[SITING_TOGETHER].text,
               *theirs = other->siting[SITING_TOGETHER].text;
    return (target && strcmp(target, other->name) == 0) ||
           (own && theirs && strcmp(own, theirs) == 0);
}

static void note_readers(const struct cut *cut, const struct channel_plan *channel, bool *reaches)
{
    for (; channel; channel = channel->rejects) {
        list_each (reader, &channel->readers, struct binding, of_channel) {
            const struct member_of_cut *member = member_of(cut, reader->slet);
            if (member)
                reaches[member - cut->members] = true;
        }
    }
}

/* Edges would count no laps, and could wait for one another, so a loop stays in one fragment. */
static void unite_those_that_must(struct cut *cut)
{
    size_t count = cut->member_count;
    bool(*reaches)[FRAGMENTS_MAX] = pool_zeroed(&cut->pool, count * sizeof *reaches);
    for (size_t i = 0; i < count; i++) {
        list_each (output, &cut->members[i].slet->outputs, struct binding, of_slet)
            note_readers(cut, output->channel, cut->members[i].feeds);
        memcpy(reaches[i], cut->members[i].feeds, sizeof *reaches);
    }
    for (size_t via = 0; via < count; via++) {
        for (size_t i = 0; i < count; i++) {
            for (size_t j = 0; reaches[i][via] && j < count; j++)
                reaches[i][j] |= reaches[via][j];
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            if ((reaches[i][j] && reaches[j][i]) ||
                refers_to(cut->members[i].slet, cut->members[j].slet))
                unite(cut, i, j);
        }
    }
}

/* Whether it uses or keeps something that is at one node only. A plug-in's source or sink may. */
static bool is_anchored(const struct cut *cut, const struct slet_plan *slet)
{
    static const char *const kinds = "stdout system";
    json_t *uses = json_array();
    uses_add(uses, cut->draft, slet);
    bool is_local = uses_are_local(uses);
    json_decref(uses);
    return is_local || slet->kind == &remote_sink ||
           tags_include(kinds, bytes_of(slet->descriptor->name)) ||
           (slet->kind->origin && !(slet->descriptor->inputs && slet->descriptor->outputs));
}

static rn_status pin(const struct cut *cut, struct part_of_cut *part,
                     const struct member_of_cut *member, struct error *error)
{
    const char *on = member->slet->siting[SITING_ON].text;
    const struct offer *offer = on ? survey_find(cut->survey, on, error) : NULL;
    if (on && !offer) {
        error_prefix(error, "%s must be on=\"%s\", and ", member->name, on);
        return RN_REFUSED;
    }
    if (offer && part->on && strcmp(part->on, offer->site.name) != 0)
        return FAIL(
            error, RN_REFUSED,
            "%s must be on=\"%s\", and also together with %s, which is on %s; drop one of those",
            member->name, on, part->name, part->on);
    part->on = offer ? offer->site.name : part->on;
    return RN_OK;
}

static rn_status describe_group(const struct cut *cut, size_t group, struct part_of_cut *part,
                                struct error *error)
{
    const struct slet_plan *first = cut->members[group].slet;
    *part = (struct part_of_cut){cut->members[group].name, group,
                                 .role = first->siting[SITING_ROLE].text};
    if (first->siting[SITING_SPREAD].flag && first->parallel && first->parallel->text)
        part->shares = (unsigned)first->parallel->number;
    bool has_needs = false;
    for (const struct member_of_cut *member = cut->members;
         member < cut->members + cut->member_count; member++) {
        const struct setting *siting = member->slet->siting;
        if (member->group != group)
            continue;
        if (member->slet != first &&
            (part->role || part->shares || siting[SITING_ROLE].text || siting[SITING_SPREAD].flag))
            return FAIL(error, RN_REFUSED,
                        "%s and %s must stay together, so neither can have a role or be spread",
                        member->name, part->name);
        if (pin(cut, part, member, error) != RN_OK)
            return RN_REFUSED;
        has_needs |= siting[SITING_NEEDS].text || member->slet->descriptor->needs;
        part->is_pinned |= is_anchored(cut, member->slet);
    }
    if (part->is_pinned && !part->on && !has_needs && !part->shares)
        part->on = cut->survey->offers->site.name;
    part->is_pinned |= part->on != NULL;
    return RN_OK;
}

/* Parts */

static bool is_plain(const struct part_of_cut *part)
{
    return !part->role && !part->shares;
}

/* Whether items get from one group to the other by way of a third. `seen` has those passed. */
static bool has_detour(const struct cut *cut, size_t from, size_t to, bool *seen)
{
    for (size_t i = 0; i < cut->member_count; i++) {
        for (size_t j = 0; cut->members[i].group == from && j < cut->member_count; j++) {
            size_t next = cut->members[j].group;
            if (!cut->members[i].feeds[j] || next == from || seen[next])
                continue;
            seen[next] = next != to;
            if (next == to ? seen[from] : has_detour(cut, next, to, seen))
                return true;
        }
    }
    return false;
}

static bool may_share(const struct cut *cut, const struct part_of_cut *one,
                      const struct part_of_cut *other)
{
    return one->on && other->on && is_plain(one) && is_plain(other) &&
           strcmp(one->on, other->on) == 0 &&
           !has_detour(cut, one->group, other->group, (bool[FRAGMENTS_MAX]){0}) &&
           !has_detour(cut, other->group, one->group, (bool[FRAGMENTS_MAX]){0});
}

static rn_status unite_neighbours(struct cut *cut, struct error *error)
{
    size_t count = cut->member_count;
    struct part_of_cut *groups = pool_zeroed(&cut->pool, count * sizeof *groups);
    for (size_t i = 0; i < count; i++) {
        if (cut->members[i].group == i && describe_group(cut, i, &groups[i], error) != RN_OK)
            return RN_REFUSED;
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = 0; i < count; i++) {
            for (size_t j = i + 1; j < count; j++) {
                if (!may_share(cut, &groups[i], &groups[j]))
                    continue;
                unite(cut, i, j);
                groups[j].on = NULL;
                has_changed = true;
            }
        }
    }
    return RN_OK;
}

static rn_status add_parts(struct cut *cut, size_t group, struct error *error)
{
    struct part_of_cut part;
    if (describe_group(cut, group, &part, error) != RN_OK)
        return RN_REFUSED;
    if (cut->part_count + part.shares + 3 > FRAGMENTS_MAX)
        return FAIL(error, RN_REFUSED, "a mesh may fall into %d fragments; keep slets together",
                    FRAGMENTS_MAX - 2);
    const char *name = part.name;
    do {
        if (part.shares)
            part.name = pool_printf(&cut->pool, "%s.%u", name, ++part.share);
        cut->parts[cut->part_count++] = part;
    } while (part.share < part.shares);
    return RN_OK;
}

bool cut_holds(const struct cut *cut, size_t part, const struct slet_plan *slet)
{
    const struct member_of_cut *member = member_of(cut, slet);
    return member && member->group == cut->parts[part].group;
}

/* Channels */

/* One has only what `pub` feeds, and so is upstream of all; a second is a home for the rest. */
static size_t coordinators_part(struct cut *cut, bool is_written)
{
    const char *name = is_written ? "channels.kept" : "channels.fed";
    size_t part = 0;
    while (part < cut->part_count &&
           (cut->parts[part].group != SIZE_MAX || strcmp(cut->parts[part].name, name) != 0))
        part++;
    if (part == cut->part_count)
        cut->parts[cut->part_count++] =
            (struct part_of_cut){name, SIZE_MAX, cut->survey->offers->site.name, .is_pinned = true};
    return part;
}

static size_t first_fit(const struct cut *cut, const bool *among, bool must_be_pinned)
{
    size_t i = 0;
    while (i < cut->part_count &&
           !(among[i] && is_plain(&cut->parts[i]) && (cut->parts[i].is_pinned || !must_be_pinned)))
        i++;
    return i;
}

/* Where its items all pass anyway, if that may be. */
static size_t choose_home(struct cut *cut, const struct channel_of_cut *channel)
{
    const struct channel_plan *plan = channel->plan;
    size_t writers = 0;
    for (size_t i = 0; i < cut->part_count; i++)
        writers += channel->writes[i];
    bool must_stay = !writers || buffer_keeps_all(&plan->buffer) || plan->buffer.spills ||
                     (plan->element &&
                      (xml_attribute(plan->element, "to") || xml_attribute(plan->element, "from")));
    size_t home = first_fit(cut, writers == 1 ? channel->writes : channel->reads, must_stay);
    if (home == cut->part_count)
        home = first_fit(cut, writers == 1 ? channel->reads : channel->writes, must_stay);
    return home < cut->part_count ? home : coordinators_part(cut, writers > 0);
}

bool cut_may_save(const struct cut *cut, struct bytes marks)
{
    return marks_judge(marks, cut->survey->offers->tags) == CLEARED;
}

/* Its home, unless that can move. Items that the coordinator may not have would pin it. */
static size_t choose_door(struct cut *cut, const struct channel_of_cut *channel)
{
    bool stays = cut->parts[channel->home].is_pinned || !cut_may_save(cut, channel->plan->marks);
    return stays ? channel->home : coordinators_part(cut, false);
}

static void note_users(const struct cut *cut, const struct list *bindings, bool *users)
{
    list_each (binding, bindings, struct binding, of_channel) {
        for (size_t part = 0; part < cut->part_count; part++)
            users[part] |= cut_holds(cut, part, binding->slet);
    }
}

/* Wherever a channel is used, its rejects may arise. */
static void settle(struct cut *cut, struct channel_of_cut *channel)
{
    if (channel->is_settled)
        return;
    channel->is_settled = true;
    note_users(cut, &channel->plan->writers, channel->writes);
    note_users(cut, &channel->plan->readers, channel->reads);
    for (struct channel_of_cut *other = cut->channels; other < cut->channels + cut->channel_count;
         other++) {
        if (other->plan->rejects != channel->plan)
            continue;
        settle(cut, other);
        for (size_t part = 0; part < cut->part_count; part++)
            channel->writes[part] |= channel_is_used_in(other, part);
    }
    channel->home = choose_home(cut, channel);
    channel->door = choose_door(cut, channel);
}

static rn_status find_members(struct cut *cut, struct error *error)
{
    list_each (slet, &cut->mesh->slets, struct slet_plan, of_mesh) {
        if (!slet->siting)
            continue;
        if (cut->member_count == FRAGMENTS_MAX)
            return FAIL(error, RN_REFUSED, "a deployed mesh may have %d slets; split it",
                        FRAGMENTS_MAX);
        char *name = pool_string(&cut->pool, bytes_of(slet->name)), *colon = strchr(name, ':');
        if (colon)
            *colon = '.'; /* So that it can be written as a name in a fragment. */
        cut->members[cut->member_count] =
            (struct member_of_cut){slet, name, .group = cut->member_count};
        cut->member_count++;
    }
    return RN_OK;
}

/* A fragment is known by its name, and some of those are made up. */
static rn_status check_names(const struct cut *cut, struct error *error)
{
    for (size_t i = 0; i < cut->part_count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (strcmp(cut->parts[i].name, cut->parts[j].name) == 0)
                return FAIL(error, RN_REFUSED,
                            "\"%s\" is also the name that another part gets when it is deployed; "
                            "rename the slet",
                            cut->parts[i].name);
        }
    }
    return RN_OK;
}

rn_status cut_find(struct cut *cut, struct error *error)
{
    if (find_members(cut, error) != RN_OK)
        return RN_REFUSED;
    unite_those_that_must(cut);
    if (unite_neighbours(cut, error) != RN_OK)
        return RN_REFUSED;
    for (size_t i = 0; i < cut->member_count; i++) {
        if (cut->members[i].group == i && add_parts(cut, i, error) != RN_OK)
            return RN_REFUSED;
    }
    cut->channels = pool_zeroed(&cut->pool, cut->mesh->channels.count * sizeof *cut->channels);
    list_each (channel, &cut->mesh->channels, struct channel_plan, of_mesh) {
        if (!strchr(channel->name, ':')) /* The planner's own stay within a slet's element. */
            cut->channels[cut->channel_count++].plan = channel;
    }
    for (size_t i = 0; i < cut->channel_count; i++)
        settle(cut, &cut->channels[i]);
    return check_names(cut, error);
}
