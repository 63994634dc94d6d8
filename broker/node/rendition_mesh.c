#include "broker/node/rendition_mesh.h"

#include "broker/deploy/draft.h"
#include "connectors/listener.h"
#include "slets/meshes.h"

#include <czmq.h>

struct rendition_mesh {
    struct draft draft;
    struct meshes *meshes;
    bool has_begun;
};

static json_t *add_element(json_t *parent, const char *name, const char *const *attributes)
{
    json_t *element = tree_make(name, (struct place){.file = "type"}, attributes);
    if (parent)
        json_array_append_new(json_object_get(parent, "children"), element);
    return element;
}

static json_t *write_tree(const struct rendition *rendition)
{
    json_t *root = add_element(NULL, "runnel", NULL);
    json_t *mesh = add_element(root, "mesh", RN_OPTIONS("name", "conversion"));
    add_element(mesh, "alpha",
                RN_OPTIONS("name", "source", "kind", "subscribe", "topic", rendition->pattern,
                           "out", "original"));
    add_element(mesh, "pi",
                RN_OPTIONS("name", "convert", "kind", "convert", "in", "original", "out",
                           "converted", "to", rendition->type,
                           *rendition->input_type ? "from" : NULL, rendition->input_type));
    add_element(mesh, "omega",
                RN_OPTIONS("name", "sink", "kind", "publish", "topic", rendition->outlet, "in",
                           "converted"));
    return root;
}

/* Fails with the first mistake, less its place in a file that does not exist. */
static rn_status read_draft(struct draft *draft, const struct rendition *rendition,
                            const struct config *config, struct error *error)
{
    struct buffer report = {0};
    json_t *tree = write_tree(rendition);
    struct draft_terms terms = {.tree = tree, .folders.scripts = "", .node = config};
    rn_status status = draft_read(draft, &terms, &report);
    if (status != RN_OK) {
        const char *place = buffer_string(&report), *mistake = place + strcspn(place, " ");
        mistake += *mistake == ' ';
        error_set(error, "%.*s", (int)strcspn(mistake, "\n"), mistake);
    }
    json_decref(tree);
    buffer_release(&report);
    return status;
}

rn_status rendition_mesh_new(const struct rendition *rendition, const struct config *config,
                             const char *node_name, struct rendition_mesh **mesh,
                             struct error *error)
{
    struct rendition_mesh *made = *mesh = memory_zeroed(sizeof *made);
    struct meshes_setup setup = {.plans = &made->draft.meshes,
                                 .zeromq = zsys_init(),
                                 .endpoint = INSIDE_ENDPOINT,
                                 .node_name = node_name};
    struct meshes *started = NULL;
    rn_status status = read_draft(&made->draft, rendition, config, error);
    if (status == RN_OK)
        status = meshes_start(&setup, &started, error);
    if (status == RN_OK)
        made->meshes = started;
    else
        rendition_mesh_destroy(mesh);
    return status;
}

void rendition_mesh_destroy(struct rendition_mesh **mesh)
{
    if ((*mesh)->meshes) {
        meshes_stop((*mesh)->meshes);
        meshes_destroy(&(*mesh)->meshes);
    }
    draft_release(&(*mesh)->draft);
    free(*mesh);
    *mesh = NULL;
}

void rendition_mesh_run(struct rendition_mesh *mesh, int64_t epoch)
{
    meshes_set_epoch(mesh->meshes, epoch);
    if (!mesh->has_begun)
        meshes_begin(mesh->meshes);
    mesh->has_begun = true;
}

struct rendition_figures rendition_mesh_figures(const struct rendition_mesh *mesh)
{
    struct rendition_figures figures = {0};
    json_t *status = meshes_status(mesh->meshes), *slet;
    size_t index;
    json_array_foreach (json_object_get(json_array_get(status, 0), "slets"), index, slet) {
        figures.faults +=
            number_of(slet, "rejected") + number_of(slet, "errors") + number_of(slet, "restarts");
        figures.in += text_is(slet, "name", "source") ? number_of(slet, "out") : 0;
        figures.out += text_is(slet, "name", "sink") ? number_of(slet, "in") : 0;
    }
    json_decref(status);
    return figures;
}
