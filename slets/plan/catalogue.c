#include "slets/plan/catalogue.h"

#include "slets/slet.h"

const char *role_of(const struct descriptor *descriptor)
{
    return !descriptor->inputs ? "alpha" : descriptor->outputs ? "pi" : "omega";
}

bool catalogue_next(struct kind_entry *entry, const char *role)
{
    do {
        const struct slet_kind *slet = slet_kinds[entry->slets];
        const struct filter_kind *filter = filter_kinds[entry->filters];
        if (!slet && !filter)
            return false;
        entry->descriptor = slet ? &slet->descriptor : &filter->descriptor;
        entry->child = slet ? slet->child : NULL;
        (*(slet ? &entry->slets : &entry->filters))++;
    } while (role && strcmp(role_of(entry->descriptor), role) != 0);
    return true;
}
