#include "broker/config.h"

#include "base/random.h"
#include "broker/config/document.h"
#include "broker/config/elements.h"
#include "broker/config/secret.h"
#include "slets/plan/root.h"
#include "slets/plan/siting.h"
#include "slets/plugins/loader.h"

struct config_storage {
    struct checker checker;
    atomic_uint shares;
};

/* It leaves out what broker/revision.c takes, and which encrypted listeners there are. */
static uint64_t fingerprint_fixed_parts(const struct config *config,
                                        const struct xml_element *broker)
{
    struct xml_element childless = *broker;
    childless.children = (struct list){0};
    uint64_t fingerprint = fingerprint_element(&childless, 0);
    list_each (child, &broker->children, struct xml_element, sibling) {
        if (!xml_is(child, config_pipeline_descriptor.name) && !xml_is(child, "user") &&
            !xml_is(child, "role") && !xml_is(child, "listen") && !xml_is(child, "host"))
            fingerprint = fingerprint_element(child, fingerprint);
    }
    for (size_t i = 0; i < config->listen.count; i++) {
        if (!config->listen_terms[i].is_encrypted)
            fingerprint = fingerprint_text(config->listen.items[i], fingerprint);
    }
    return fingerprint;
}

static void read_root(struct checker *checker, struct config *config, struct xml_element *root)
{
    classes_resolve(checker, root, 0);
    refuse_other_children(
        checker, root,
        NAMES("broker", "type", "unit", "class", "mesh", "include", "plugin", "package"));
    list_each (child, &root->children, struct xml_element, sibling) {
        if (xml_is(child, "plugin"))
            plugin_read(checker, child);
    }
    config_read_packages(checker, config, root);
    root_read_meshes(checker, root, &config->meshes);
    list_each (child, &root->children, struct xml_element, sibling) {
        if (!xml_is(child, "broker"))
            continue;
        if (config->has_broker) {
            mistake_at(&checker->mistakes, child->place,
                       "a node has one <broker>; give this one a config of its own");
            continue;
        }
        config_read_broker(checker, config, child);
        config->has_broker = true;
        config->broker_fingerprint = fingerprint_fixed_parts(config, child);
    }
    root_review_meshes(checker, root, &config->meshes, config->confines, config->confine_count);
}

struct config *config_read(const char *path, const struct document_file *draft,
                           struct mistakes *mistakes, struct mistakes *warnings)
{
    struct config *config = memory_zeroed(sizeof *config);
    config->storage = memory_zeroed(sizeof *config->storage);
    struct checker *checker = &config->storage->checker;

    checker->warnings = warnings;
    checker->secret = config_secret_new(&checker->pool, config);
    config->path = path ? pool_string(&checker->pool, bytes_of(path)) : NULL;
    struct xml_element *root = path ? document_read(checker, path, "runnel", draft) : NULL;
    if (root)
        read_root(checker, config, root);
    if (!config->has_broker)
        config_read_broker(checker, config, &(struct xml_element){.name = "broker"});

    *mistakes = checker->mistakes;
    checker->mistakes = (struct mistakes){0};
    checker->warnings = NULL;
    return config;
}

rn_status config_load(const char *path, struct config **loaded, struct buffer *report)
{
    struct mistakes mistakes;
    struct config *config = config_read(path, NULL, &mistakes, NULL);
    if (mistakes.count) {
        mistakes_report(&mistakes, report);
        config_destroy(&config);
    }
    *loaded = config;
    return config ? RN_OK : RN_INVALID;
}

const struct list *config_units(const struct config *config)
{
    return &config->storage->checker.units;
}

const struct list *config_plugins(const struct config *config)
{
    return &config->storage->checker.plugins;
}

const struct list *config_logics(const struct config *config)
{
    return &config->storage->checker.logics;
}

void config_stop_listening(struct config *config)
{
    config->listen.count = 0;
    if (config->has_name)
        return;
    uint32_t mark;
    random_fill(&mark, sizeof mark);
    struct pool *pool = &config->storage->checker.pool;
    config->name = pool_printf(pool, "%.55s-%08x", config->host, mark);
}

struct config *config_share(const struct config *config)
{
    if (config->storage) /* One that was not loaded belongs to whoever made it. */
        atomic_fetch_add(&config->storage->shares, 1);
    return (struct config *)config;
}

void config_destroy(struct config **config)
{
    if (!*config)
        return;
    if ((*config)->storage && atomic_fetch_sub(&(*config)->storage->shares, 1) == 0) {
        pool_release(&(*config)->storage->checker.pool);
        free((*config)->storage);
        free(*config);
    }
    *config = NULL;
}

void config_let_go(void *config)
{
    config_destroy(&(struct config *){config});
}
