/* How a mesh falls into fragments, for the files that work that out. It is the same wherever they
 * run, so that moving one changes no other.
 *
 * Slets share a fragment if they must, or if they are pinned to one node and no items would then
 * come back to it; any other is one by itself. So they can be drained one after another. Each
 * channel has a home, which keeps its buffer and answers for it, and a copy wherever else it is
 * used. An edge leads from each fragment that writes it to each that reads it. What is published
 * to a channel is in no checkpoint at first, so that comes in by a door that never moves, and
 * goes on to the home by an edge of its own. */
#pragma once

#include "broker/deploy/draft.h"
#include "broker/placement/survey.h"

enum {
    FRAGMENTS_MAX = 256 /* And slets. */
};

struct member_of_cut {
    const struct slet_plan *slet;
    const char *name;
    size_t group;              /* The first member that it shares a fragment with. */
    bool feeds[FRAGMENTS_MAX]; /* The members that read what it writes. */
};

struct part_of_cut {
    const char *name;
    size_t group;   /* SIZE_MAX for one that has only channels. */
    const char *on; /* A full name, or NULL. */
    bool is_pinned; /* It never moves, as it is `on` a node or keeps something there. */
    const char *role;
    unsigned share, shares; /* From 1, for an instance of a slet that is spread; else 0. */
};

struct channel_of_cut {
    const struct channel_plan *plan;
    size_t home, door;
    bool is_settled;
    bool writes[FRAGMENTS_MAX], reads[FRAGMENTS_MAX];
};

struct cut {
    struct pool pool;
    const struct draft *draft;
    const struct mesh_plan *mesh;
    const struct survey *survey;
    struct member_of_cut members[FRAGMENTS_MAX];
    struct part_of_cut parts[FRAGMENTS_MAX + 1];
    struct channel_of_cut *channels;
    size_t member_count, part_count, channel_count;
};

/* Set the three that it borrows. Fails with RN_REFUSED, and names the constraint. */
rn_status cut_find(struct cut *cut, struct error *error);

/* The part that holds the slet, or one of its instances. */
bool cut_holds(const struct cut *cut, size_t part, const struct slet_plan *slet);

/* A checkpoint holds items, so it may go to the coordinator only if they may. */
bool cut_may_save(const struct cut *cut, struct bytes marks);

static inline bool channel_is_used_in(const struct channel_of_cut *channel, size_t part)
{
    return channel->writes[part] || channel->reads[part] || channel->home == part;
}

/* A home sends too: what is published to the channel. */
static inline bool channel_has_edge(const struct channel_of_cut *channel, size_t from, size_t to)
{
    return from != to && (channel->writes[from] || channel->home == from) &&
           (channel->reads[to] || channel->home == to);
}

/* A door that uses the channel anyway has edges like any writer. */
static inline bool channel_has_feed(const struct channel_of_cut *channel, size_t from, size_t to)
{
    return from == channel->door && to == channel->home && !channel_is_used_in(channel, from);
}

/* description.c: all that a coordinator keeps of a mesh; see roster.h. `drafts` are the readings
 * of its file with each choice of options, of which the cut is of the first. */
json_t *cut_describe(const struct cut *cut, const struct draft *drafts, struct mistakes *mistakes);

/* The offer whose full name is this, or ends in it; or NULL. */
const struct offer *survey_find(const struct survey *survey, const char *name, struct error *error);
