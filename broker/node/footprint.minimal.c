#include "broker/node/footprint.h"

#include <link.h>
#include <malloc.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

/* Or each thread would keep its own freed blocks. */
void footprint_tune_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
}

static void *at_address(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr): the loader gives only numbers
}

/* If the loader has written into an object's code, its file no longer has the same bytes. */
static bool has_patched_code(const struct dl_phdr_info *object)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = at_address(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_TEXTREL ||
                (entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_TEXTREL))
                return true;
        }
    }
    return false;
}

static int shed_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    if (has_patched_code(object))
        return 0;
    uintptr_t page = (uintptr_t)getpagesize();
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t first = (start + page - 1) / page, end = (start + segment->p_filesz) / page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
            madvise(at_address(first * page), (end - first) * page, MADV_DONTNEED);
    }
    return 0;
}

/* Read-only pages that are used again come back from the kernel's cache. */
void footprint_shed_code(void)
{
    dl_iterate_phdr(shed_object, NULL);
}
