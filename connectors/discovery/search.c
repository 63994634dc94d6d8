#include "connectors/discovery/search.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "connectors/discovery/datagram.h"
#include "connectors/discovery/subnet.h"
#include "connectors/wire/endpoint.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#define REPEAT_AFTER (300 * MILLISECOND) /* A datagram can be lost, on a radio above all. */

enum {
    FOUND_MAX = 4096
};

struct search {
    int socket;
    json_t *by_id;
};

/* Returns 0 if the query left on any network, or else an errno. */
static int ask(const struct search *search)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return errno;
    struct buffer query = {0};
    datagram_write_query(&query);

    int failure = ENETDOWN;
    struct subnet subnet;
    for (const struct ifaddrs *rest = interfaces; subnet_next(&rest, &subnet);) {
        struct sockaddr_in all = {.sin_family = AF_INET,
                                  .sin_port = htons(DISCOVERY_PORT),
                                  .sin_addr = {htonl(subnet.address | ~subnet.mask)}};
        bool sent = sendto(search->socket, query.data, query.size, 0, (struct sockaddr *)&all,
                           sizeof all) >= 0;
        failure = sent || !failure ? 0 : errno;
    }
    buffer_release(&query);
    freeifaddrs(interfaces);
    return failure;
}

static const char *text_of(const json_t *broker, const char *name)
{
    return json_string_value(json_object_get(broker, name));
}

/* A broker on this machine answers once for each network. An endpoint that would also work from
 * another machine is the one to show. */
static void note(struct search *search, const struct sighting *seen, bool came_by_loopback)
{
    json_t *broker = json_pack("{ss% ss% ss%}", "name", seen->name.data, seen->name.size, "cluster",
                               seen->cluster.data, seen->cluster.size, "endpoint",
                               seen->endpoint.data, seen->endpoint.size);
    const json_t *known = json_object_getn(search->by_id, seen->id.data, seen->id.size);
    bool is_usable = came_by_loopback || !endpoint_is_local(text_of(broker, "endpoint"));
    if (is_usable && (!known || endpoint_is_local(text_of(known, "endpoint"))))
        json_object_setn_nocheck(search->by_id, seen->id.data, seen->id.size, broker);
    json_decref(broker);
}

static void receive(struct search *search, int64_t within)
{
    struct pollfd readable = {.fd = search->socket, .events = POLLIN};
    if (poll(&readable, 1, (int)(within / MILLISECOND) + 1) <= 0)
        return;
    char datagram[DATAGRAM_SIZE + 1];
    struct sockaddr_in sender = {0};
    ssize_t size = recvfrom(search->socket, datagram, sizeof datagram, 0,
                            (struct sockaddr *)&sender, &(socklen_t){sizeof sender});
    struct sighting seen;
    if (size > 0 && datagram_read_answer((struct bytes){datagram, (size_t)size}, &seen))
        note(search, &seen, ntohl(sender.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET);
}

static rn_status gather(struct search *search, int64_t duration, struct error *error)
{
    int64_t start = clock_steady(), next_query = 0;
    for (int64_t passed = 0; passed < duration; passed = clock_steady() - start) {
        if (passed >= next_query) {
            int failure = ask(search);
            if (failure)
                return FAIL(error, RN_FAILED, "cannot broadcast on any IPv4 network: %s",
                            strerror(failure));
            next_query = passed + REPEAT_AFTER;
        }
        receive(search, (next_query < duration ? next_query : duration) - passed);
        if (json_object_size(search->by_id) > FOUND_MAX)
            return FAIL(error, RN_FAILED, "more than the limit of %d brokers answered", FOUND_MAX);
    }
    return RN_OK;
}

static void warn_of_drops(const struct search *search)
{
    uint32_t counts[SK_MEMINFO_VARS] = {0};
    getsockopt(search->socket, SOL_SOCKET, SO_MEMINFO, counts, &(socklen_t){sizeof counts});
    if (counts[SK_MEMINFO_DROPS])
        log_warning("%u answers came too fast to be read, so brokers may be missing; give a longer "
                    "--timeout, or raise net.core.rmem_max",
                    counts[SK_MEMINFO_DROPS]);
}

static int compare_brokers(const void *left, const void *right)
{
    static const char *const keys[] = {"cluster", "name", "endpoint"};
    int order = 0;
    for (size_t i = 0; !order && i < COUNT_OF(keys); i++)
        order = strcmp(text_of(*(json_t *const *)left, keys[i]),
                       text_of(*(json_t *const *)right, keys[i]));
    return order;
}

static json_t *in_order(json_t *by_id)
{
    json_t **found = memory_zeroed((json_object_size(by_id) + 1) * sizeof *found);
    size_t count = 0;
    for (void *at = json_object_iter(by_id); at; at = json_object_iter_next(by_id, at))
        found[count++] = json_object_iter_value(at);
    qsort(found, count, sizeof *found, compare_brokers);

    json_t *brokers = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(brokers, found[i]);
    free(found);
    return brokers;
}

rn_status search_for_brokers(int64_t duration, json_t **brokers, struct error *error)
{
    struct search search = {.socket =
                                socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    if (search.socket < 0)
        return FAIL(error, RN_FAILED, "cannot open a UDP socket: %s", strerror(errno));
    setsockopt(search.socket, SOL_SOCKET, SO_BROADCAST, &(int){1}, sizeof(int));

    /* All brokers answer at the same moment. */
    setsockopt(search.socket, SOL_SOCKET, SO_RCVBUF, &(int){FOUND_MAX * DATAGRAM_SIZE},
               sizeof(int));

    search.by_id = json_object();
    rn_status status = gather(&search, duration, error);
    if (status == RN_OK)
        warn_of_drops(&search);
    *brokers = status == RN_OK ? in_order(search.by_id) : NULL;
    json_decref(search.by_id);
    close(search.socket);
    return status;
}
