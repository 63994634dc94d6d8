#include "connectors/listener/router.h"

#include "base/list.h"
#include "base/memory.h"
#include "connectors/listener.h"
#include "connectors/listener/callers.h"

#include <czmq.h>

enum {
    MESSAGES_PER_TURN = 256,
    PROBE_SPACING_MS = 50,
    PROBES = 3,
};

#define MONITOR_ENDPOINT "inproc://broker-monitor"

struct router {
    struct callers callers;
    zsock_t *zsock, *monitor;
    void *socket; /* The same as `zsock`, for the data path. */
    uv_poll_t poll, monitor_poll;
    uv_timer_t probe_timer;

    struct map by_descriptor; /* Hints. */
    struct list suspects;
    bool drained; /* Nothing has used the socket since it last had nothing to give. */
};

/* Who last greeted by a descriptor. */
struct hint {
    int descriptor;
    struct list_node node;
    unsigned probes_left;
    size_t route_size;
    char route[];
};

static struct bytes route_of(const struct hint *hint)
{
    return (struct bytes){hint->route, hint->route_size};
}

static int send_to(struct callers *callers, struct bytes route, const struct message *message)
{
    struct router *router = (struct router *)callers;
    router->drained = false;
    return frames_send(router->socket, route, message);
}

/* libzmq says that a peer has gone only by failing to send to it. The monitor tells which to try,
 * but may speak before the socket knows, so a suspect is tried a few times. */
static void probe_suspects(uv_timer_t *timer)
{
    struct router *router = timer->data;
    list_each (hint, &router->suspects, struct hint, node) {
        callers_probe(&router->callers, route_of(hint));
        if (--hint->probes_left == 0) {
            list_remove(&router->suspects, &hint->node);
            free(hint);
        }
    }
    if (router->suspects.count)
        uv_timer_start(timer, probe_suspects, PROBE_SPACING_MS, 0);
}

static void suspect(struct router *router, int descriptor)
{
    struct hint *hint = map_remove(&router->by_descriptor, MAP_KEY(descriptor));
    if (!hint)
        return;
    list_append(&router->suspects, &hint->node);
    if (!uv_is_active((uv_handle_t *)&router->probe_timer))
        uv_timer_start(&router->probe_timer, probe_suspects, 5, 0);
}

static void read_monitor(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct router *router = poll->data;
    while (zsock_events(router->monitor) & ZMQ_POLLIN) {
        zmsg_t *report = zmsg_recv(router->monitor); /* An event and a descriptor; an address. */
        zframe_t *first = report ? zmsg_first(report) : NULL;
        int descriptor;
        if (first && zframe_size(first) == sizeof(uint16_t) + sizeof descriptor) {
            memcpy(&descriptor, zframe_data(first) + sizeof(uint16_t), sizeof descriptor);
            suspect(router, descriptor);
        }
        zmsg_destroy(&report);
    }
}

static void note_greeting(struct router *router, const struct parcel *hello)
{
    struct hint *hint = map_get(&router->by_descriptor, MAP_KEY(hello->descriptor));
    if (hint && bytes_equal(route_of(hint), hello->route))
        return;
    suspect(router, hello->descriptor); /* Whoever had it before. */
    hint = memory_resize(NULL, sizeof *hint + hello->route.size);
    *hint =
        (struct hint){hello->descriptor, .probes_left = PROBES, .route_size = hello->route.size};
    memcpy(hint->route, hello->route.data, hello->route.size);
    map_put(&router->by_descriptor, MAP_KEY(hint->descriptor), hint);
}

static void take_parcel(void *context, const struct parcel *parcel)
{
    struct router *router = context;
    if (parcel->descriptor >= 0)
        note_greeting(router, parcel);
    callers_take(&router->callers, parcel);
}

static void note_signal(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    ((struct router *)poll->data)->drained = false;
}

void router_receive(struct router *router)
{
    struct callers *callers = &router->callers;
    callers->bytes_this_turn = 0;
    for (int i = 0;
         !router->drained && i < MESSAGES_PER_TURN && callers->bytes_this_turn < BYTES_PER_TURN;
         i++)
        router->drained = !frames_receive(router->socket, true, take_parcel, router);
}

bool router_has_more(struct router *router)
{
    router->drained = router->drained || !(zsock_events(router->zsock) & ZMQ_POLLIN);
    return !router->drained;
}

/* An endpoint keeps the options that the socket had when it was bound. Without a doorman libzmq
 * would admit any key, unless it is told to enforce the domain. */
rn_status router_encrypt(struct router *router, const struct curve_key *secret, struct error *error)
{
    enum {
        ENFORCE_DOMAIN = 93 /* Only the draft API names it. */
    };
    void *socket = router->socket;
    const int yes = 1;
    if (!router->callers.doorman)
        router->callers.doorman = doorman_new(router->callers.broker, router->probe_timer.loop);
    if (!router->callers.doorman ||
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret, sizeof *secret) != 0 ||
        zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &yes, sizeof yes) != 0 ||
        zmq_setsockopt(socket, ENFORCE_DOMAIN, &yes, sizeof yes) != 0 ||
        zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, DOORMAN_DOMAIN, strlen(DOORMAN_DOMAIN)) != 0)
        return FAIL(error, RN_FAILED, "cannot encrypt: %s", zmq_strerror(errno));
    return RN_OK;
}

bool router_encrypts(const struct router *router)
{
    return router->callers.doorman != NULL;
}

int router_bind(struct router *router, const char *endpoint)
{
    zsock_set_ipv6(router->zsock, strchr(endpoint, '[') != NULL);
    router->drained = false;
    return zmq_bind(router->socket, endpoint) == 0 ? 0 : errno;
}

int router_unbind(struct router *router, const char *endpoint)
{
    zsock_set_ipv6(router->zsock, strchr(endpoint, '[') != NULL);
    router->drained = false;
    return zmq_unbind(router->socket, endpoint) == 0 ? 0 : errno;
}

static bool open_sockets(struct router *router)
{
    router->zsock = zsock_new(ZMQ_ROUTER);
    router->monitor = zsock_new(ZMQ_PAIR);
    if (!router->zsock || !router->monitor)
        return false;
    router->socket = zsock_resolve(router->zsock);
    zsock_set_router_mandatory(router->zsock, 1); /* Or it would drop silently. */
    zsock_set_sndhwm(router->zsock, UNREAD_MESSAGES_MAX);
    zsock_set_maxmsgsize(router->zsock, FRAME_MAX_SIZE);
    zsock_set_backlog(router->zsock, SOMAXCONN);
    zsock_set_linger(router->zsock, 1000);
    zsock_set_rcvhwm(router->monitor, 0); /* A full monitor would block libzmq's own thread. */
    return zmq_socket_monitor(router->socket, MONITOR_ENDPOINT, ZMQ_EVENT_DISCONNECTED) == 0 &&
           zsock_connect(router->monitor, MONITOR_ENDPOINT) == 0 &&
           zmq_bind(router->socket, INSIDE_ENDPOINT) == 0;
}

rn_status router_new(struct broker *broker, uv_loop_t *loop, struct router **router,
                     struct error *error)
{
    struct router *made = *router = memory_zeroed(sizeof *made);
    made->callers = (struct callers){.broker = broker, .send = send_to};
    if (!open_sockets(made)) {
        error_set(error, "cannot open a socket: %s", zmq_strerror(errno));
        router_destroy(router);
        return RN_FAILED;
    }
    uv_timer_init(loop, &made->probe_timer);
    uv_poll_init(loop, &made->poll, zsock_fd(made->zsock));
    uv_poll_init(loop, &made->monitor_poll, zsock_fd(made->monitor));
    made->probe_timer.data = made->poll.data = made->monitor_poll.data = made;
    uv_poll_start(&made->poll, UV_READABLE, note_signal);
    uv_poll_start(&made->monitor_poll, UV_READABLE, read_monitor);
    read_monitor(&made->monitor_poll, 0, 0); /* Arms the edge-triggered descriptor. */
    return RN_OK;
}

void router_destroy(struct router **router)
{
    struct router *destroyed = *router;
    if (!destroyed)
        return;
    if (destroyed->socket)
        zmq_socket_monitor(destroyed->socket, NULL, 0);
    zsock_destroy(&destroyed->monitor);
    zsock_destroy(&destroyed->zsock);
    doorman_destroy(&destroyed->callers.doorman);
    map_release(&destroyed->callers.by_route);
    struct hint *hint;
    for (size_t position = 0; (hint = map_next(&destroyed->by_descriptor, &position));)
        free(hint);
    map_release(&destroyed->by_descriptor);
    while (destroyed->suspects.count)
        free(LIST_POP(&destroyed->suspects, struct hint, node));
    free(destroyed);
    *router = NULL;
}
