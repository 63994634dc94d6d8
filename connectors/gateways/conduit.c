#include "connectors/gateways/conduit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "connectors/gateways/presence.h"
#include "connectors/gateways/tls.h"
#include "connectors/wire/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#define TIME_TO_GREET (10 * SECOND)
#define TIME_TO_CLOSE (3 * SECOND)

enum {
    READ_SIZE = 64 * KIB, /* For each conduit in a turn. */
    READY_PER_TURN = 64,
    ACCEPTS_PER_TURN = 64,
};

struct door {
    struct watch watch;
    struct list_node node;
    struct conduits *conduits;
    int descriptor;
    struct tls_identity *identity;
    const struct conduit_events *events;
    void *context;
};

struct conduit {
    struct watch watch;
    struct conduits *conduits;
    struct list_node in_all, with_output, resumed;
    int descriptor; /* -1 once it has ended. */
    unsigned awaited;
    struct tls *tls;
    const struct conduit_events *events;
    void *owner; /* NULL once that has closed it. */
    struct buffer input, output;
    size_t sent; /* Of the output. */
    int64_t deadline, next_look;
    bool is_paused, is_finishing, is_stuck, was_backlogged;
};

static bool control(struct conduits *conduits, int operation, int descriptor, struct watch *watch,
                    unsigned events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};
    return epoll_ctl(conduits->epoll, operation, descriptor, &event) == 0;
}

bool conduits_watch(struct conduits *conduits, int descriptor, struct watch *watch)
{
    return control(conduits, EPOLL_CTL_ADD, descriptor, watch, EPOLLIN);
}

/* One conduit */

static size_t unsent_size(const struct conduit *conduit)
{
    return conduit->output.size - conduit->sent;
}

static bool is_listening(const struct conduit *conduit)
{
    return !conduit->is_paused && unsent_size(conduit) < 8 * CONDUIT_BACKLOG_SIZE;
}

/* Its memory lasts the turn, as other events may be pending for it. */
static void end(struct conduit *conduit)
{
    struct conduits *conduits = conduit->conduits;
    void *owner = conduit->owner;
    if (conduit->descriptor < 0)
        return;
    tls_destroy(&conduit->tls);
    control(conduits, EPOLL_CTL_DEL, conduit->descriptor, NULL, 0);
    close(conduit->descriptor);
    conduit->descriptor = -1;
    conduit->owner = NULL;
    list_remove(&conduits->all, &conduit->in_all);
    list_append(&conduits->ended, &conduit->in_all);
    if (owner)
        conduit->events->closed(owner);
}

static void await(struct conduit *conduit)
{
    bool writes = conduit->is_stuck || (conduit->tls && tls_wants_to_write(conduit->tls));
    unsigned events = (is_listening(conduit) ? EPOLLIN : 0) | (writes ? EPOLLOUT : 0);
    if (conduit->descriptor >= 0 && events != conduit->awaited)
        control(conduit->conduits, EPOLL_CTL_MOD, conduit->descriptor, &conduit->watch, events);
    conduit->awaited = events;
}

/* Whole packets are used where they were read, and only a remainder is copied. */
static void offer(struct conduit *conduit, struct buffer *bytes)
{
    size_t used = !conduit->is_finishing && conduit->owner
                      ? conduit->events->received(conduit->owner, buffer_bytes(bytes))
                      : bytes->size;
    struct bytes rest = {bytes->data + used, bytes->size - used};
    if (bytes != &conduit->input)
        buffer_append(&conduit->input, rest);
    else if (rest.size == 0)
        buffer_release(bytes);
    else if (used)
        memmove(bytes->data, rest.data, bytes->size = rest.size);
}

static void receive(struct conduit *conduit)
{
    struct buffer *bytes = conduit->input.size ? &conduit->input : &conduit->conduits->scratch;
    conduit->conduits->scratch.size = 0;
    char *room = buffer_reserve(bytes, READ_SIZE);
    ssize_t size = conduit->tls ? tls_read(conduit->tls, room, READ_SIZE)
                                : recv(conduit->descriptor, room, READ_SIZE, 0);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
        end(conduit);
    } else if (size > 0) {
        bytes->size += (size_t)size;
        offer(conduit, bytes);
    }
    if (conduit->tls && tls_has_more(conduit->tls))
        list_include(&conduit->conduits->resumed, &conduit->resumed);
}

static void on_ready(struct watch *watch, unsigned events)
{
    struct conduit *conduit = (struct conduit *)watch;
    if (conduit->descriptor < 0)
        return;
    if (events & EPOLLOUT)
        list_include(&conduit->conduits->with_output, &conduit->with_output);
    if (is_listening(conduit))
        receive(conduit);
    else if (events & (EPOLLHUP | EPOLLERR))
        end(conduit);
    await(conduit);
}

static void transmit(struct conduit *conduit)
{
    conduit->was_backlogged |= conduit_is_backlogged(conduit);
    conduit->is_stuck = false;
    while (unsent_size(conduit) && !conduit->is_stuck && conduit->descriptor >= 0) {
        struct bytes rest = {conduit->output.data + conduit->sent, unsent_size(conduit)};
        ssize_t size = conduit->tls ? tls_write(conduit->tls, rest)
                                    : send(conduit->descriptor, rest.data, rest.size, MSG_NOSIGNAL);
        conduit->sent += size > 0 ? (size_t)size : 0;
        conduit->is_stuck = size < 0 && errno == EAGAIN;
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            end(conduit);
    }
    if (unsent_size(conduit) == 0) {
        buffer_release(&conduit->output);
        conduit->sent = 0;
    } else if (conduit->sent >= unsent_size(conduit)) {
        memcpy(conduit->output.data, conduit->output.data + conduit->sent, unsent_size(conduit));
        conduit->output.size -= conduit->sent;
        conduit->sent = 0;
    }

    /* Closing with input unread would reset the connection, and could destroy the last words. */
    if (conduit->is_finishing && !conduit->output.size && conduit->descriptor >= 0) {
        tls_destroy(&conduit->tls);
        shutdown(conduit->descriptor, SHUT_WR);
    }
    if (conduit->owner && !conduit->is_finishing && conduit->was_backlogged &&
        !conduit_is_backlogged(conduit)) {
        conduit->was_backlogged = false;
        conduit->events->drained(conduit->owner);
    }
    await(conduit);
}

struct buffer *conduit_output(struct conduit *conduit)
{
    if (!conduit->is_stuck)
        list_include(&conduit->conduits->with_output, &conduit->with_output);
    return &conduit->output;
}

bool conduit_is_backlogged(const struct conduit *conduit)
{
    return unsent_size(conduit) >= CONDUIT_BACKLOG_SIZE;
}

void conduit_pause(struct conduit *conduit, bool is_paused)
{
    if (conduit->is_paused && !is_paused)
        list_include(&conduit->conduits->resumed, &conduit->resumed);
    conduit->is_paused = is_paused;
    await(conduit);
}

void conduit_set_deadline(struct conduit *conduit, int64_t deadline)
{
    conduit->deadline = deadline;
}

void conduit_append_address(const struct conduit *conduit, struct buffer *out)
{
    peer_append_address(conduit->descriptor, out);
}

void conduit_finish(struct conduit *conduit)
{
    conduit->is_finishing = true;
    conduit->is_paused = false;
    conduit->deadline = conduit->conduits->now + TIME_TO_CLOSE;
    list_include(&conduit->conduits->with_output, &conduit->with_output);
}

void conduit_close(struct conduit **closed)
{
    struct conduit *conduit = *closed;
    if (!conduit)
        return;
    *closed = NULL;
    conduit->owner = NULL;
    conduit_finish(conduit);
}

void conduit_borrow_tls(struct conduit *conduit, void *session)
{
    conduit->tls = tls_borrow(session);
}

struct conduit *conduits_adopt(struct conduits *conduits, int descriptor,
                               const struct conduit_events *events, void *owner)
{
    struct conduit *conduit = memory_resize(NULL, sizeof *conduit);
    *conduit = (struct conduit){{on_ready},
                                conduits,
                                .descriptor = descriptor,
                                .awaited = EPOLLIN,
                                .events = events,
                                .owner = owner,
                                .deadline = conduits->now + TIME_TO_GREET};
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    presence_probe(descriptor);
    if (!conduits_watch(conduits, descriptor, &conduit->watch))
        conduit->deadline = 0;
    list_append(&conduits->all, &conduit->in_all);
    return conduit;
}

/* Doors */

static void accept_some(struct watch *watch, unsigned events)
{
    (void)events;
    struct door *door = (struct door *)watch;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int descriptor = accept4(door->descriptor, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (descriptor < 0)
            return;
        struct conduit *conduit = conduits_adopt(door->conduits, descriptor, door->events, NULL);
        if (door->identity && !(conduit->tls = tls_new(door->identity, descriptor)))
            end(conduit);
        else
            conduit->owner = door->events->accepted(conduit, door->context);
    }
}

rn_status conduits_listen(struct conduits *conduits, const struct setting *settings,
                          const struct conduit_events *events, void *context, struct error *error)
{
    struct door *door = memory_resize(NULL, sizeof *door);
    *door = (struct door){{accept_some},
                          .conduits = conduits,
                          .descriptor = -1,
                          .events = events,
                          .context = context};
    list_append(&conduits->doors, &door->node);
    const char *certificate = settings[ENTRANCE_CERTIFICATE].text;
    rn_status status = certificate ? tls_identity_load(certificate, settings[ENTRANCE_KEY].text,
                                                       &door->identity, error)
                                   : RN_OK;
    if (status == RN_OK)
        status = entrance_open(settings, &door->descriptor, error);
    if (status == RN_OK && !conduits_watch(conduits, door->descriptor, &door->watch))
        return FAIL(error, RN_FAILED, "cannot watch a socket: %s", strerror(errno));
    return status;
}

/* Turns */

rn_status conduits_open(struct conduits *conduits, struct error *error)
{
    *conduits = (struct conduits){.epoll = epoll_create1(EPOLL_CLOEXEC)};
    if (conduits->epoll < 0)
        return FAIL(error, RN_FAILED, "cannot start the gateways: %s", strerror(errno));
    return RN_OK;
}

/* An owner that hears of one conduit's end may close others, but that does not unlist them. */
static void sweep(struct conduits *conduits)
{
    conduits->next_sweep = conduits->now + SECOND;
    list_each (conduit, &conduits->all, struct conduit, in_all) {
        if (conduits->now >= conduit->deadline ||
            presence_has_lapsed(conduit->descriptor, conduits->now, &conduit->next_look))
            end(conduit);
    }
}

void conduits_receive(struct conduits *conduits, bool is_readable, int64_t now)
{
    conduits->now = now;
    for (size_t left = conduits->resumed.count; left; left--) {
        struct conduit *conduit = LIST_POP(&conduits->resumed, struct conduit, resumed);
        if (conduit->owner && !conduit->is_paused && conduit->input.size)
            offer(conduit, &conduit->input);
        if (conduit->tls && tls_has_more(conduit->tls))
            on_ready(&conduit->watch, EPOLLIN);
    }
    struct epoll_event ready[READY_PER_TURN];
    int count = is_readable ? epoll_wait(conduits->epoll, ready, READY_PER_TURN, 0) : 0;
    for (int i = 0; i < count; i++) {
        struct watch *watch = ready[i].data.ptr;
        watch->ready(watch, ready[i].events);
    }
    if (now >= conduits->next_sweep)
        sweep(conduits);
}

static void free_ended(struct conduits *conduits)
{
    while (conduits->ended.count) {
        struct conduit *conduit = LIST_POP(&conduits->ended, struct conduit, in_all);
        list_remove(&conduits->with_output, &conduit->with_output);
        list_remove(&conduits->resumed, &conduit->resumed);
        buffer_release(&conduit->input);
        buffer_release(&conduit->output);
        free(conduit);
    }
}

int64_t conduits_send(struct conduits *conduits)
{
    for (size_t left = conduits->with_output.count; left; left--)
        transmit(LIST_POP(&conduits->with_output, struct conduit, with_output));
    free_ended(conduits);
    if (conduits->with_output.count || conduits->resumed.count)
        return 0;
    return conduits->doors.count || conduits->all.count ? conduits->next_sweep : NEVER;
}

void conduits_end_all(struct conduits *conduits)
{
    while (conduits->all.count)
        end(LIST_ITEM(conduits->all.first, struct conduit, in_all));
    free_ended(conduits);
}

void conduits_release(struct conduits *conduits)
{
    conduits_end_all(conduits);
    while (conduits->doors.count) {
        struct door *door = LIST_POP(&conduits->doors, struct door, node);
        if (door->descriptor >= 0)
            close(door->descriptor);
        tls_identity_destroy(&door->identity);
        free(door);
    }
    if (conduits->epoll >= 0)
        close(conduits->epoll);
    buffer_release(&conduits->scratch);
}
