/* A DEALER socket to one broker, watched by an epoll descriptor. */
#pragma once

/* It connects in the background, and again whenever it must. NULL, with errno, if it cannot try. */
void *dealer_open(void *zeromq, const char *endpoint, int epoll);

/* `*socket` may be NULL. */
void dealer_close(void **socket, int epoll);

/* Gives what has been sent a moment to leave when it is closed. */
void dealer_linger(void *socket);

/* ZMQ_POLLIN if something waits, and ZMQ_POLLOUT while it is connected. */
int dealer_events(void *socket);
