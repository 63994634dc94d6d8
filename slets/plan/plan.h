/* The plan of a mesh: its slets and channels as a config gives them, checked and ready to run.
 *
 * It lies in the checker's pool, and is immutable once read. It is fit to run only if the checker
 * found no mistake. */
#pragma once

#include "slets/plan/buffer_plan.h"
#include "slets/slet.h"

enum {
    MESH_MAX_SLETS = 10000
};

/* Joins one port of a slet to one channel. */
struct binding {
    struct slet_plan *slet;
    size_t port;
    struct channel_plan *channel;
    struct place place;
    struct list_node of_slet, of_channel;
};

struct channel_plan {
    const char *name;
    struct place place; /* Where it is declared, or else first named. */
    bool declared;
    bool is_copy;          /* In a fragment: its home, which answers for it, is another. */
    bool is_fed_elsewhere; /* In a fragment: another takes what is published to it. */
    const struct xml_element *element; /* That declares it, or NULL. */
    const char *description;           /* NULL if it has none. */
    const struct setting *type_name;   /* NULL if it has none. */
    const struct item_type *type;
    const struct item_type *known_type; /* That, or else what its writers give. May be NULL. */
    struct channel_plan *rejects;       /* Where items of another type go, if anywhere. */
    struct list rejecters;              /* The channels whose rejects come here. */
    struct list_node of_rejects;
    struct buffer_plan buffer;
    const char *confined_to;      /* Tags, or NULL. */
    struct bytes marks;           /* See confined.h. */
    bool closes_loop;             /* Laps of a feedback loop are counted here. */
    uint64_t fingerprint;         /* Of its settings; never 0. */
    struct list writers, readers; /* Of bindings. */
    struct list_node of_mesh;
};

struct slet_plan {
    const char *name;
    struct place place;
    const struct xml_element *element; /* The child of <mesh> that it stems from, or NULL. */
    const struct setting *siting;      /* See siting.h. NULL unless that element is its own. */
    bool is_named;                     /* By the user. */
    bool is_sound;                     /* Its settings have no mistake. */
    size_t index;                      /* Among the slets of its mesh, in the order of the file. */
    size_t rank;                       /* Lower for a slet that feeds another, loops aside. */
    uint64_t fingerprint; /* Of its kind, settings and ports: what only a new slet can change. */
    const char *const *input_ports, *const *output_ports;
    const struct slet_kind *kind;
    const struct filter_kind *filter;
    const struct descriptor *descriptor; /* The filter's if it is one; NULL for an unknown kind. */
    const struct setting *settings;
    const struct setting *parallel, *split; /* NULL for one instance. See parallel/splitting.h. */
    const struct slet_kind *parallel_kind;  /* Which then runs it. */
    struct list presets;                    /* Of elements. */
    const struct setting *const *preset_settings; /* Of each of those. Ends with NULL, or is. */
    const struct setting *const *children;
    const struct pipeline_plan *filters;
    const struct service_unit *unit; /* If it is a service. */
    const char *chain;               /* Of a `convert`: its types and filters, for people. */
    struct list inputs, outputs;     /* Of bindings. */
    struct list_node of_mesh;
};

struct mesh_plan {
    const char *name;
    struct place place;
    const struct xml_element *element;
    struct list slets, channels, tests;
    struct list_node of_node;
};

/* Reads a <mesh>, and appends its plan to the list. */
void mesh_plan_read(struct checker *checker, const struct xml_element *element, struct list *plans);

/* A slet with only its settings, children and ports. */
struct slet slet_of_plan(const struct slet_plan *plan);

/* Whether its kind finds that its settings, each right by itself, go together. */
rn_status slet_plan_check(const struct slet_plan *plan, struct error *error);

/* The text of the first of its settings to have that type, or NULL. */
const char *slet_plan_text_of_type(const struct slet_plan *slet, property_type *type);

/* Ranks the slets and marks feedback loops. Reports the loops that nothing would bound: by topics
 * or by files. */
void mesh_plans_review_loops(struct checker *checker, const struct list *plans);
