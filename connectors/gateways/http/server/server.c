/* The daemon's life, and its turns. */
#include "connectors/gateways/http/server/state.h"
#include "connectors/gateways/presence.h"
#include "connectors/gateways/tls.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    SURPLUS_MAX = 1000, /* Connections that are taken only to be told that there are too many. */
    HANGUPS_PER_TURN = 64,
};

static void run(struct server *server)
{
    MHD_UNSIGNED_LONG_LONG wait;
    server->is_roused = false;
    MHD_run(server->daemon);
    server->due = MHD_get_timeout(server->daemon, &wait) == MHD_YES
                      ? server->host->steady + (int64_t)wait * MILLISECOND
                      : NEVER;
}

static void on_ready(struct watch *watch, unsigned events)
{
    (void)events;
    run(LIST_ITEM((void *)watch, struct server, watch));
}

static void on_hangups(struct watch *watch, unsigned events)
{
    (void)events;
    struct server *server = LIST_ITEM((void *)watch, struct server, hangup_watch);
    struct epoll_event gone[HANGUPS_PER_TURN];
    for (int i = epoll_wait(server->hangups, gone, HANGUPS_PER_TURN, 0); i > 0; i--)
        visit_hang_up(gone[i - 1].data.ptr);
}

static char *read_text(const char *path)
{
    char *text = NULL;
    FILE *file = fopen(path, "re");
    if (file && getdelim(&text, &(size_t){0}, '\0', file) < 0) {
        free(text);
        text = NULL;
    }
    if (file)
        fclose(file);
    return text;
}

/* libmicrohttpd would not say what is wrong with them. */
static rn_status read_identity(struct server *server, struct error *error)
{
    const char *certificate = server->gateway->settings[ENTRANCE_CERTIFICATE].text;
    const char *key = server->gateway->settings[ENTRANCE_KEY].text;
    struct tls_identity *identity;
    if (!certificate)
        return RN_OK;
    if (tls_identity_load(certificate, key, &identity, error) != RN_OK)
        return RN_INVALID;
    tls_identity_destroy(&identity);
    server->certificate = read_text(certificate);
    server->key = read_text(key ? key : certificate);
    if (!server->certificate || !server->key)
        return FAIL(error, RN_FAILED, "cannot read %s or its key", certificate);
    return RN_OK;
}

static struct MHD_Daemon *start_daemon(struct server *server, int door)
{
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags =
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (server->certificate ? MHD_USE_TLS : 0);
    // clang-format off
    return MHD_start_daemon(flags, 0, NULL, NULL, visit_serve, server,
        MHD_OPTION_LISTEN_SOCKET, door,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(CONNECTIONS_MAX + SURPLUS_MAX),
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)(TIME_TO_IDLE / SECOND),
        MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_NOTIFY_CONNECTION, visit_notify, server,
        MHD_OPTION_URI_LOG_CALLBACK, visit_note_target, server,
        MHD_OPTION_NOTIFY_COMPLETED, visit_complete, server,
        MHD_OPTION_ARRAY, server->certificate ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    // clang-format on
}

rn_status server_open(struct gateway *gateway, struct server **opened, struct error *error)
{
    struct server *server = *opened = memory_resize(NULL, sizeof *server);
    *server = (struct server){{on_ready},
                              {on_hangups},
                              gateway,
                              gateway->host,
                              .hangups = epoll_create1(EPOLL_CLOEXEC),
                              .next_alarm = NEVER};
    int door;
    rn_status status = read_identity(server, error);
    if (status == RN_OK)
        status = entrance_open(gateway->settings, &door, error);
    if (status != RN_OK)
        return status;
    struct conduits *conduits = &gateway->host->conduits;
    if (!(server->daemon = start_daemon(server, door)) ||
        !conduits_watch(conduits, server->hangups, &server->hangup_watch) ||
        !conduits_watch(conduits,
                        MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                        &server->watch))
        return FAIL(error, RN_FAILED, "cannot start the HTTP server: %s", strerror(errno));
    return RN_OK;
}

void server_destroy(struct server **destroyed)
{
    struct server *server = *destroyed;
    if (!server)
        return;
    list_each (visit, &server->visits, struct visit, node)
        visit_hang_up(visit);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    if (server->hangups >= 0)
        close(server->hangups);
    if (server->key)
        explicit_bzero(server->key, strlen(server->key));
    free(server->key);
    free(server->certificate);
    free(server);
    *destroyed = NULL;
}

/* The daemon's own timeout starts again with every byte, so it would let a client trickle. */
static void sweep(struct server *server)
{
    server->next_sweep = server->host->steady + SECOND;
    list_each (visit, &server->visits, struct visit, node) {
        if (presence_has_lapsed(visit->descriptor, server->host->steady, &visit->next_look))
            visit_hang_up(visit);
        if (server->host->steady < visit->deadline)
            continue;
        visit->deadline = NEVER;
        if (visit->is_suspended)
            exchange_refuse(&visit->request->exchange, 504, "there was no answer in time");
        else
            visit_time_out(visit);
    }
    websockets_sweep(server);
}

static void ring_alarms(struct server *server)
{
    server->next_alarm = NEVER;
    list_each (request, &server->with_alarm, struct request, with_alarm) {
        if (server->host->steady < request->alarm) {
            server->next_alarm = earlier(server->next_alarm, request->alarm);
            continue;
        }
        list_remove(&server->with_alarm, &request->with_alarm);
        if (!request->is_complete)
            request->route->alarm(&request->exchange);
    }
}

int64_t server_turn(struct server *server)
{
    int64_t now = server->host->steady;
    if (now >= server->next_sweep)
        sweep(server);
    if (now >= server->next_alarm)
        ring_alarms(server);
    if (server->is_roused || now >= server->due)
        run(server);
    websockets_turn(server);
    int64_t due = earlier(server->due, server->next_alarm);
    if (server->visits.count)
        due = earlier(due, server->next_sweep);
    return server->is_roused ? 0 : due;
}
