/* The `rtsp-server` kind: listens for players, and hands their connections to viewers.c. */
#include "slets/plugins/media/kinds.h"
#include "slets/plugins/media/slate.h"
#include "slets/plugins/media/viewers.h"

#include <sys/socket.h>

#define UPKEEP_SPACING ((int64_t)GST_SECOND)

enum {
    VIEWERS_MAX = 64
};

struct server {
    struct library *library;
    GstRTSPServer *rtsp;
    GSocket *socket;
    bool has_complained;
};

static bool check_pattern(const char *pattern, char *reason, size_t reason_size)
{
    g_strlcpy(reason, "it is not a pattern of topics; write one such as door/#", reason_size);
    return g_regex_match_simple("^(?![@$])(([^/+#]+|\\+)/)*([^/+#]+|\\+|#)$", pattern, 0, 0);
}

static void check_server(rn_slet *slet)
{
    g_autoptr(GInetSocketAddress) address = kind_read_address(rn_slet_text(slet, "listen"));
    const char *user = rn_slet_text(slet, "user"), *password = rn_slet_text(slet, "password");
    if (!user != !(password && *password))
        rn_slet_fail(slet, "user and password go together; give it both");
    else if (!user && address &&
             !g_inet_address_get_is_loopback(g_inet_socket_address_get_address(address)))
        rn_slet_fail(slet, "anybody who can reach it could watch; give it a user and a password");
    else
        kind_check_elements(slet, "appsrc ! rtpbin ! " SLATE_ELEMENTS);
}

static void open_server(rn_slet *slet)
{
    struct server *server = rn_slet_state(slet);
    media_start();
    server->library = library_open(slet);
    server->rtsp =
        viewers_serve(server->library, rn_slet_text(slet, "user"), rn_slet_text(slet, "password"));
    if (!rn_slet_is_once(slet))
        rn_slet_set_timer(slet, 0);
}

/* Not in open(), since at a reload the slet that this one replaces still has the port. */
static void start_listening(rn_slet *slet, struct server *server)
{
    const char *text = rn_slet_text(slet, "listen");
    g_autoptr(GError) error = NULL;
    g_autoptr(GSocketAddress) address = G_SOCKET_ADDRESS(kind_read_address(text));
    g_autoptr(GSocket) socket =
        g_socket_new(g_socket_address_get_family(address), G_SOCKET_TYPE_STREAM, 0, &error);
    if (socket)
        g_socket_set_listen_backlog(socket, SOMAXCONN); /* With 10, players would wait seconds. */
    if (socket && g_socket_bind(socket, address, true, &error) && g_socket_listen(socket, &error)) {
        g_autofree char *line = g_strdup_printf("serving rtsp://%s", text);
        g_socket_set_blocking(socket, false);
        rn_slet_watch(slet, g_socket_get_fd(socket), RN_READABLE);
        server->socket = g_steal_pointer(&socket);
        rn_slet_note_success(slet);
        rn_slet_log(slet, line);
    } else if (!server->has_complained) {
        g_autofree char *reason = g_strdup_printf("cannot listen at %s: %s", text, error->message);
        rn_slet_note_trouble(slet, reason);
        server->has_complained = true;
    }
}

static void keep_up(rn_slet *slet)
{
    struct server *server = rn_slet_state(slet);
    if (!server->socket)
        start_listening(slet, server);
    library_set_clock(server->library);
    if (library_has_left_out(server->library))
        rn_slet_log(slet, "a player was offered only 16 of the streams; give it a longer path");
    g_autoptr(GstRTSPSessionPool) sessions = gst_rtsp_server_get_session_pool(server->rtsp);
    gst_rtsp_session_pool_set_max_sessions(sessions, VIEWERS_MAX);
    gst_rtsp_session_pool_cleanup(sessions);
    rn_slet_set_timer(slet, UPKEEP_SPACING);
}

static unsigned count_connections(GstRTSPServer *rtsp)
{
    GList *clients = gst_rtsp_server_client_filter(rtsp, NULL, NULL);
    unsigned count = g_list_length(clients);
    g_list_free_full(clients, g_object_unref);
    return count;
}

static void admit(rn_slet *slet, int descriptor, unsigned events)
{
    (void)events;
    struct server *server = rn_slet_state(slet);
    /* Not g_socket_accept(), which would go around the node's reserve of descriptors. */
    int accepted = accept4(descriptor, NULL, NULL, SOCK_CLOEXEC);
    g_autoptr(GSocket) socket = accepted >= 0 ? g_socket_new_from_fd(accepted, NULL) : NULL;
    g_autoptr(GSocketAddress) address = socket ? g_socket_get_remote_address(socket, NULL) : NULL;
    if (!address)
        return;
    if (count_connections(server->rtsp) >= VIEWERS_MAX) {
        rn_slet_reject(slet, "a player was turned away, as 64 are connected");
        return;
    }
    GInetSocketAddress *peer = G_INET_SOCKET_ADDRESS(address);
    g_autofree char *host = g_inet_address_to_string(g_inet_socket_address_get_address(peer));
    gst_rtsp_server_transfer_connection(server->rtsp, g_steal_pointer(&socket), host,
                                        g_inet_socket_address_get_port(peer), NULL);
}

/* The client's own thread then sees the connection end, and clears up. */
static GstRTSPFilterResult hang_up(GstRTSPServer *rtsp, GstRTSPClient *client, void *unused)
{
    (void)rtsp, (void)unused;
    GstRTSPConnection *connection = gst_rtsp_client_get_connection(client);
    GSocket *socket = connection ? gst_rtsp_connection_get_read_socket(connection) : NULL;
    if (socket)
        g_socket_shutdown(socket, true, true, NULL);
    return GST_RTSP_FILTER_REF;
}

static GstRTSPFilterResult end_session(GstRTSPSessionPool *pool, GstRTSPSession *session,
                                       void *unused)
{
    (void)pool, (void)session, (void)unused;
    return GST_RTSP_FILTER_REMOVE;
}

static void close_server(rn_slet *slet)
{
    struct server *server = rn_slet_state(slet);
    library_close(&server->library);
    g_clear_object(&server->socket);
    if (!server->rtsp)
        return;
    g_autoptr(GstRTSPSessionPool) sessions = gst_rtsp_server_get_session_pool(server->rtsp);

    /* A stream sends to its client until its session has ended, and does not keep it alive. */
    GList *clients = gst_rtsp_server_client_filter(server->rtsp, hang_up, NULL);
    gst_rtsp_session_pool_filter(sessions, end_session, NULL);
    g_list_free_full(clients, g_object_unref);
    g_clear_object(&server->rtsp);
}

const rn_kind rtsp_server = {
    .name = "rtsp-server",
    .help = "Offers live and recorded streams to players, with seek, pause and fast-forward.",
    .properties =
        (const rn_property[]){
            {"topic", "a pattern of the topics to offer, such as door/#", .required = true,
             .check = check_pattern},
            {"listen", "an address and a TCP port", .fallback = "127.0.0.1:8554",
             .check = kind_check_address},
            {"user", "the name that players must give", .type = RN_TEXT},
            {"password", "the password that players must give", .type = RN_TEXT},
            {0},
        },
    .state_size = sizeof(struct server),
    .is_outward = true,
    .check = check_server,
    .open = open_server,
    .timer = keep_up,
    .ready = admit,
    .close = close_server,
};
