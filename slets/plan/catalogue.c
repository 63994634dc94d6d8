#include "slets/plan/catalogue.h"

#include "slets/plugins/loader.h"

const char *role_of(const struct descriptor *descriptor)
{
    return !descriptor->inputs ? "alpha" : descriptor->outputs ? "pi" : "omega";
}

bool catalogue_next(struct kind_entry *entry, const char *role)
{
    do {
        const struct slet_kind *slet = slet_kinds[entry->slets];
        const struct filter_kind *filter = filter_kinds[entry->filters];
        entry->descriptor = slet     ? &slet->descriptor
                            : filter ? &filter->descriptor
                                     : plugin_own_kind(entry->plugins);
        if (!entry->descriptor)
            return false;
        entry->child = slet ? slet->child : NULL;
        (*(slet ? &entry->slets : filter ? &entry->filters : &entry->plugins))++;
    } while (role && strcmp(role_of(entry->descriptor), role) != 0);
    return true;
}
