#include "connectors/client/assembler.h"

#include "base/clock.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

/* A living publisher has sent another fragment by then. */
#define NEXT_IS_DUE (3 * SECOND)

struct assembly {
    struct list_node node;
    struct event *first; /* Without its payload. */
    int spool;
    uint64_t counter, size;
    int64_t published;
    unsigned silent_beats;
};

void whole_release(struct whole *whole)
{
    if (whole->event.payload.size)
        munmap((void *)whole->event.payload.data, whole->event.payload.size);
    buffer_release(&whole->attributes);
    whole->event = (struct event){0};
}

static struct assembly *begin(struct assembler *assembler, const struct event *event)
{
    struct event first = *event;
    first.payload = (struct bytes){0};
    struct assembly *assembly = memory_resize(NULL, sizeof *assembly);
    *assembly = (struct assembly){.first = event_copy(&first), .spool = -1};
    if (!assembler->since_seq)
        assembler->since_seq = event->seq;
    list_append(&assembler->open, &assembly->node);
    return assembly;
}

/* Whatever else comes from its origin is passed over. */
static void end(struct assembler *assembler, struct assembly *assembly)
{
    assembly->first->counter = UINT64_MAX;
    origins_accept(&assembler->closed, assembly->first);
    list_remove(&assembler->open, &assembly->node);
    assembler->spooled -= assembly->size;
    if (assembler->open.count == 0)
        assembler->since_seq = 0;
    if (assembly->spool >= 0)
        close(assembly->spool);
    free(assembly->first);
    free(assembly);
}

/* `error` has the cause. */
static void lose(struct assembler *assembler, struct assembly *assembly, struct error *error)
{
    error_prefix(error, LARGE_EVENT "on \"%.*s\" was dropped after %" PRIu64 " bytes: ",
                 BYTES_ARGS(assembly->first->topic), assembly->size);
    end(assembler, assembly);
}

void assembler_release(struct assembler *assembler)
{
    list_each (assembly, &assembler->open, struct assembly, node)
        end(assembler, assembly);
    origins_release(&assembler->closed);
    packer_release(&assembler->packer);
    buffer_release(&assembler->plain);
}

/* Not /tmp, which is often memory. */
static const char *spool_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static rn_status blame_spool(struct error *error)
{
    return FAIL(error, RN_GAP, "cannot keep it in %s: %s; set $TMPDIR to a folder with room",
                spool_folder(), strerror(errno));
}

static rn_status open_spool(struct assembly *assembly, struct error *error)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/runnel-XXXXXX", spool_folder());
    assembly->spool = mkostemp((char *)buffer_string(&path), O_CLOEXEC);
    rn_status status = assembly->spool < 0 || unlink(path.data) != 0 ? blame_spool(error) : RN_OK;
    buffer_release(&path);
    return status;
}

static rn_status spool(struct assembly *assembly, struct bytes bytes, struct error *error)
{
    if (assembly->spool < 0 && open_spool(assembly, error) != RN_OK)
        return RN_GAP;
    return file_write_all(assembly->spool, bytes) ? RN_OK : blame_spool(error);
}

static rn_status check(const struct assembler *assembler, const struct assembly *assembly,
                       const struct event *event, struct fragment *fragment, struct error *error)
{
    if (!fragment_read(event, fragment) || !bytes_equal(event->topic, assembly->first->topic))
        return FAIL(error, RN_GAP, "a fragment is malformed");
    if (fragment->kind == FRAGMENT_ABANDONS)
        return FAIL(error, RN_GAP, "its publisher gave it up");
    if (event->counter != assembly->counter + 1 || fragment->offset != assembly->size)
        return FAIL(error, RN_GAP, "%s",
                    assembly->counter ? "a fragment is missing"
                                      : "its start was lost, or came before the subscription");
    if (fragment_extent(*fragment) > assembler->limit)
        return FAIL(error, RN_GAP,
                    "it has at least %" PRIu64 " bytes, and the limit is %" PRIu64
                    "; raise max-size",
                    fragment_extent(*fragment), assembler->limit);
    if ((assembler->spooled + fragment->size + 3) / 4 > assembler->limit)
        return FAIL(error, RN_GAP, "those under way pass four times max-size; raise that");
    return RN_OK;
}

static rn_status extend(struct assembler *assembler, struct assembly *assembly,
                        const struct event *event, size_t size, struct error *error)
{
    struct bytes plain = event->payload;
    if (event->flags & EVENT_COMPRESSED) {
        char *room = buffer_reserve(&assembler->plain, FRAGMENT_MAX_SIZE);
        if (!packer_unpack(&assembler->packer, event->payload, room, size))
            return FAIL(error, RN_GAP, "a fragment does not unpack to the %zu bytes that it states",
                        size);
        plain = (struct bytes){room, size};
    }
    if (spool(assembly, plain, error) != RN_OK)
        return RN_GAP;
    assembly->size += size;
    assembler->spooled += size;
    assembly->counter = event->counter;
    assembly->published = event->published;
    assembly->silent_beats = 0;
    list_remove(&assembler->open, &assembly->node);
    list_append(&assembler->open, &assembly->node);
    return RN_OK;
}

static rn_status complete(const struct assembly *assembly, const struct event *last,
                          struct whole *whole, struct error *error)
{
    const char *payload =
        assembly->size ? mmap(NULL, assembly->size, PROT_READ, MAP_SHARED, assembly->spool, 0) : "";
    if (payload == MAP_FAILED)
        return FAIL(error, RN_GAP, "cannot map it: %s", strerror(errno));
    whole_release(whole);
    fragment_copy_envelope(assembly->first, &whole->attributes);
    whole->event = *last;
    whole->event.flags &= ~(uint32_t)(EVENT_FRAGMENT | EVENT_COMPRESSED);
    whole->event.time = assembly->first->time;
    whole->event.attributes = buffer_bytes(&whole->attributes);
    whole->event.payload = (struct bytes){payload, assembly->size};
    return RN_OK;
}

static struct assembly *find(const struct assembler *assembler, const char *origin)
{
    list_each (assembly, &assembler->open, struct assembly, node) {
        if (memcmp(assembly->first->origin, origin, ORIGIN_SIZE) == 0)
            return assembly;
    }
    return NULL;
}

static struct assembly *quietest(const struct assembler *assembler)
{
    return LIST_ITEM(assembler->open.first, struct assembly, node);
}

rn_status assembler_take(struct assembler *assembler, const struct event *event,
                         struct whole *whole, struct error *error)
{
    struct assembly *assembly = find(assembler, event->origin);
    if (assembly ? event->counter <= assembly->counter
                 : origins_have_passed(&assembler->closed, event))
        return RN_TIMEOUT;
    struct fragment fragment;
    if (!assembly && fragment_read(event, &fragment) && fragment.kind == FRAGMENT_ABANDONS)
        return RN_TIMEOUT; /* As when the broker refused all the rest. */
    if (!assembly)
        assembly = begin(assembler, event);

    if (check(assembler, assembly, event, &fragment, error) != RN_OK ||
        extend(assembler, assembly, event, fragment.size, error) != RN_OK ||
        (fragment.kind == FRAGMENT_ENDS && complete(assembly, event, whole, error) != RN_OK)) {
        lose(assembler, assembly, error);
        return RN_GAP;
    }
    if (fragment.kind == FRAGMENT_ENDS) {
        end(assembler, assembly);
        return RN_OK;
    }
    if (assembler->open.count <= ASSEMBLIES_MAX)
        return RN_TIMEOUT;
    error_set(error, "more than %d were under way at once", ASSEMBLIES_MAX);
    lose(assembler, quietest(assembler), error);
    return RN_GAP;
}

void assembler_beat(struct assembler *assembler, int64_t reached)
{
    list_each (assembly, &assembler->open, struct assembly, node)
        assembly->silent_beats += reached <= 0 || reached - NEXT_IS_DUE > assembly->published;
}

bool assembler_give_up(struct assembler *assembler, bool is_over, struct error *error)
{
    list_each (assembly, &assembler->open, struct assembly, node) {
        if (is_over)
            error_set(error, "the subscription or replay ended before it did");
        else if (assembly->silent_beats >= BEATS_TO_ABANDON)
            error_set(error, "no more of it came for %d seconds", BEATS_TO_ABANDON);
        else
            continue;
        lose(assembler, assembly, error);
        return true;
    }
    return false;
}
