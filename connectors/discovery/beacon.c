#include "connectors/discovery/beacon.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "connectors/discovery/datagram.h"
#include "connectors/discovery/subnet.h"
#include "connectors/wire/endpoint.h"

enum {
    QUERIES_PER_SECOND = 100, /* Each costs the routing thread a look at the interfaces. */
    NAMES_MAX_SIZE = 1100,    /* An answer is sure to fit its datagram with so much. */
};

struct beacon {
    struct beacon_setup setup;
    char id[16];
    uv_udp_t socket;
    char received[DATAGRAM_SIZE + 1];
    uint64_t second;
    unsigned queries; /* In that second. */
};

/* How well a listener serves an asker, from worst to best. */
enum fit {
    UNFIT,
    ELSEWHERE, /* On another network, to which the asker may have a route. */
    ON_ITS_SUBNET,
};

static enum fit fit_listener(const char *listener, const struct subnet *subnet,
                             struct buffer *endpoint)
{
    if (!bytes_start_with(bytes_of(listener), "tcp://"))
        return UNFIT;
    const char *start = listener + strlen("tcp://"), *port = strrchr(listener, ':');
    struct bytes host = {start, (size_t)(port - start)};
    char own[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &(struct in_addr){htonl(subnet->address)}, own, sizeof own);

    const char *const hosts_here[] = {"*", "0.0.0.0", "[::]", own, subnet->interface};
    for (size_t i = 0; i < COUNT_OF(hosts_here); i++) {
        if (bytes_are(host, hosts_here[i])) {
            buffer_printf(endpoint, "tcp://%s%s", own, port);
            return ON_ITS_SUBNET;
        }
    }
    buffer_append(endpoint, bytes_of(listener));
    return subnet->is_loopback || !endpoint_is_local(listener) ? ELSEWHERE : UNFIT;
}

static void answer(struct beacon *beacon, const struct subnet *subnet, const struct sockaddr *asker)
{
    struct buffer endpoint = {0}, datagram = {0};
    enum fit best = UNFIT;
    for (size_t i = 0; i < beacon->setup.listener_count; i++) {
        endpoint.size = 0;
        enum fit fit = fit_listener(beacon->setup.listeners[i], subnet, &endpoint);
        if (fit <= best)
            continue;
        best = fit;
        datagram.size = 0;
        datagram_write_answer(&(struct sighting){.id = {beacon->id, sizeof beacon->id},
                                                 .name = bytes_of(beacon->setup.name),
                                                 .cluster = bytes_of(beacon->setup.cluster),
                                                 .endpoint = buffer_bytes(&endpoint)},
                              &datagram);
    }
    if (best != UNFIT && datagram.size <= DATAGRAM_SIZE)
        uv_udp_try_send(&beacon->socket, &(uv_buf_t){datagram.data, datagram.size}, 1, asker);
    buffer_release(&endpoint);
    buffer_release(&datagram);
}

/* A query from beyond a router gets no answer. Addresses come and go, so none is remembered. */
static void answer_neighbour(struct beacon *beacon, const struct sockaddr *asker)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return;
    uint32_t address = ntohl(((const struct sockaddr_in *)asker)->sin_addr.s_addr);
    struct subnet subnet;
    for (const struct ifaddrs *rest = interfaces; subnet_next(&rest, &subnet);) {
        if (((address ^ subnet.address) & subnet.mask) == 0) {
            answer(beacon, &subnet, asker);
            break;
        }
    }
    freeifaddrs(interfaces);
}

static void lend_room(uv_handle_t *socket, size_t wanted, uv_buf_t *room)
{
    (void)wanted;
    struct beacon *beacon = socket->data;
    *room = uv_buf_init(beacon->received, sizeof beacon->received);
}

static void on_datagram(uv_udp_t *socket, ssize_t size, const uv_buf_t *room,
                        const struct sockaddr *sender, unsigned flags)
{
    (void)flags;
    struct beacon *beacon = socket->data;
    if (size <= 0 || !datagram_is_query((struct bytes){room->base, (size_t)size}))
        return;
    uint64_t second = uv_now(socket->loop) / 1000;
    beacon->queries = second == beacon->second ? beacon->queries + 1 : 1;
    beacon->second = second;
    if (beacon->queries <= QUERIES_PER_SECOND)
        answer_neighbour(beacon, sender);
}

static void warn_if_too_long(const struct beacon_setup *setup)
{
    for (size_t i = 0; i < setup->listener_count; i++) {
        const char *listener = setup->listeners[i];
        if (bytes_start_with(bytes_of(listener), "tcp://") &&
            strlen(setup->name) + strlen(setup->cluster) + strlen(listener) > NAMES_MAX_SIZE)
            log_warning("<discovery/>: this broker may not be found, as its name, cluster and %s "
                        "come to over 1,100 bytes; shorten the cluster",
                        listener);
    }
}

rn_status beacon_new(const struct beacon_setup *setup, uv_loop_t *loop, struct beacon **beacon,
                     struct error *error)
{
    warn_if_too_long(setup);
    struct beacon *made = *beacon = memory_zeroed(sizeof *made);
    made->setup = *setup;
    random_fill(made->id, sizeof made->id);
    uv_udp_init(loop, &made->socket);
    made->socket.data = made;

    /* The brokers of one machine share the port, and each gets every broadcast. */
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(DISCOVERY_PORT)};
    int failure = uv_udp_bind(&made->socket, (struct sockaddr *)&any, UV_UDP_REUSEADDR);
    if (!failure)
        failure = uv_udp_recv_start(&made->socket, lend_room, on_datagram);
    if (failure)
        return FAIL(error, RN_FAILED,
                    "cannot listen for discovery on UDP port %d: %s; free it, or remove "
                    "<discovery/>",
                    DISCOVERY_PORT, uv_strerror(failure));
    return RN_OK;
}

void beacon_destroy(struct beacon **beacon)
{
    free(*beacon);
    *beacon = NULL;
}
