/* A node's config file, read and checked. See docs/config.md.
 *
 * A config is immutable once loaded, so any thread may read it. Its paths are absolute. */
#pragma once

#include "base/list.h"
#include "base/mistakes.h"
#include "channels/archive/archive.h"
#include "connectors/wire/braid.h"
#include "connectors/wire/keys.h"
#include "slets/rules/rule.h"

enum {
    CONFIG_VERSION = 1,
    COPIES_MAX = 9,
    BROKER_MAX_PIPELINES = 64,
    ROLES_MAX = 1024,
};

struct strings {
    const char **items;
    size_t count;
};

/* Of a <link> that has `export`, `import` or `prefix`. The patterns are by this end's names. */
struct link_terms {
    struct strings exports, imports;
    const char *prefix; /* Empty, or with a slash at its end. */
};

/* Of a <pipeline>. It has a pattern, a role or both, and each has a NUL after it. */
struct pipeline_rule {
    const char *name;
    struct bytes pattern, role;
    const struct pipeline_plan *plan;
    uint64_t fingerprint;
};

/* On all the sessions of one identity together. 0 stands for none. */
struct limits {
    uint64_t rate; /* Events published in a second. */
    uint64_t subscriptions, buffered, sessions;
};

struct user {
    const char *name, *roles;
    struct keys {
        struct curve_key *items;
        size_t count;
    } keys;
    const char *password_hash; /* Or NULL. */
    struct limits limits;
    struct place place;
    uint64_t fingerprint;
};

struct role {
    const char *name;
    const char *extends; /* Names, as take_word() parts them. */
    struct rules rules;  /* Its own. */
    struct limits limits;
    struct place place;
    uint64_t fingerprint;
};

struct listen_terms {
    bool is_encrypted;              /* And authenticated. */
    const char *advertise;          /* The endpoint that others are to dial, or NULL. */
    const struct curve_key *secret; /* NULL for the node's. */
};

/* Of <host>: what others may deploy here. A reload applies it. */
struct host_terms {
    bool exists;
    const char
        *kinds; /* As take_word() parts them; or NULL for all that need no file or program. */
    const char *files; /* The folder that their paths must lie in, or NULL. */
    double cores;      /* 0 for all of the machine's, */
    uint64_t memory;   /* and likewise. */
    uint64_t fingerprint;
};

struct config {
    const char *path;    /* As it was given, or NULL. */
    const char *name;    /* Made from the host's name and the endpoint, unless written. */
    const char *host;    /* This machine's name. */
    const char *cluster; /* "" unless written. */
    struct strings tags;
    bool has_trusted_clock;
    uint64_t max_event; /* The largest payload that a client may publish, in fragments. */
    const char *data;   /* The data folder, which may not exist yet. */

    bool has_broker;       /* Whether a <broker> was written. */
    bool has_name;         /* Whether `name` was. */
    bool has_data;         /* Whether `data` was. */
    bool has_listen;       /* Whether `listen` was written, rather than being the default. */
    struct strings listen; /* These and the links are as ZeroMQ takes them. */
    struct listen_terms *listen_terms; /* For each. */
    struct strings links;
    const struct link_terms *
        *link_terms;                 /* For each link: NULL if it carries everything as it is. */
    struct pass *link_passes;        /* For each link. Secrets. */
    struct carriage *link_carriages; /* For each link. */
    bool is_discoverable;
    struct strings trusted_signers;      /* Of packages. */
    const char *repository;              /* The folder of packages that it serves, or NULL. */
    const struct gateway_plan *gateways; /* Ends with a zeroed one. */

    uint64_t broker_fingerprint; /* Of what in <broker> only a restart can change. */

    struct record_rule *records;
    size_t record_count;

    struct pipeline_rule *pipelines;
    size_t pipeline_count;

    struct user *users;
    size_t user_count;
    struct role *roles;
    size_t role_count;

    struct confine_rule *confines;
    size_t confine_count;

    struct host_terms host_terms;

    struct list meshes; /* Their plans, for meshes_start(). */

    struct config_storage *storage;
};

/* Reads the file at `path`, or gives the defaults for NULL. Fails with RN_INVALID after appending
 * a line for every mistake to `report`, as "FILE:LINE: what is wrong, and the fix\n". */
rn_status config_load(const char *path, struct config **loaded, struct buffer *report);

struct document_file;

/* What config_load() is made of, for editors. It gives a config even with mistakes, which borrow
 * from it, but that one is not fit to run. `draft` is as for document_read(); `warnings` may be
 * NULL. */
struct config *config_read(const char *path, const struct document_file *draft,
                           struct mistakes *mistakes, struct mistakes *warnings);

/* NULL if there is none of that name. */
const struct role *config_find_role(const struct config *config, struct bytes name);

/* The adapters of the kinds that plug-ins have added for it: of slets, and of services' logic. */
const struct list *config_plugins(const struct config *config);
const struct list *config_logics(const struct config *config);
const struct list *config_units(const struct config *config);

/* It lasts until each share has been destroyed too. Any thread may call either. */
struct config *config_share(const struct config *config);
void config_destroy(struct config **config);
void config_let_go(void *config); /* The same, as a callback. */

/* Before the config is put to use: takes its endpoints away, and with them the default name. The
 * name is then one of its own, new at each start. */
void config_stop_listening(struct config *config);
