#include "connectors/wire/braid.h"

#include "connectors/wire/packer.h"

enum {
    /* Windows bound the events in flight to far less; this is for a peer that ignores them. */
    HELD_MAX_SIZE = 64 * MIB,

    /* What is smaller keeps to the first connection, where a ping waits for no other. */
    STRIPED_FROM_SIZE = 4 * KIB,
};

struct held {
    struct message message;
    uint64_t number;
    size_t size;
    char head[];
};

struct braid {
    bool compresses;
    struct packer packer;

    uint64_t sent;
    unsigned turn;
    struct buffer head;
    struct batch *packed;

    uint64_t given;
    struct map held;
    size_t held_size;
};

uint64_t carriage_capabilities(struct carriage carriage)
{
    return (carriage.compresses ? CAPABILITY_COMPRESS : 0u) |
           (carriage.stripes > 1 ? CAPABILITY_STRIPE : 0u);
}

struct braid *braid_new(uint64_t capabilities)
{
    if (!(capabilities & (CAPABILITY_COMPRESS | CAPABILITY_STRIPE)))
        return NULL;
    struct braid *braid = memory_zeroed(sizeof *braid);
    braid->compresses = capabilities & CAPABILITY_COMPRESS;
    return braid;
}

void braid_free_message(struct message **message)
{
    batch_release(&(*message)->batch);
    free(*message);
    *message = NULL;
}

void braid_destroy(struct braid **braid)
{
    struct braid *destroyed = *braid;
    if (!destroyed)
        return;
    size_t position = 0;
    for (struct message *message; (message = map_next(&destroyed->held, &position));)
        braid_free_message(&message);
    map_release(&destroyed->held);
    batch_release(&destroyed->packed);
    buffer_release(&destroyed->head);
    packer_release(&destroyed->packer);
    free(destroyed);
    *braid = NULL;
}

static void compress(struct braid *braid, struct message *strand)
{
    struct buffer packed = {0};
    if (!packer_pack(&braid->packer, strand->batch->events, &packed)) {
        buffer_release(&packed);
        return;
    }
    strand->count = strand->batch->events.size;
    strand->batch = braid->packed = batch_wrap(buffer_bytes(&packed), packed.data, free);
}

unsigned braid_wrap(struct braid *braid, const struct message *message, unsigned stripes,
                    struct message *strand)
{
    batch_release(&braid->packed);
    braid->head.size = 0;
    message_encode_head(message, &braid->head);
    *strand = (struct message){.type = MESSAGE_STRAND,
                               .id = ++braid->sent,
                               .text = buffer_bytes(&braid->head),
                               .batch = message->batch};
    if (message->batch && braid->compresses)
        compress(braid, strand);
    bool is_striped = message->batch && message->batch->events.size >= STRIPED_FROM_SIZE;
    return is_striped ? ++braid->turn % stripes : 0;
}

static struct batch *body_of(struct braid *braid, const struct message *strand)
{
    if (!strand->count)
        return batch_share(strand->batch);
    char *plain = memory_resize(NULL, strand->count);
    struct batch *batch = batch_wrap((struct bytes){plain, strand->count}, plain, free);
    if (!packer_unpack(&braid->packer, strand->batch->events, plain, strand->count))
        batch_release(&batch);
    return batch;
}

static bool unwrap(struct braid *braid, const struct message *strand, struct held *held)
{
    struct message *message = &held->message;
    struct bytes rest;
    memcpy(held->head, strand->text.data, strand->text.size);
    if (!message_decode_head((struct bytes){held->head, strand->text.size}, message, &rest) ||
        message->type == MESSAGE_STRAND)
        return false;
    if (!message_has_body(message->type))
        return true;
    message->batch = body_of(braid, strand);
    if (message->batch && message->type == MESSAGE_DELIVER)
        buffer_append(&message->batch->positions, message->text);
    return message->batch != NULL;
}

bool braid_take(struct braid *braid, const struct message *strand)
{
    if (strand->type != MESSAGE_STRAND || !strand->text.size || strand->count > FRAME_MAX_SIZE ||
        strand->id <= braid->given || map_get(&braid->held, MAP_KEY(strand->id)) ||
        braid->held_size > HELD_MAX_SIZE)
        return false;
    struct held *held = memory_zeroed(sizeof *held + strand->text.size);
    if (!unwrap(braid, strand, held)) {
        free(held);
        return false;
    }
    held->number = strand->id;
    held->size = sizeof *held + strand->text.size + strand->count + strand->batch->events.size;
    braid->held_size += held->size;
    map_put(&braid->held, MAP_KEY(held->number), held);
    return true;
}

const char *braid_objection(const struct braid *braid, const struct message *strand)
{
    if (strand->type == MESSAGE_STRAND && strand->count > FRAME_MAX_SIZE)
        return "a strand's body has over 4.5 MiB unpacked";
    return braid->held_size > HELD_MAX_SIZE ? "over 64 MiB waits for a strand that is missing"
                                            : "a strand is malformed, or out of place";
}

struct message *braid_next(struct braid *braid)
{
    uint64_t next = braid->given + 1;
    struct held *held = map_remove(&braid->held, MAP_KEY(next));
    if (!held)
        return NULL;
    braid->given = next;
    braid->held_size -= held->size;
    return &held->message;
}
