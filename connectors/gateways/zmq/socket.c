#include "connectors/gateways/zmq/socket.h"

#include "base/clock.h"
#include "channels/part.h"
#include "connectors/gateways/zmq/prefixes.h"
#include "connectors/wire/zmtp.h"

#define TIME_FOR_MESSAGE (60 * SECOND)

enum {
    COMMAND_MAX_SIZE = 8 * KIB,
    PING_TTL_SIZE = 2,
    PING_CONTEXT_MAX_SIZE = 16,
};

/* NULL goes GREETING, NAMING, ADMITTING. PLAIN goes GREETING, PROVING, ADMITTING, NAMING. */
enum phase {
    GREETING,
    PROVING,   /* Its HELLO is due. */
    NAMING,    /* Its READY or INITIATE is due, with the type of socket. */
    ADMITTING, /* The broker's verdict is due. */
    SERVING,
    LEAVING,
};

struct socket {
    struct zmq_side *side;
    struct conduit *conduit;
    struct guest *guest;
    enum phase phase;
    bool is_plain, is_counted;
    bool is_skipping; /* The rest of a message that has too many frames. */
    bool is_midway;   /* Through a message, and so on a deadline. */
    struct prefixes prefixes;
};

static void leave(struct socket *socket)
{
    socket->side->clients -= socket->is_counted;
    socket->side->subscriptions -= socket->prefixes.all.count;
    prefixes_release(&socket->prefixes);
    conduit_close(&socket->conduit);
    guest_destroy(&socket->guest, true);
    free(socket);
}

/* The caller of its caller must leave(). */
static void dismiss(struct socket *socket, const char *reason)
{
    traffic_refuse(&socket->side->traffic, 1, reason);
    if (socket->phase != GREETING)
        zmtp_append_error(conduit_output(socket->conduit), reason);
    socket->phase = LEAVING;
}

static void start_serving(struct socket *socket)
{
    struct buffer *out = conduit_output(socket->conduit);
    zmtp_append_ready(out, socket->side->is_out ? "PUB" : "SUB", (struct bytes){0});
    if (!socket->side->is_out)
        zmtp_append_frame(out, 0, bytes_of("\1")); /* Everything, in the form that 3.0 knows too. */
    socket->phase = SERVING;
    socket->is_counted = true;
    socket->side->clients++;
    conduit_set_deadline(socket->conduit, NEVER);
}

/* From the broker */

static void on_opened(struct guest *guest)
{
    struct socket *socket = guest_owner(guest);
    conduit_pause(socket->conduit, false);
    if (socket->is_plain) {
        zmtp_append_command(conduit_output(socket->conduit), "WELCOME", (struct bytes){0});
        socket->phase = NAMING;
    } else {
        start_serving(socket);
    }
}

/* libzmq takes an ERROR in the handshake as final, and any reason but a ZAP status as a fault of
 * the protocol. Without one it dials again, which suits a refusal that may pass. */
static void on_ended(struct guest *guest, rn_status status, const char *reason)
{
    struct socket *socket = guest_owner(guest);
    if (status == RN_REFUSED || socket->phase == ADMITTING)
        traffic_refuse(&socket->side->traffic, 1, reason);
    if (status == RN_REFUSED && socket->phase == ADMITTING)
        zmtp_append_error(conduit_output(socket->conduit), "400");
    leave(socket);
}

static void on_settled(struct guest *guest, uint64_t ticket, uint64_t refused, const char *refusal)
{
    (void)ticket;
    struct socket *socket = guest_owner(guest);
    if (refused)
        traffic_refuse(&socket->side->traffic, refused, refusal);
    conduit_pause(socket->conduit, guest_is_backlogged(guest));
}

static void end_subscription(struct socket *socket, uint64_t id, const char *reason)
{
    traffic_refuse(&socket->side->traffic, 1, reason);
    socket->side->subscriptions--;
    prefixes_forget(&socket->prefixes, id);
}

static void on_subscribed(struct guest *guest, uint64_t id, rn_status status, const char *reason)
{
    if (status != RN_OK)
        end_subscription(guest_owner(guest), id, reason);
}

static void pass_news(void *owner)
{
    struct socket *socket = owner;
    for (struct guest_news news;
         !conduit_is_backlogged(socket->conduit) && guest_next(socket->guest, &news);) {
        if (news.status == RN_GAP) {
            traffic_note_gap(&socket->side->traffic, &news);
        } else if (news.status != RN_OK) {
            end_subscription(socket, news.subscription, news.reason);
        } else if (prefixes_admit(&socket->prefixes, news.subscription,
                                  part_bare(news.event->topic))) {
            struct buffer *out = conduit_output(socket->conduit);
            zmtp_append_frame(out, ZMTP_MORE, part_bare(news.event->topic));
            zmtp_append_frame(out, 0, news.event->payload);
            socket->side->traffic.sent++;
        }
    }
}

static void on_news(struct guest *guest)
{
    pass_news(guest_owner(guest));
}

/* The handshake */

static void ask_admission(struct socket *socket, struct bytes user, struct bytes password)
{
    static const struct guest_events events = {on_opened, on_ended, on_settled, on_subscribed,
                                               .news = on_news};
    struct buffer address = {0};
    conduit_append_address(socket->conduit, &address);
    struct caller caller = {buffer_bytes(&address), user, password,
                            user.size ? (struct bytes){0} : password,
                            .must_prove = socket->side->must_prove};
    socket->guest = guest_new(&socket->side->host->guests, &events, socket, &caller);
    buffer_release(&address);
    socket->phase = ADMITTING;
    conduit_pause(socket->conduit, true);
}

static enum zmtp_reading take_greeting(struct socket *socket, struct bytes *input)
{
    struct bytes mechanism;
    enum zmtp_reading reading = zmtp_read_greeting(input, &mechanism);
    if (reading != ZMTP_WHOLE)
        return reading;
    socket->is_plain = bytes_are(mechanism, "PLAIN");
    zmtp_append_rest_of_greeting(conduit_output(socket->conduit),
                                 socket->is_plain ? "PLAIN" : "NULL");
    socket->phase = socket->is_plain ? PROVING : NAMING;
    if (!socket->is_plain && !bytes_are(mechanism, "NULL"))
        dismiss(socket, "a client wants a mechanism other than NULL and PLAIN");
    return ZMTP_WHOLE;
}

static void take_hello(struct socket *socket, const struct zmtp_frame *frame)
{
    struct reader reader = reader_of(frame->body);
    struct bytes user = read_fixed(&reader, read_byte(&reader));
    struct bytes password = read_fixed(&reader, read_byte(&reader));
    if (bytes_are(frame->name, "HELLO") && !reader.failed)
        ask_admission(socket, user, password);
    else
        dismiss(socket, "a client's HELLO is malformed");
}

static void take_socket_type(struct socket *socket, const struct zmtp_frame *frame)
{
    struct bytes type = zmtp_property(frame->body, "Socket-Type");
    bool fits = socket->side->is_out ? bytes_are(type, "SUB") || bytes_are(type, "XSUB")
                                     : bytes_are(type, "PUB") || bytes_are(type, "XPUB");
    if (!bytes_are(frame->name, socket->is_plain ? "INITIATE" : "READY"))
        dismiss(socket, "a client has not finished its handshake");
    else if (!fits)
        dismiss(socket, "wrong type of socket; connect a PUB to `in`, and a SUB to `out`");
    else if (socket->is_plain)
        start_serving(socket);
    else
        ask_admission(socket, (struct bytes){0}, (struct bytes){0});
}

/* Traffic */

static void change_subscription(struct socket *socket, bool is_wanted, struct bytes prefix)
{
    struct error error;
    socket->side->subscriptions -= socket->prefixes.all.count;
    if (!is_wanted)
        prefixes_cancel(&socket->prefixes, socket->guest, prefix);
    else if (prefixes_add(&socket->prefixes, socket->guest, prefix, &error) != RN_OK)
        traffic_refuse(&socket->side->traffic, 1, error.message);
    socket->side->subscriptions += socket->prefixes.all.count;
}

static void take_command(struct socket *socket, const struct zmtp_frame *frame)
{
    struct reader ping = reader_of(frame->body);
    read_fixed(&ping, PING_TTL_SIZE);
    bool subscribes = bytes_are(frame->name, "SUBSCRIBE");
    if (socket->side->is_out && (subscribes || bytes_are(frame->name, "CANCEL")))
        change_subscription(socket, subscribes, frame->body);
    else if (bytes_are(frame->name, "PING") && ping.rest.size <= PING_CONTEXT_MAX_SIZE)
        zmtp_append_command(conduit_output(socket->conduit), "PONG", ping.rest);
}

/* ZMTP 3.0 subscribes and cancels by messages. */
static void take_request(struct socket *socket, struct bytes body)
{
    if (body.size && (uint8_t)body.data[0] <= 1)
        change_subscription(socket, body.data[0], (struct bytes){body.data + 1, body.size - 1});
}

/* A bad event leaves the connection open, since a PUB socket would lose the good ones behind it. */
static enum zmtp_reading take_event(struct socket *socket, const struct zmtp_frame *topic,
                                    struct bytes *input)
{
    struct traffic *traffic = &socket->side->traffic;
    struct zmtp_frame payload = {0};
    struct error error;
    if (topic->flags & ZMTP_MORE) {
        enum zmtp_reading reading = zmtp_read_frame(input, PAYLOAD_MAX_SIZE, &payload);
        if (reading != ZMTP_WHOLE || payload.flags & ZMTP_COMMAND)
            return reading == ZMTP_WHOLE ? ZMTP_MALFORMED : reading;
    }
    traffic->received++;
    socket->is_skipping = payload.flags & ZMTP_MORE;
    if (!(topic->flags & ZMTP_MORE) || socket->is_skipping)
        traffic_refuse(traffic, 1, "a message must have two frames: the topic and the payload");
    else if (topic_check(topic->body, &error) != RN_OK)
        traffic_refuse(traffic, 1, error.message);
    else
        guest_publish(socket->guest, &(struct event){.topic = topic->body, .payload = payload.body},
                      false);
    return ZMTP_WHOLE;
}

static enum zmtp_reading take_next(struct socket *socket, struct bytes *input)
{
    if (socket->phase == GREETING)
        return take_greeting(socket, input);
    bool takes_events = socket->phase == SERVING && !socket->side->is_out;
    struct zmtp_frame frame;
    enum zmtp_reading reading =
        zmtp_read_frame(input, takes_events ? PAYLOAD_MAX_SIZE : COMMAND_MAX_SIZE, &frame);
    if (reading != ZMTP_WHOLE)
        return reading;
    if (socket->phase == PROVING)
        take_hello(socket, &frame);
    else if (socket->phase == NAMING)
        take_socket_type(socket, &frame);
    else if (frame.flags & ZMTP_COMMAND)
        take_command(socket, &frame);
    else if (socket->side->is_out)
        take_request(socket, frame.body);
    else if (socket->is_skipping)
        socket->is_skipping = frame.flags & ZMTP_MORE;
    else
        return take_event(socket, &frame, input);
    return ZMTP_WHOLE;
}

/* The time that it is paused for is not the client's fault. */
static void set_pace(struct socket *socket, bool has_advanced, bool has_rest)
{
    bool is_paused = guest_is_backlogged(socket->guest);
    bool is_midway = has_rest && !is_paused;
    conduit_pause(socket->conduit, is_paused);
    if (has_advanced || is_midway != socket->is_midway)
        conduit_set_deadline(socket->conduit,
                             is_midway ? socket->side->host->steady + TIME_FOR_MESSAGE : NEVER);
    socket->is_midway = is_midway;
}

static size_t on_received(void *owner, struct bytes bytes)
{
    struct socket *socket = owner;
    size_t used = 0;
    enum zmtp_reading reading = ZMTP_WHOLE;
    for (struct bytes rest = bytes; rest.size && socket->phase != ADMITTING &&
                                    socket->phase != LEAVING &&
                                    (reading = take_next(socket, &rest)) == ZMTP_WHOLE;)
        used = bytes.size - rest.size;
    if (reading == ZMTP_MALFORMED)
        dismiss(socket, "a client has sent what is not ZMTP 3");
    else if (reading == ZMTP_TOO_LARGE)
        dismiss(socket, "a frame is too large; a payload may have 4 MiB, and a command 8 KiB");

    if (socket->phase == LEAVING)
        leave(socket);
    else if (socket->phase == SERVING)
        set_pace(socket, used > 0, used < bytes.size);
    return used;
}

static void *on_accepted(struct conduit *conduit, void *side)
{
    struct socket *socket = memory_resize(NULL, sizeof *socket);
    *socket = (struct socket){.side = side, .conduit = conduit};
    zmtp_append_opening(conduit_output(conduit));
    return socket;
}

static void on_closed(void *owner)
{
    struct socket *socket = owner;
    if (socket->is_midway)
        traffic_lose(
            &socket->side->traffic, 1,
            "a connection ended halfway through a message, or took over a minute to send one");
    socket->conduit = NULL;
    leave(socket);
}

static void on_drained(void *owner)
{
    if (((struct socket *)owner)->phase == SERVING)
        pass_news(owner);
}

const struct conduit_events zmq_socket_events = {on_accepted, on_received, on_drained, on_closed};
