#include "connectors/listener/switchboard.h"

#include "base/memory.h"
#include "connectors/listener/callers.h"
#include "connectors/wire/direct.h"
#include "connectors/wire/endpoint.h"

#include <errno.h>
#include <sys/un.h>
#include <unistd.h>

#define TIME_TO_CLOSE (1 * SECOND)

enum {
    ACCEPTS_PER_TURN = 64,
    READS_PER_TURN = 256,

    /* Counted, not timed, so that a broker that was itself suspended blames nobody. */
    SWEEP_SPACING_MS = 10000,
    SWEEPS_WITHOUT_SESSION_MAX = 3,
};

struct switchboard {
    struct callers callers;
    uv_loop_t *loop;
    uv_timer_t sweep_timer;
    struct list doors, jacks, readable, with_output;
    struct map by_route;
    uint64_t routes_given;
};

struct door {
    uv_poll_t poll;
    struct list_node node;
    int descriptor;
};

/* Where one peer is plugged in. */
struct jack {
    uv_poll_t poll;
    struct switchboard *switchboard;
    struct direct direct;
    struct list_node in_all, readable, with_output;
    int awaited;
    unsigned sweeps_without_session;
    bool is_routed;
};

static struct bytes route_of(const struct jack *jack)
{
    return buffer_bytes(&jack->direct.route);
}

static void free_jack(uv_handle_t *poll)
{
    free(poll->data);
}

static void unplug(struct jack *jack)
{
    struct switchboard *board = jack->switchboard;
    if (jack->is_routed) {
        map_remove(&board->by_route, route_of(jack));
        callers_lose(&board->callers, route_of(jack));
    }
    list_remove(&board->jacks, &jack->in_all);
    list_remove(&board->readable, &jack->readable);
    list_remove(&board->with_output, &jack->with_output);
    uv_close((uv_handle_t *)&jack->poll, free_jack);
    direct_flush(&jack->direct);
    direct_close(&jack->direct);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct jack *jack = poll->data;
    if (status < 0)
        jack->awaited = 0; /* libuv stops watching, though there may be more to read. */
    if (status < 0 || events & UV_READABLE)
        list_include(&jack->switchboard->readable, &jack->readable);
    if (status < 0 || events & UV_WRITABLE)
        list_include(&jack->switchboard->with_output, &jack->with_output);
}

/* Sending */

static void note_output(struct jack *jack)
{
    if (!(jack->awaited & UV_WRITABLE))
        list_include(&jack->switchboard->with_output, &jack->with_output);
}

static int send_to(struct callers *callers, struct bytes route, const struct message *message)
{
    struct jack *jack = map_get(&((struct switchboard *)callers)->by_route, route);
    if (!jack)
        return EHOSTUNREACH;
    if (jack->direct.backlog.messages >= UNREAD_MESSAGES_MAX)
        return EAGAIN;
    direct_queue(&jack->direct, message);
    note_output(jack);
    return 0;
}

bool switchboard_send(struct switchboard *switchboard)
{
    while (switchboard->with_output.count) {
        struct jack *jack = LIST_POP(&switchboard->with_output, struct jack, with_output);
        direct_flush(&jack->direct);
        int wanted = UV_READABLE | (direct_has_unsent(&jack->direct) ? UV_WRITABLE : 0);
        if (wanted != jack->awaited)
            uv_poll_start(&jack->poll, wanted, on_ready);
        jack->awaited = wanted;
    }
    return switchboard->readable.count > 0;
}

/* Receiving */

/* As with libzmq, the first to name a routing id keeps it, and those that the ROUTER gives to the
 * nameless start with a zero. */
static bool find_route(struct jack *jack)
{
    struct switchboard *board = jack->switchboard;
    if (route_of(jack).size == 0) {
        buffer_append_byte(&jack->direct.route, 0);
        buffer_append_varint(&jack->direct.route, board->routes_given++);
    } else if (route_of(jack).data[0] == 0 || map_get(&board->by_route, route_of(jack))) {
        return false;
    }
    map_put(&board->by_route, route_of(jack), jack);
    return true;
}

static void take_parcel(void *context, const struct parcel *received)
{
    struct jack *jack = context;
    if (!jack->is_routed && (jack->direct.has_ended || !find_route(jack))) {
        jack->direct.has_ended = true;
        return;
    }
    jack->is_routed = true;
    struct parcel parcel = *received;
    struct buffer address = {0};
    parcel.route = route_of(jack);
    if (parcel.message.type == MESSAGE_HELLO) {
        peer_append_address(jack->direct.descriptor, &address);
        parcel.address = buffer_string(&address);
    }
    callers_take(&jack->switchboard->callers, &parcel);
    if (parcel.address && callers_have(&jack->switchboard->callers, parcel.route))
        jack->sweeps_without_session = 0;
    buffer_release(&address);
}

void switchboard_receive(struct switchboard *switchboard)
{
    struct callers *callers = &switchboard->callers;
    callers->bytes_this_turn = 0;
    for (int i = 0; switchboard->readable.count && i < READS_PER_TURN &&
                    callers->bytes_this_turn < BYTES_PER_TURN;
         i++) {
        struct jack *jack = LIST_POP(&switchboard->readable, struct jack, readable);
        if (direct_receive(&jack->direct, take_parcel, jack))
            list_append(&switchboard->readable, &jack->readable);
        if (jack->direct.has_ended)
            unplug(jack);
        else if (direct_has_unsent(&jack->direct))
            note_output(jack);
    }
}

/* A peer that has vanished never closes its connection, and nor may one that has never greeted. */
static void sweep(uv_timer_t *timer)
{
    struct switchboard *board = timer->data;
    list_each (jack, &board->jacks, struct jack, in_all) {
        if (jack->is_routed && callers_have(&board->callers, route_of(jack)))
            jack->sweeps_without_session = 0;
        else if (++jack->sweeps_without_session > SWEEPS_WITHOUT_SESSION_MAX)
            unplug(jack);
    }
}

/* Doors */

static void plug_in(struct switchboard *board, int descriptor)
{
    struct jack *jack = memory_zeroed(sizeof *jack);
    if (uv_poll_init(board->loop, &jack->poll, descriptor) != 0) {
        close(descriptor);
        free(jack);
        return;
    }
    jack->poll.data = jack;
    jack->switchboard = board;
    jack->direct = direct_accepted(descriptor);
    list_append(&board->jacks, &jack->in_all);
    note_output(jack);
}

static void accept_some(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    const struct door *door = (struct door *)poll;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int descriptor = accept4(door->descriptor, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (descriptor < 0)
            return;
        plug_in(poll->data, descriptor);
    }
}

int switchboard_bind(struct switchboard *switchboard, const struct sockaddr *address,
                     socklen_t size)
{
    if (address->sa_family == AF_UNIX)
        unlink(((const struct sockaddr_un *)address)->sun_path);
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return errno;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->sa_family == AF_INET6)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    struct door *door = memory_zeroed(sizeof *door);
    int failure = bind(descriptor, address, size) == 0 && listen(descriptor, SOMAXCONN) == 0
                      ? -uv_poll_init(switchboard->loop, &door->poll, descriptor)
                      : errno;
    if (failure) {
        close(descriptor);
        free(door);
        return failure;
    }
    door->poll.data = switchboard;
    door->descriptor = descriptor;
    list_append(&switchboard->doors, &door->node);
    uv_poll_start(&door->poll, UV_READABLE, accept_some);
    return 0;
}

struct switchboard *switchboard_new(struct broker *broker, uv_loop_t *loop)
{
    struct switchboard *board = memory_zeroed(sizeof *board);
    board->callers = (struct callers){.broker = broker, .send = send_to};
    board->loop = loop;
    uv_timer_init(loop, &board->sweep_timer);
    board->sweep_timer.data = board;
    uv_timer_start(&board->sweep_timer, sweep, SWEEP_SPACING_MS, SWEEP_SPACING_MS);
    return board;
}

static void close_flushed_jacks(struct switchboard *board, bool is_last_chance)
{
    list_each (jack, &board->jacks, struct jack, in_all) {
        direct_flush(&jack->direct);
        if (direct_has_unsent(&jack->direct) && !is_last_chance)
            continue;
        list_remove(&board->jacks, &jack->in_all);
        direct_close(&jack->direct);
        free(jack);
    }
}

void switchboard_destroy(struct switchboard **switchboard)
{
    struct switchboard *board = *switchboard;
    list_each (door, &board->doors, struct door, node) {
        close(door->descriptor);
        free(door);
    }
    for (int64_t deadline = clock_steady() + TIME_TO_CLOSE; board->jacks.count;) {
        close_flushed_jacks(board, clock_steady() >= deadline);
        if (board->jacks.count)
            clock_sleep_until(clock_steady() + MILLISECOND);
    }
    map_release(&board->by_route);
    map_release(&board->callers.by_route);
    free(board);
    *switchboard = NULL;
}
