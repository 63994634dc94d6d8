#include "broker/node/reloader.h"

#include "base/log.h"
#include "base/units.h"
#include "broker/access/audit.h"
#include "broker/config/description.h"
#include "broker/config/edit.h"
#include "broker/node/entrances.h"
#include "broker/packages/repository.h"

#define NOT_APPLIED "the config was not applied, and nothing has changed"
#define NEEDS_RESTART                                                                              \
    "the changes to <broker> take effect at the next start, but for its pipelines, roles, users, " \
    "<host> and encrypted listeners"

static const struct identity node = {IDENTITY_NODE, .name = "node"};

void reloader_release(struct reloader *reloader)
{
    buffer_release(&reloader->last.lines);
    chores_release(&reloader->chores);
    config_destroy(&reloader->applied);
}

static void load(struct reloader *reloader)
{
    struct outcome_of_reload *outcome = &reloader->coming;
    struct config *config;
    outcome->status = config_load(reloader->running->path, &config, &outcome->lines);
    if (outcome->status != RN_OK) {
        config_destroy(&config);
        return;
    }
    struct error error;
    outcome->needs_restart = config->broker_fingerprint != reloader->running->broker_fingerprint;
    outcome->status = revision_new(config, &reloader->revision, &error);
    if (outcome->status == RN_OK)
        outcome->status = meshes_reload(reloader->meshes, &config->meshes, config_share(config),
                                        config_let_go, &outcome->lines, &error);
    reloader->config = config;
    if (outcome->status != RN_OK)
        buffer_printf(&outcome->lines, "%s\n", error.message);
}

static bool next_line(struct reader *lines, struct bytes *line)
{
    if (lines->rest.size == 0)
        return false;
    const char *end = memchr(lines->rest.data, '\n', lines->rest.size);
    *line = read_fixed(lines, end ? (size_t)(end - lines->rest.data) : lines->rest.size);
    read_byte(lines);
    return true;
}

static void apply(struct reloader *reloader)
{
    struct outcome_of_reload *outcome = &reloader->coming;
    broker_revise(reloader->broker, &reloader->revision, &outcome->lines);
    outcome->has_problem = entrances_change(reloader->keyring, reloader->listener, reloader->config,
                                            &outcome->lines, &outcome->problem) != RN_OK;
    if (outcome->has_problem)
        error_prefix(&outcome->problem, "all else is applied, but not every listener: ");
}

/* Who asked has been audited already. A mistake is not quoted, as it may show a secret. */
static void report(const struct reloader *reloader)
{
    const struct outcome_of_reload *outcome = &reloader->coming;
    bool failed = outcome->status != RN_OK;
    struct reader lines = reader_of(buffer_bytes(&outcome->lines));
    for (struct bytes line; next_line(&lines, &line);) {
        log_line(failed ? "error: " : "", "%.*s", BYTES_ARGS(line));
        if (!failed)
            audit_management(reloader->broker, &node, line, NULL);
    }
    if (failed || outcome->has_problem)
        audit_management(reloader->broker, &node, bytes_of("reload"),
                         failed ? NOT_APPLIED : outcome->problem.message);
    if (outcome->has_problem)
        log_error("%s", outcome->problem.message);
    if (!failed && outcome->needs_restart)
        log_warning(NEEDS_RESTART);
    log_info(failed ? NOT_APPLIED : "reloaded");
}

/* Applies and reports what load() came to. */
static void conclude(struct reloader *reloader)
{
    if (reloader->coming.status == RN_OK) {
        apply(reloader);
        config_destroy(&reloader->applied);
        reloader->applied = config_share(reloader->config);
    }
    config_destroy(&reloader->config);
    revision_destroy(&reloader->revision);
    report(reloader);
}

static json_t *describe(const struct outcome_of_reload *outcome)
{
    bool failed = outcome->status != RN_OK;
    json_t *list = json_array();
    struct reader lines = reader_of(buffer_bytes(&outcome->lines));
    for (struct bytes line; next_line(&lines, &line);)
        json_array_append_new(list, json_stringn(line.data, line.size));
    return json_pack("{sb so ss* ss*}", "applied", !failed, failed ? "mistakes" : "changes", list,
                     "warning", !failed && outcome->needs_restart ? NEEDS_RESTART : NULL, "problem",
                     outcome->has_problem ? outcome->problem.message : NULL);
}

/* Reloads */

static void run_reload(struct job *job)
{
    load((struct reloader *)job);
}

static void finish_reload(struct job *job)
{
    struct reloader *reloader = (struct reloader *)job;
    conclude(reloader);
    buffer_release(&reloader->last.lines);
    reloader->last = reloader->coming;
    reloader->coming = (struct outcome_of_reload){0};
    reloader->finished = reloader->started;
    reloader->is_running = false;
}

static rn_status ask_for_reload(struct reloader *reloader, struct bytes options, json_t **answer,
                                struct error *error)
{
    struct bytes given = options_find(options, "ticket");
    uint64_t ticket = reloader->started + 1;
    if (!reloader->running->path)
        return FAIL(error, RN_REFUSED, NO_CONFIG_FILE);
    if (given.data && parse_count(given, &ticket, error) != RN_OK)
        return RN_INVALID;
    reloader->is_wanted |= !given.data;
    if (ticket > reloader->started + reloader->is_wanted)
        return FAIL(error, RN_REFUSED, "the node has restarted, and so has read its config anyway");
    *answer = ticket <= reloader->finished ? describe(&reloader->last)
                                           : json_pack("{sI}", "ticket", (json_int_t)ticket);
    return RN_OK;
}

/* Chores */

static rn_status list_kinds(struct reloader *reloader, struct chore *chore)
{
    chore->answer = description_of_all(reloader->applied ? reloader->applied : reloader->running);
    return RN_OK;
}

static rn_status list_files(struct reloader *reloader, struct chore *chore)
{
    return edit_list_files(reloader->running->path, &chore->answer, &chore->error);
}

static rn_status serve_package(struct reloader *reloader, struct chore *chore)
{
    return repository_serve(reloader->running, buffer_bytes(&chore->options), &chore->answer,
                            &chore->error);
}

static rn_status begin_edit(const struct reloader *reloader, struct chore *chore, struct edit *edit)
{
    struct bytes options = buffer_bytes(&chore->options);
    return edit_begin(edit, reloader->running->path, options_find(options, "path"),
                      options_find(options, "text"), &chore->error);
}

static rn_status check(struct reloader *reloader, struct chore *chore)
{
    struct edit edit;
    rn_status status = begin_edit(reloader, chore, &edit);
    if (status == RN_OK)
        chore->answer = edit_check(&edit);
    edit_release(&edit);
    return status;
}

/* What no check can foresee, such as a port in use, must not stay to spoil the next start. */
static json_t *load_or_undo(struct reloader *reloader, const struct edit *edit)
{
    load(reloader);
    reloader->has_loaded = true;
    if (reloader->coming.status == RN_OK)
        return json_pack("{so}", "version", edit_version(edit));
    struct error error;
    if (edit_undo(edit, &error) != RN_OK)
        buffer_printf(&reloader->coming.lines, "the old text could not be put back: %s\n",
                      error.message);
    json_t *mistakes = json_array();
    struct reader lines = reader_of(buffer_bytes(&reloader->coming.lines));
    for (struct bytes line; next_line(&lines, &line);) {
        error_set(&error, "%.*s", BYTES_ARGS(line));
        edit_add_mistake(mistakes, (struct place){.file = edit->file->path}, error.message);
    }
    return json_pack("{so}", "mistakes", mistakes);
}

static rn_status save(struct reloader *reloader, struct chore *chore)
{
    struct edit edit;
    struct bytes version = options_find(buffer_bytes(&chore->options), "version");
    rn_status status = begin_edit(reloader, chore, &edit);
    if (status == RN_OK)
        status = edit_write(&edit, version, &chore->answer, &chore->error);
    if (status == RN_OK && !chore->answer)
        chore->answer = load_or_undo(reloader, &edit);
    edit_release(&edit);
    return status;
}

static void finish_save(struct reloader *reloader, struct chore *chore)
{
    if (!reloader->has_loaded) {
        audit_management(reloader->broker, &node, bytes_of("save"), NOT_APPLIED);
        return;
    }
    conclude(reloader);
    json_object_update_missing_new(chore->answer, describe(&reloader->coming));
    buffer_release(&reloader->coming.lines);
    reloader->coming = (struct outcome_of_reload){0};
    reloader->has_loaded = false;
}

static const struct chore_kind {
    const char *name;
    rn_status (*run)(struct reloader *reloader, struct chore *chore);
    void (*finish)(struct reloader *reloader, struct chore *chore); /* May be NULL. */
} chore_kinds[] = {
    {"kinds", .run = list_kinds},
    {"config", .run = list_files},
    {"check", .run = check},
    {"package", .run = serve_package},
    {"save", .run = save, .finish = finish_save},
};

static void run_chore(struct job *job)
{
    struct reloader *reloader = (struct reloader *)job;
    const struct chore_kind *kind = reloader->chore->kind;
    reloader->chore->status = kind->run(reloader, reloader->chore);
}

static void finish_chore(struct job *job)
{
    struct reloader *reloader = (struct reloader *)job;
    const struct chore_kind *kind = reloader->chore->kind;
    if (kind->finish)
        kind->finish(reloader, reloader->chore);
    chores_finish(&reloader->chores, reloader->chore);
    reloader->chore = NULL;
    reloader->is_running = false;
}

bool reloader_prepare(struct reloader *reloader, struct broker *broker, struct meshes *meshes)
{
    if (reloader->is_running)
        return false;
    if (reloader->is_wanted && !reloader->running->path) {
        log_warning("there is no config file to reload");
        reloader->is_wanted = false;
    }
    if (reloader->is_wanted) {
        reloader->job = (struct job){run_reload, finish_reload};
        reloader->is_wanted = false;
        reloader->started++;
    } else if ((reloader->chore = chores_next(&reloader->chores))) {
        reloader->job = (struct job){run_chore, finish_chore};
    } else {
        return false;
    }
    reloader->broker = broker;
    reloader->meshes = meshes;
    reloader->is_running = true;
    return true;
}

rn_status reloader_command(struct reloader *reloader, const char *name, struct bytes options,
                           json_t **answer, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(chore_kinds); i++) {
        if (strcmp(chore_kinds[i].name, name) == 0)
            return chores_ask(&reloader->chores, &chore_kinds[i], options, answer, error);
    }
    return ask_for_reload(reloader, options, answer, error);
}
