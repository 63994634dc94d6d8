#include "connectors/wire/dialer.h"

#include "connectors/wire/endpoint.h"
#include "connectors/wire/frames.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <zmq.h>

/* Silence is counted in beats, not by the clock, so that a process that was itself suspended does
 * not blame the broker. */
#define BEAT (500 * MILLISECOND)

enum {
    BEATS_TO_PING = 4,
    BEATS_TO_GIVE_UP = 10,
    BEATS_TO_GIVE_UP_AT_MOST = 120,
    BEATS_TO_TRY_ANOTHER = 2,
    RECEIVES_PER_POLL = 1024,
};

struct dialer {
    void *zeromq;
    void *socket; /* A new one for each attempt, so that nothing stale reaches another broker. */
    int epoll;
    struct buffer endpoints; /* Each ends in a NUL. */
    size_t endpoint;         /* The offset of the one in use. */
    const struct dialer_events *events;
    void *context;

    enum {
        CONNECTING,
        GREETING,
        OPEN,
        RESTING, /* Until the next beat, after a failure. */
    } state;
    uint64_t epoch;
    bool has_sent;
    int64_t next_beat;
    unsigned beats_in_state, beats_unheard, beats_unspoken, beats_to_give_up;

    rn_status trouble_status;
    struct error trouble;
};

static const char *endpoint_of(const struct dialer *dialer)
{
    return dialer->endpoints.data + dialer->endpoint;
}

static bool has_others(const struct dialer *dialer)
{
    return strlen(endpoint_of(dialer)) + 1 < dialer->endpoints.size;
}

static void enter(struct dialer *dialer, int state)
{
    dialer->state = state;
    dialer->beats_in_state = dialer->beats_unheard = 0;
}

static void set_option(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static void close_socket(struct dialer *dialer)
{
    if (!dialer->socket)
        return;
    epoll_ctl(dialer->epoll, EPOLL_CTL_DEL, frames_descriptor(dialer->socket), NULL);
    zmq_close(dialer->socket);
    dialer->socket = NULL;
}

static bool open_socket(struct dialer *dialer)
{
    void *socket = dialer->socket = zmq_socket(dialer->zeromq, ZMQ_DEALER);
    if (!socket)
        return false;
    set_option(socket, ZMQ_IMMEDIATE, 1); /* Makes it writable only while it is connected. */
    set_option(socket, ZMQ_LINGER, 0);
    set_option(socket, ZMQ_SNDHWM, 0); /* The windows bound both directions. */
    set_option(socket, ZMQ_RCVHWM, 0);
    set_option(socket, ZMQ_RECONNECT_IVL, 50);
    set_option(socket, ZMQ_RECONNECT_IVL_MAX, 200);
    set_option(socket, ZMQ_IPV6, strchr(endpoint_of(dialer), '[') != NULL);
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){FRAME_MAX_SIZE}, sizeof(int64_t));

    struct epoll_event readable = {.events = EPOLLIN};
    return zmq_connect(socket, endpoint_of(dialer)) == 0 &&
           epoll_ctl(dialer->epoll, EPOLL_CTL_ADD, frames_descriptor(socket), &readable) == 0;
}

static void dial(struct dialer *dialer)
{
    close_socket(dialer);
    enter(dialer, CONNECTING);
    if (!open_socket(dialer)) {
        dialer->trouble_status = FAIL(&dialer->trouble, RN_UNREACHABLE, "cannot dial %s: %s",
                                      endpoint_of(dialer), zmq_strerror(errno));
        close_socket(dialer);
        enter(dialer, RESTING);
    }
}

static void dial_next(struct dialer *dialer)
{
    dialer->endpoint += strlen(endpoint_of(dialer)) + 1;
    dialer->endpoint %= dialer->endpoints.size;
    dial(dialer);
}

static void transmit(struct dialer *dialer, const struct message *message)
{
    dialer->has_sent = true;
    dialer->beats_unspoken = 0;
    frames_send(dialer->socket, (struct bytes){0}, message);
}

static void greet(struct dialer *dialer)
{
    struct buffer options = {0};
    if (dialer->events->greet)
        dialer->events->greet(dialer->context, &options);
    enter(dialer, GREETING);
    transmit(dialer, &(struct message){.type = MESSAGE_HELLO,
                                       .id = ++dialer->epoch,
                                       .code = PROTOCOL_VERSION,
                                       .count = DEFAULT_WINDOW,
                                       .text = bytes_of(PROTOCOL_NAME),
                                       .options = buffer_bytes(&options)});
    buffer_release(&options);
}

/* The socket is replaced later, as this may be called while it is being read. */
static void give_up(struct dialer *dialer, rn_status status, struct bytes reason)
{
    bool was_open = dialer->state == OPEN;
    bool refused = !was_open && status != RN_UNREACHABLE;
    dialer->trouble_status = refused ? RN_REFUSED : RN_UNREACHABLE;
    error_set(&dialer->trouble, "%s the broker at %s: %.*s",
              was_open  ? "lost"
              : refused ? "refused by"
                        : "cannot reach",
              endpoint_of(dialer), BYTES_ARGS(reason));
    enter(dialer, RESTING);
    if (was_open) {
        dialer->next_beat = 0;
        dialer->events->lost(dialer->context, status);
    }
}

static void take_parcel(void *context, const struct parcel *parcel)
{
    struct dialer *dialer = context;
    const struct message *message = &parcel->message;
    dialer->beats_unheard = 0;

    if (dialer->state != GREETING && dialer->state != OPEN)
        return;
    if (parcel->malformed) {
        give_up(dialer, RN_UNREACHABLE, bytes_of("it does not speak Runnel's protocol"));
    } else if (message->type == MESSAGE_BYE) {
        give_up(dialer, (rn_status)message->code, message->text);
    } else if (dialer->state == GREETING) {
        if (message->type == MESSAGE_WELCOME && message->id == dialer->epoch) {
            enter(dialer, OPEN);
            dialer->events->opened(dialer->context, message);
        }
    } else if (message->type == MESSAGE_PING) {
        transmit(dialer, &(struct message){.type = MESSAGE_PONG,
                                           .id = message->id,
                                           .count = (uint64_t)clock_wall()});
    } else {
        dialer->events->received(dialer->context, message);
    }
}

/* Notices a connection made or lost. Returns whether there is more to receive. */
static bool check_connection(struct dialer *dialer)
{
    int events = 0;
    size_t size = sizeof events;
    if (zmq_getsockopt(dialer->socket, ZMQ_EVENTS, &events, &size) != 0)
        return errno == EINTR;
    if (events & ZMQ_POLLIN)
        return true;

    bool connected = events & ZMQ_POLLOUT;
    if (connected && dialer->state == CONNECTING) {
        greet(dialer);
        return true;
    }
    if (!connected && dialer->state == OPEN)
        give_up(dialer, RN_UNREACHABLE, bytes_of("the connection closed"));
    else if (!connected && dialer->state == GREETING)
        give_up(dialer, RN_UNREACHABLE, bytes_of("it closed the connection without answering"));
    return false;
}

static void beat_while_open(struct dialer *dialer)
{
    if (dialer->beats_unheard >= dialer->beats_to_give_up) {
        /* A young session that falls silent may be one large event on a slow line. */
        bool young = dialer->beats_in_state < BEATS_TO_GIVE_UP_AT_MOST;
        if (!young)
            dialer->beats_to_give_up = BEATS_TO_GIVE_UP;
        else if (dialer->beats_to_give_up < BEATS_TO_GIVE_UP_AT_MOST)
            dialer->beats_to_give_up += BEATS_TO_GIVE_UP;
        give_up(dialer, RN_UNREACHABLE, bytes_of("it stopped answering"));
    } else if (dialer->beats_unheard == BEATS_TO_PING || dialer->beats_unspoken >= BEATS_TO_PING) {
        transmit(dialer, &(struct message){.type = MESSAGE_PING});
    }
}

static void beat(struct dialer *dialer)
{
    dialer->beats_in_state++;
    dialer->beats_unheard++;
    dialer->beats_unspoken++;
    if (dialer->state == OPEN)
        beat_while_open(dialer);
    else if (dialer->state == RESTING ||
             dialer->beats_in_state >=
                 (has_others(dialer) ? BEATS_TO_TRY_ANOTHER : BEATS_TO_GIVE_UP))
        dial_next(dialer);
}

int64_t dialer_poll(struct dialer *dialer, int64_t now)
{
    if (now >= dialer->next_beat) {
        bool first = dialer->next_beat < 0;
        dialer->next_beat = now + BEAT;
        first ? dial(dialer) : beat(dialer);
    }

    unsigned received = 0;
    while (dialer->socket && dialer->state != RESTING) {
        if (frames_receive(dialer->socket, false, take_parcel, dialer)) {
            if (++received == RECEIVES_PER_POLL)
                return now;
        } else if (!check_connection(dialer)) {
            break;
        }
    }
    if (dialer->state == RESTING)
        close_socket(dialer);
    dialer->has_sent = false;
    return dialer->next_beat;
}

static rn_status parse_endpoints(const char *list, struct buffer *endpoints, struct error *error)
{
    /* A node's own clients are given its inproc endpoint, which users cannot name. */
    if (bytes_start_with(bytes_of(list), "inproc://")) {
        buffer_append(endpoints, (struct bytes){list, strlen(list) + 1});
        return RN_OK;
    }
    for (const char *next = list; next;) {
        next += strspn(next, " ");
        const char *comma = strchr(next, ',');
        struct bytes text = {next, comma ? (size_t)(comma - next) : strlen(next)};
        rn_status status = endpoint_parse(text, endpoints, error);
        if (status != RN_OK)
            return status;
        buffer_append_byte(endpoints, '\0');
        next = comma ? comma + 1 : NULL;
    }
    return RN_OK;
}

rn_status dialer_new(void *zeromq, const char *endpoints, const struct dialer_events *events,
                     void *context, struct dialer **dialer, struct error *error)
{
    struct dialer *made = *dialer = memory_zeroed(sizeof *made);
    *made = (struct dialer){.zeromq = zeromq,
                            .epoll = epoll_create1(EPOLL_CLOEXEC),
                            .events = events,
                            .context = context,
                            .next_beat = -1,
                            .beats_to_give_up = BEATS_TO_GIVE_UP};
    rn_status status = parse_endpoints(endpoints, &made->endpoints, error);
    if (made->epoll < 0)
        status = FAIL(error, RN_FAILED, "cannot dial: out of descriptors");
    if (status != RN_OK)
        dialer_destroy(dialer);
    else
        made->trouble_status = FAIL(
            &made->trouble, RN_UNREACHABLE,
            "no broker answers at %s; start one with \"runnel run\", or name another", endpoints);
    return status;
}

void dialer_destroy(struct dialer **dialer)
{
    struct dialer *destroyed = *dialer;
    if (!destroyed)
        return;
    if (destroyed->state == OPEN)
        set_option(destroyed->socket, ZMQ_LINGER, 500);
    close_socket(destroyed);
    if (destroyed->epoll >= 0)
        close(destroyed->epoll);
    buffer_release(&destroyed->endpoints);
    free(destroyed);
    *dialer = NULL;
}

int dialer_descriptor(const struct dialer *dialer)
{
    return dialer->epoll;
}

int dialer_socket_descriptor(const struct dialer *dialer)
{
    return dialer->socket ? frames_descriptor(dialer->socket) : -1;
}

bool dialer_has_sent(const struct dialer *dialer)
{
    return dialer->has_sent;
}

void dialer_send(struct dialer *dialer, const struct message *message)
{
    if (dialer->state == OPEN)
        transmit(dialer, message);
}

void dialer_restart(struct dialer *dialer)
{
    if (dialer->state == OPEN) {
        set_option(dialer->socket, ZMQ_LINGER, 500);
        enter(dialer, RESTING);
    }
}

bool dialer_is_open(const struct dialer *dialer)
{
    return dialer->state == OPEN;
}

rn_status dialer_explain(const struct dialer *dialer, struct error *error)
{
    return FAIL(error, dialer->trouble_status, "%s", dialer->trouble.message);
}
