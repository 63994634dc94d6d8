/* Puts the planner's choice, or its failure, into words. */
#include "base/clock.h"
#include "base/memory.h"
#include "broker/placement/solver.h"

#include <math.h>

static const char *const metric_names[METRIC_COUNT] = {"latency", "bandwidth", "reliability",
                                                       "load"};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static const char *site_name(const struct solver *solver, const struct candidate *candidate)
{
    return solver->problem->sites[candidate->site].name;
}

static const char *say_size(struct pool *pool, double size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    return pool_printf(pool, "%.4g %s", size, units[unit]);
}

static const char *say_value(struct pool *pool, enum metric metric, double value)
{
    if (metric == METRIC_LATENCY)
        return pool_printf(pool, "%.10g ms", round(value / MICROSECOND) / 1000);
    if (metric != METRIC_BANDWIDTH)
        return pool_printf(pool, "%.4g%%", 100 * value);
    return isinf(value) ? "unlimited" : pool_printf(pool, "%s/s", say_size(pool, value));
}

static const char *say_limit(struct pool *pool, const struct quality_target *target)
{
    return pool_printf(pool, "at %s %s", target->is_maximised ? "least" : "most",
                       say_value(pool, target->metric, target->limit));
}

/* What `usage` needs and the site has, of the thing that it is short of. */
static const char *say_shortage(struct pool *pool, const struct site *site, struct usage usage)
{
    if (usage.memory > site->memory)
        return pool_printf(pool, "%s of memory, and %s has %s to spare",
                           say_size(pool, (double)usage.memory), site->name,
                           say_size(pool, (double)site->memory));
    return pool_printf(pool, "%.3g core%s, and %s has %.3g to spare", usage.cores,
                       usage.cores == 1 ? "" : "s", site->name, site->cores);
}

/* Faults of the seats. Each gives a clause, or NULL if it finds none. */

static const char *find_missing_way(struct solver *solver)
{
    for (size_t i = 0; i < solver->problem->stream_count; i++) {
        const struct slot *from = &solver->slots[solver->problem->streams[i].from];
        const struct slot *to = &solver->slots[solver->problem->streams[i].to];
        if (!way_between(solver, from->seat->site, to->seat->site).exists)
            return pool_printf(&solver->pool, "no route leads from %s on %s to %s on %s",
                               from->piece->name, site_name(solver, from->seat), to->piece->name,
                               site_name(solver, to->seat));
    }
    return NULL;
}

static const char *find_clash(struct solver *solver)
{
    for (size_t i = 0; i < solver->problem->piece_count; i++) {
        const struct slot *slot = &solver->slots[i];
        for (const struct slot *other = slot + 1;
             slot->piece->apart && other < solver->slots + solver->problem->piece_count; other++) {
            if (other->piece->apart == slot->piece->apart && other->seat->site == slot->seat->site)
                return pool_printf(&solver->pool, "%s and %s must be apart, but share %s",
                                   slot->piece->name, other->piece->name,
                                   site_name(solver, slot->seat));
        }
    }
    return NULL;
}

static const char *find_shortage(struct solver *solver)
{
    for (size_t i = 0; i < solver->problem->piece_count; i++) {
        const struct slot *slot = &solver->slots[i];
        const struct site *site = &solver->problem->sites[slot->seat->site];
        struct usage usage = usage_at(solver, slot->seat->site);
        if (site_has_room(site, usage) || !(slot->seat->cores > 0 || slot->seat->memory))
            continue;
        return pool_printf(&solver->pool, "%s and the slets beside it need %s", slot->piece->name,
                           say_shortage(&solver->pool, site, usage));
    }
    return NULL;
}

static const char *find_missed_limits(struct solver *solver)
{
    struct pool *pool = &solver->pool;
    struct verdict verdict = judge(solver);
    const char *all = NULL;
    for (size_t i = 0; i < solver->target_count; i++) {
        const struct quality_target *target = &solver->targets[i];
        double value = verdict.values[target->metric];
        if (!target_is_met(target, value))
            all = pool_printf(pool, "%s%s%s is %s and must be %s", all ? all : "",
                              all ? ", and " : "", metric_names[target->metric],
                              say_value(pool, target->metric, value), say_limit(pool, target));
    }
    return all;
}

static const struct fault {
    const char *(*find)(struct solver *solver);
    const char *demand, *way_out;
} faults[] = {
    {find_missing_way, "joins every stream", "link those nodes, or allow the slets on others"},
    {find_clash, "keeps the slets apart", "allow them on more nodes"},
    {find_shortage, "has room for every slet", "add a node, or ask for less"},
    {find_missed_limits, "meets every target", "relax the limit, or allow the slets on more nodes"},
};

static const struct fault *find_fault(struct solver *solver, const char **clause)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if ((*clause = faults[i].find(solver)))
            return &faults[i];
    }
    return NULL;
}

rn_status explain_miss(struct solver *solver, struct error *error)
{
    const char *clause;
    const struct fault *fault = find_fault(solver, &clause);
    return FAIL(error, RN_REFUSED, "no placement %s%s: in the nearest, %s; %s",
                solver->is_exact ? "" : "was found that ", fault ? fault->demand : "will do",
                fault ? clause : "the score is out of range",
                fault ? fault->way_out : "check the weights");
}

/* The share of its needs that a candidate's site can meet. */
static double share_met(const struct site *site, const struct candidate *candidate)
{
    return fmin(candidate->cores > 0 ? site->cores / candidate->cores : 1,
                candidate->memory ? (double)site->memory / (double)candidate->memory : 1);
}

rn_status explain_too_large(const struct solver *solver, const struct slot *slot,
                            struct error *error)
{
    const struct site *sites = solver->problem->sites;
    const struct candidate *nearest = slot->piece->candidates;
    for (size_t i = 1; i < slot->piece->candidate_count; i++) {
        const struct candidate *other = &slot->piece->candidates[i];
        if (share_met(&sites[other->site], other) > share_met(&sites[nearest->site], nearest))
            nearest = other;
    }
    struct pool pool = {0};
    error_set(error, "no node has room for %s: at best it needs %s; add a node, or ask for less",
              slot->piece->name,
              say_shortage(&pool, &sites[nearest->site],
                           (struct usage){nearest->cores, nearest->memory, 1}));
    pool_release(&pool);
    return RN_REFUSED;
}

/* The choice */

static void explain_phases(const struct solver *solver, double cost, struct buffer *text)
{
    const struct problem *problem = solver->problem;
    size_t pinned = 0;
    for (size_t i = 0; i < problem->piece_count; i++)
        pinned += problem->pieces[i].candidate_count == 1;
    buffer_printf(text, "conflate: %zu piece%s, %zu without a choice, and %zu stream%s\n",
                  problem->piece_count, plural(problem->piece_count), pinned, problem->stream_count,
                  plural(problem->stream_count));
    buffer_printf(text, "prune: %zu candidate%s on %zu node%s, %zu dropped for lack of room\n",
                  solver->candidates, plural(solver->candidates), problem->site_count,
                  plural(problem->site_count), solver->pruned);
    buffer_printf(text, "assemble: %zu dropped for a limit, a route or a node that is taken\n",
                  solver->dropped);
    buffer_printf(text, "rank: %zu shortlisted\n", solver->shortlisted);
    buffer_printf(text, "map: score %.3f, the best %s\n", fmax(1 - cost, 0),
                  solver->is_exact ? "possible" : "found");
}

static void explain_targets(struct solver *solver, const double *values, struct buffer *text)
{
    for (size_t i = 0; i < solver->target_count; i++) {
        const struct quality_target *target = &solver->targets[i];
        buffer_printf(text, "%s: %s predicted", metric_names[target->metric],
                      say_value(&solver->pool, target->metric, values[target->metric]));
        if (!isnan(target->limit))
            buffer_printf(text, ", and must be %s", say_limit(&solver->pool, target));
        buffer_append_byte(text, '\n');
    }
}

/* The best seat on another site, while the other pieces stay. NULL if the shortlist has none. */
static const struct candidate *find_runner_up(struct solver *solver, struct slot *slot)
{
    enum {
        TRIED_MAX = 8
    };
    const struct candidate *seat = slot->seat, *best = NULL;
    double best_cost = INFINITY;
    for (size_t i = 0, tried = 0; i < slot->shortlist_count && tried < TRIED_MAX; i++) {
        if (slot->shortlist[i]->site == seat->site)
            continue;
        tried++;
        slot_sit(solver, slot, slot->shortlist[i]);
        double cost = judge(solver).cost;
        best = cost < best_cost ? slot->seat : best;
        best_cost = fmin(cost, best_cost);
    }
    slot_sit(solver, slot, seat);
    return best;
}

static const char *compare_with(struct solver *solver, struct verdict chosen)
{
    struct pool *pool = &solver->pool;
    const char *clause;
    if (find_fault(solver, &clause))
        return clause;
    struct verdict other = judge(solver);
    for (size_t i = 0; i < solver->target_count; i++) {
        enum metric metric = solver->targets[i].metric;
        double change = other.values[metric] - chosen.values[metric];
        if (solver->targets[i].is_maximised ? change < 0 : change > 0)
            return pool_printf(pool, "%s would be %s", metric_names[metric],
                               say_value(pool, metric, other.values[metric]));
    }
    return other.cost - chosen.cost < 5e-4
               ? "it would do about as well"
               : pool_printf(pool, "the score would be %.3f", 1 - other.cost);
}

static void explain_seat(struct solver *solver, struct slot *slot, struct verdict chosen,
                         struct buffer *text)
{
    const struct candidate *seat = slot->seat, *runner_up = find_runner_up(solver, slot);
    buffer_printf(text, "%s on %s: ", slot->piece->name, site_name(solver, seat));
    if (!runner_up) {
        buffer_printf(text, slot->viable_count == slot->piece->candidate_count
                                ? "no other node may run it\n"
                                : "no other node has the room and meets the limits\n");
        return;
    }
    slot_sit(solver, slot, runner_up);
    buffer_printf(text, "on %s, %s\n", site_name(solver, runner_up), compare_with(solver, chosen));
    slot_sit(solver, slot, seat);
}

void explain_choice(struct solver *solver, struct buffer *text)
{
    struct verdict chosen = judge(solver);
    explain_phases(solver, chosen.cost, text);
    explain_targets(solver, chosen.values, text);
    for (size_t i = 0; i < solver->problem->piece_count; i++)
        explain_seat(solver, &solver->slots[i], chosen, text);
}
