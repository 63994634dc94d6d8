#include "connectors/gateways/presence.h"

#include "base/clock.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define LONGEST_SILENCE (180 * SECOND)

void presence_probe(int descriptor)
{
    setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &(int){120}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, &(int){15}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPCNT, &(int){4}, sizeof(int));
}

static int64_t silence_of(int descriptor)
{
    struct tcp_info info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
        return 0;
    return earlier(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * MILLISECOND;
}

/* With data on its way the kernel does not probe, but resends for a quarter of an hour.
 * TCP_USER_TIMEOUT would shorten that, but also cut off a peer that is there and does not read. */
bool presence_has_lapsed(int descriptor, int64_t now, int64_t *next_look)
{
    if (now >= *next_look)
        *next_look = now + LONGEST_SILENCE - silence_of(descriptor);
    return now >= *next_look;
}
