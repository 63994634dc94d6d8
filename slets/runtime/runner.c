/* A slet's life: opening, holding items back while it cannot take them, restarting it after a
 * crash, and handing over to its replacement. */
#include "base/back_off.h"
#include "base/clock.h"
#include "base/log.h"
#include "slets/runtime/ports.h"
#include "slets/runtime/rehearsal.h"
#include "slets/runtime/state.h"

#include <inttypes.h>

#define FIRST_BACK_OFF (100 * MILLISECOND)
#define LONGEST_BACK_OFF (30 * SECOND)
#define STEADY_AFTER (10 * SECOND) /* A crash after this long counts as the first. */
#define RETIRE_WITHIN (1 * SECOND)
#define LINGER_WITHIN (10 * SECOND)

enum {
    INBOX_FULL_SIZE = 1 * MIB, /* Its sources then pause. */

    /* A slet that keeps crashing may no longer pause them, as they feed others too. */
    CRASHES_WITH_GRACE = 5,
    INBOX_MAX_SIZE = 16 * MIB,

    CRASHES_IN_ONE_RUN = 3, /* `run --once` must end. */
};

static void enter(struct runner *runner, enum runner_state state)
{
    tally_set(&runner->state, state);
}

struct runner *runner_new(struct meshes *meshes, struct mesh *mesh, const struct slet_plan *plan,
                          struct edition *edition)
{
    struct runner *runner = memory_zeroed(sizeof *runner);
    runner->slet = (struct slet){.settings = plan->settings,
                                 .children = plan->children,
                                 .filter = plan->filter,
                                 .filters = plan->filters,
                                 .kind = plan->kind,
                                 .inputs = plan->input_ports,
                                 .outputs = plan->output_ports,
                                 .host = &meshes->host};
    runner->kind = meshes->setup.rehearsal ? rehearsal_kind(plan) : plan->kind;
    if (plan->parallel)
        runner->kind = plan->parallel_kind;
    runner->plan = plan;
    runner->edition = edition_share(edition);
    runner->name = memory_string(plan->name, strlen(plan->name));
    runner->written_as = plan->fingerprint;
    runner->rank = plan->rank;
    runner->meshes = meshes;
    runner->mesh = mesh;
    uv_timer_init(&meshes->loop, &runner->timer);
    runner->timer.data = runner;
    return runner;
}

rn_status runner_open(struct runner *runner, struct error *error)
{
    runner->slet.state = memory_zeroed(runner->kind->state_size);
    ports_open(runner);
    runner->is_open = true;
    runner->opened_at = slet_steady(&runner->slet);
    rn_status status = runner->kind->open ? runner->kind->open(&runner->slet, error) : RN_OK;
    runner->is_whole = status == RN_OK;
    if (status != RN_OK)
        error_prefix(error, "%s:%u: ", runner->plan->place.file, runner->plan->place.line);
    return status;
}

/* Watching ends first, so that no descriptor is closed while it is watched. */
static void close_slet(struct runner *runner)
{
    runner_stop_watching(runner);
    if (runner->is_open && runner->kind->close)
        runner->kind->close(&runner->slet);
    uv_timer_stop(&runner->timer);
    free(runner->slet.state);
    runner->slet.state = NULL;
    runner->is_open = runner->has_crashed = false;
    runner->load = LOAD_NONE;
    tally_set(&runner->pending, 0);
}

void runner_enlist(struct runner *runner)
{
    list_append(&runner->meshes->runners, &runner->of_node);
    list_append(&runner->mesh->runners, &runner->of_mesh);
    scheduler_wake(runner);
}

/* The inbox */

void runner_hold(struct runner *runner, struct list_node *before, size_t port, struct items *items)
{
    struct held *held = memory_resize(NULL, sizeof *held);
    *held = (struct held){.port = port, .items = items};
    list_insert_before(&runner->inbox, before, &held->node);
    runner->inbox_size += items_size(items);
    tally_add(&runner->backlog, items->count);
}

struct held runner_take_held(struct runner *runner)
{
    struct held *first = LIST_POP(&runner->inbox, struct held, node), held = *first;
    free(first);
    runner->inbox_size -= items_size(held.items);
    tally_add(&runner->backlog, -held.items->count);
    return held;
}

static void drop_held(struct runner *runner, size_t down_to, const char *reason)
{
    uint64_t count = 0;
    while (runner->inbox_size > down_to) {
        struct held held = runner_take_held(runner);
        count += held.items->count;
        items_release(&held.items);
    }
    if (count)
        slet_fail(&runner->slet, "lost %" PRIu64 " items: %s", count, reason);
}

static bool can_receive(const struct runner *runner)
{
    enum runner_state state = runner_state(runner);
    return (state == RUNNER_RUNNING || state == RUNNER_RETIRING) && runner->is_open &&
           !runner->has_crashed && runner->load != LOAD_BACKLOGGED;
}

static void give(struct runner *runner, size_t port, struct items *items)
{
    runner->is_finished = false;
    runner->kind->receive(&runner->slet, port, items);
}

void runner_receive(struct runner *runner, size_t port, struct items *items)
{
    tally_add(&runner->in, items->count);
    if (!journal_withhold(runner, port, items))
        runner_offer(runner, port, items);
}

void runner_offer(struct runner *runner, size_t port, struct items *items)
{
    if (runner->inbox.count == 0 && can_receive(runner)) {
        give(runner, port, items);
        return;
    }
    runner_hold(runner, NULL, port, items_share(items));
    if (runner_state(runner) == RUNNER_ENDED)
        drop_held(runner, 0, "the slet has ended");
    else if (runner->crashes > CRASHES_WITH_GRACE && runner_state(runner) == RUNNER_DOWN)
        drop_held(runner, INBOX_MAX_SIZE, "the slet is down, and too many are waiting for it");
    runner_review(runner);
}

void runner_review(struct runner *runner)
{
    bool may_block = runner->crashes <= CRASHES_WITH_GRACE || runner_state(runner) != RUNNER_DOWN;
    graph_set_blocks(runner, runner->load == LOAD_BACKLOGGED ||
                                 (runner->journal.withheld_size >= INBOX_FULL_SIZE &&
                                  !runner->mesh->is_settling) ||
                                 (may_block && runner->inbox_size >= INBOX_FULL_SIZE));
    if (runner->has_crashed || (runner->inbox.count && can_receive(runner)))
        scheduler_wake(runner);
}

/* What the slet has taken and not dealt with goes back to the front of its inbox. */
static void take_back(struct runner *runner)
{
    struct items *items = NULL;
    if (runner->is_open && runner->kind->surrender)
        runner->kind->surrender(&runner->slet, &items);
    slet_put_back(&runner->slet, 0, &items);
}

void runner_close(struct runner *runner)
{
    take_back(runner);
    close_slet(runner);
    while (runner->mesh->is_durable && runner->meshes->stopping && runner->inbox.count)
        items_release(&(struct items *){runner_take_held(runner).items}); /* They are saved. */
    drop_held(runner, 0, "the slet stopped before it could deal with them");
}

/* Crashes */

static void go_down(struct runner *runner)
{
    int64_t now = slet_steady(&runner->slet);
    /* One run counts them all, or a slet that is slow to fail would keep it going for ever. */
    bool was_steady = !runner->meshes->host.once && now - runner->opened_at > STEADY_AFTER;
    runner->crashes = was_steady ? 1 : runner->crashes + 1;
    if (runner->meshes->host.once && runner->crashes == CRASHES_IN_ONE_RUN) {
        runner_close(runner);
        enter(runner, RUNNER_ENDED);
        return;
    }
    take_back(runner);
    journal_suspend(runner);
    close_slet(runner);
    enter(runner, RUNNER_DOWN);

    runner->due = now + back_off_after(runner->crashes, FIRST_BACK_OFF, LONGEST_BACK_OFF);
    slet_wake_after(&runner->slet, runner->due - now);
}

static void restart(struct runner *runner)
{
    struct error error;
    tally_add(&runner->restarts, 1);
    enter(runner, RUNNER_RUNNING);
    if (runner_open(runner, &error) != RN_OK) {
        slet_fail(&runner->slet, "%s", error.message);
        go_down(runner);
    } else if (journal_restore(runner, &error) != RN_OK) {
        slet_fail(&runner->slet, "it starts afresh: %s", error.message);
    }
}

/* Retiring */

static void free_runner(uv_handle_t *timer)
{
    struct runner *runner = timer->data;
    ports_close(runner);
    edition_release(&runner->edition);
    free(runner->name);
    free(runner);
}

void runner_destroy(struct runner **runner)
{
    struct runner *gone = *runner;
    struct meshes *meshes = gone->meshes;
    *runner = NULL;
    runner_close(gone);
    journal_release(gone);
    runner_end_log_window(gone);
    meshes->outcome.rejected += tally_read(&gone->rejected);
    meshes->outcome.errors += tally_read(&gone->errors);
    if (gone->successor)
        gone->successor->predecessor = NULL;
    if (gone->predecessor)
        gone->predecessor->successor = NULL;

    graph_set_blocks(gone, false);
    pthread_mutex_lock(&meshes->shape);
    list_each (input, &gone->inputs, struct joint, of_runner)
        graph_unjoin_input(input);
    graph_part(gone, false, true);
    list_remove(&meshes->runners, &gone->of_node);
    list_remove(&gone->mesh->runners, &gone->of_mesh);
    pthread_mutex_unlock(&meshes->shape);
    list_remove(&meshes->ready, &gone->of_ready);
    uv_close((uv_handle_t *)&gone->timer, free_runner);
}

static void pass_inbox(struct runner *from, struct runner *to)
{
    struct list_node *before = to->inbox.first;
    while (from->inbox.count) {
        struct held held = runner_take_held(from);
        size_t port = 0;
        for (size_t i = 0; to->slet.inputs && to->slet.inputs[i]; i++)
            port = strcmp(to->slet.inputs[i], from->slet.inputs[held.port]) == 0 ? i : port;
        runner_hold(to, before, port, held.items);
    }
}

void runner_retire(struct runner *runner, struct runner *successor)
{
    list_remove(&runner->mesh->runners, &runner->of_mesh);
    graph_part(runner, true, false);
    runner->successor = successor;
    if (successor) {
        successor->predecessor = runner;
        enter(successor, RUNNER_WAITING);
        pass_inbox(runner, successor);
        ports_pass(runner, successor);
    }
    runner->slet.retired_at = slet_time(&runner->slet);
    runner->due = slet_steady(&runner->slet) + RETIRE_WITHIN;
    runner->is_finished |= runner_state(runner) == RUNNER_ENDED;
    enter(runner, RUNNER_RETIRING);
    journal_retire(runner);
    scheduler_wake(runner);
}

static void hand_over(struct runner *runner)
{
    struct runner *successor = runner->successor;
    struct meshes *meshes = runner->meshes;
    struct mesh *mesh = runner->mesh;
    if (graph_expects_more(runner))
        slet_fail(&runner->slet,
                  "the slets that fed it were still busy %d s after the reload; what they give "
                  "out from now on is lost",
                  (int)(LINGER_WITHIN / SECOND));
    if (successor) {
        take_back(runner);
        pass_inbox(runner, successor);
        close_slet(runner); /* Or it would be asked for its items again, to count them as lost. */
        journal_take_over(successor);
        if (runner_state(successor) == RUNNER_WAITING)
            enter(successor, RUNNER_RUNNING);
        scheduler_wake(successor);
    }
    runner_destroy(&runner);
    pthread_mutex_lock(&meshes->shape);
    mesh_drop_unused_channels(mesh);
    pthread_mutex_unlock(&meshes->shape);
}

static bool bequeath(struct runner *runner)
{
    struct runner *heir = runner->successor;
    return heir && slet_kinds_match(heir->kind, runner->kind) && heir->is_open && runner->is_open &&
           heir->kind->inherit && heir->kind->inherit(&heir->slet, &runner->slet);
}

/* A subscription goes on until it has all from before its retirement. Any other slet leaves its
 * state to its successor, or else gives out what it holds, and has a moment to be rid of it. */
static bool is_ready_to_go(struct runner *runner, enum progress progress)
{
    if (runner->is_at_work)
        runner->due = slet_steady(&runner->slet) + RETIRE_WITHIN;
    if (runner->predecessor || (runner->is_at_work && !runner->has_crashed))
        return false;
    if (graph_expects_more(runner) &&
        slet_time(&runner->slet) - runner->slet.retired_at < LINGER_WITHIN) {
        runner->due = slet_steady(&runner->slet) + RETIRE_WITHIN;
        slet_wake_after(&runner->slet, MILLISECOND);
        return false;
    }
    if (!runner->is_open || runner->has_crashed)
        return true;
    if (runner->kind->catch_up && !runner->is_finished && progress != SLET_ENDED)
        return false;
    if (runner_is_source(runner)) {
        bequeath(runner);
        return true;
    }

    if (!runner->is_finished && runner->inbox.count == 0) {
        runner->is_finished = true;
        if (bequeath(runner))
            return true;
        if (runner->kind->finish)
            runner->kind->finish(&runner->slet);
        scheduler_deliver(runner->meshes);
    }
    int64_t left = runner->due - slet_steady(&runner->slet);
    if (left <= 0 || (runner->load == LOAD_NONE && runner->is_finished))
        return true;
    slet_wake_after(&runner->slet, left < 10 * MILLISECOND ? left : 10 * MILLISECOND);
    return false;
}

/* Turns */

bool runner_begin_turn(struct runner *runner)
{
    if (runner_state(runner) == RUNNER_DOWN && slet_steady(&runner->slet) >= runner->due)
        restart(runner);
    else if (runner_state(runner) == RUNNER_DOWN)
        slet_wake_after(&runner->slet, runner->due - slet_steady(&runner->slet));

    /* One batch at a time, so that those that it feeds can say when they have enough. */
    if (runner->inbox.count && can_receive(runner) && !runner->predecessor && !runner->blockers) {
        struct held held = runner_take_held(runner);
        give(runner, held.port, held.items);
        items_release(&held.items);
    }
    runner->deferred = runner->inbox.count && runner->blockers;

    enum runner_state state = runner_state(runner);
    bool has_work =
        state == RUNNER_RUNNING ||
        (state == RUNNER_RETIRING && !runner->predecessor &&
         (!runner_is_source(runner) || (runner->kind->catch_up && !runner->is_finished)));
    if (has_work && runner_is_source(runner))
        runner->deferred = runner->blockers || !runner->meshes->begun || checkpoint_pauses(runner);
    has_work = has_work && ports_begin_turn(runner);
    return has_work && runner->is_open && !runner->has_crashed && runner->kind->work &&
           !(runner->deferred && runner_is_source(runner));
}

void runner_end_turn(struct runner *runner, enum progress progress)
{
    if (runner_state(runner) == RUNNER_RETIRING) {
        if (is_ready_to_go(runner, progress)) {
            struct runner *successor = runner->successor;
            hand_over(runner);
            if (successor)
                runner_review(successor);
            return;
        }
    } else if (runner->has_crashed) {
        go_down(runner);
    } else if (progress == SLET_ENDED) {
        enter(runner, RUNNER_ENDED);
    }
    if (progress == SLET_BUSY)
        scheduler_wake(runner);
    if (!runner->deferred)
        runner_review(runner);
}
