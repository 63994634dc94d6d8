#include "broker/deploy/permission.h"

#include "slets/plugins/location.h"
#include "slets/plugins/script.h"
#include "slets/remote/remote.h"
#include "slets/services/service.h"
#include "slets/services/unit.h"

static bool is_within(const char *path, const char *folder, size_t size)
{
    size -= size && folder[size - 1] == '/';
    for (const char *dots = path + size; strncmp(path, folder, size) == 0 && path[size] == '/';
         dots++) {
        if (!(dots = strstr(dots, "/..")))
            return true;
        if (dots[3] == '/' || !dots[3])
            break;
    }
    return false;
}

/* Listing */

static bool is_path(const struct draft *draft, const struct property *property, const char *text)
{
    if (property->type == script_type)
        return !is_within(text, draft->scripts, strlen(draft->scripts));
    return property->type == path_type || (property->type == location_type && text[0] == '/');
}

static void add_paths(json_t *uses, const struct draft *draft, const char *kind,
                      const struct descriptor *descriptor, const struct setting *settings)
{
    for (size_t i = 0; descriptor->properties && descriptor->properties[i].name; i++) {
        const struct setting *path = &settings[i];
        if (!path->text || !path->written ||
            !is_path(draft, &descriptor->properties[i], path->text))
            continue;
        struct bytes folder = place_folder(path->place);
        json_array_append_new(
            uses, json_pack("{ss ss sb sb}", "kind", kind, "path", path->text, "is_essential",
                            descriptor->properties[i].required, "is_relative",
                            folder.size && is_within(path->text, folder.data, folder.size)));
    }
}

static void add_kind(json_t *uses, const struct draft *draft, const char *kind,
                     const struct descriptor *descriptor, const struct setting *settings)
{
    json_array_append_new(uses, json_pack("{ss ss*}", "kind", kind, "needs", descriptor->needs));
    add_paths(uses, draft, kind, descriptor, settings);
}

void uses_add(json_t *uses, const struct draft *draft, const struct slet_plan *slet)
{
    if (slet->kind->is_edge || slet->kind->stands_for_pub || slet->kind == &binding_kind)
        return;
    if (slet->unit) {
        const struct descriptor *logic = &slet->unit->logic->kind.descriptor;
        add_kind(uses, draft, logic->name, logic, slet->unit->settings);
        return;
    }
    const char *kind = slet->kind == &remote_source ? "subscribe"
                       : slet->kind == &remote_sink ? "publish"
                                                    : slet->descriptor->name;
    add_kind(uses, draft, kind, slet->descriptor, slet->settings);
    for (const struct setting *const *preset = slet->preset_settings; preset && *preset; preset++)
        add_paths(uses, draft, kind, slet->descriptor, *preset);
    for (const struct setting *const *child = slet->children; child && *child; child++)
        add_paths(uses, draft, kind, slet->kind->child, *child);
    for (size_t i = 0; slet->filters && i < slet->filters->count; i++) {
        const struct filter *filter = &slet->filters->filters[i];
        add_kind(uses, draft, filter->kind->descriptor.name, &filter->kind->descriptor,
                 filter->settings);
    }
}

bool uses_are_local(const json_t *uses)
{
    size_t index;
    json_t *use;
    json_array_foreach (uses, index, use) {
        if (text_is(use, "kind", "exec") || *text_of(use, "path"))
            return true;
    }
    return false;
}

/* Checking */

static rn_status check_use(const json_t *use, const struct allowance *allowance,
                           struct error *error)
{
    const struct host_terms *host = &allowance->host;
    const char *kind = text_of(use, "kind"), *path = text_of(use, "path");
    bool is_listed = host->kinds && tags_include(host->kinds, bytes_of(kind));
    bool needs_listing = strcmp(kind, "exec") == 0 || (host->kinds && !allowance->is_coordinator);
    if (needs_listing && !is_listed)
        return FAIL(error, RN_REFUSED, "its <host> does not list the kind \"%s\"", kind);
    if (!*path)
        return RN_OK;
    if (!host->files && !(is_listed && flag_of(use, "is_essential")))
        return FAIL(error, RN_REFUSED, "its <host> gives \"%s\" no access to files", kind);
    bool is_moved = flag_of(use, "is_relative") && !allowance->is_coordinator;
    if (host->files && !is_moved && !is_within(path, host->files, strlen(host->files)))
        return FAIL(error, RN_REFUSED, "%s is outside the files of its <host>", path);
    return RN_OK;
}

rn_status uses_check(const json_t *uses, const struct allowance *allowance, struct error *error)
{
    if (allowance->is_coordinator && allowance->is_privileged)
        return RN_OK;
    if (!allowance->is_coordinator && !allowance->host.exists)
        return FAIL(error, RN_REFUSED, "it has no <host>");
    size_t index;
    json_t *use;
    json_array_foreach (uses, index, use) {
        if (check_use(use, allowance, error) != RN_OK)
            return RN_REFUSED;
    }
    return RN_OK;
}
