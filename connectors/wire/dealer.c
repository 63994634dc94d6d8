#include "connectors/wire/dealer.h"

#include "connectors/wire/frames.h"

#include <errno.h>
#include <sys/epoll.h>
#include <zmq.h>

static void set_option(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

void *dealer_open(void *zeromq, const char *endpoint, int epoll)
{
    void *socket = zmq_socket(zeromq, ZMQ_DEALER);
    if (!socket)
        return NULL;
    set_option(socket, ZMQ_IMMEDIATE, 1); /* Makes it writable only while it is connected. */
    set_option(socket, ZMQ_LINGER, 0);
    set_option(socket, ZMQ_SNDHWM, 0); /* The windows bound both directions. */
    set_option(socket, ZMQ_RCVHWM, 0);
    set_option(socket, ZMQ_RECONNECT_IVL, 50);
    set_option(socket, ZMQ_RECONNECT_IVL_MAX, 200);
    set_option(socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){FRAME_MAX_SIZE}, sizeof(int64_t));

    struct epoll_event readable = {.events = EPOLLIN};
    if (zmq_connect(socket, endpoint) != 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, frames_descriptor(socket), &readable) != 0) {
        int cause = errno;
        dealer_close(&socket, epoll);
        errno = cause;
    }
    return socket;
}

void dealer_close(void **socket, int epoll)
{
    if (!*socket)
        return;
    epoll_ctl(epoll, EPOLL_CTL_DEL, frames_descriptor(*socket), NULL);
    zmq_close(*socket);
    *socket = NULL;
}

void dealer_linger(void *socket)
{
    set_option(socket, ZMQ_LINGER, 500);
}

int dealer_events(void *socket)
{
    int events = 0;
    size_t size = sizeof events;
    while (zmq_getsockopt(socket, ZMQ_EVENTS, &events, &size) != 0 && errno == EINTR)
        continue;
    return events;
}
