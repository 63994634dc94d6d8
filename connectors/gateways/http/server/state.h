/* The inside of the server, for the files of this folder. */
#pragma once

#include "base/clock.h"
#include "connectors/gateways/http/exchange.h"
#include "connectors/gateways/http/http.h"
#include "connectors/gateways/http/server.h"

#include <microhttpd.h>

#define TIME_TO_ASK (10 * SECOND) /* For all of the headers, however they are spaced. */
#define TIME_TO_IDLE (60 * SECOND)
#define TIME_TO_ANSWER (60 * SECOND)

enum {
    CONNECTIONS_MAX = 10000
};

struct server {
    struct watch watch, hangup_watch;
    struct gateway *gateway;
    struct gateway_host *host;
    struct MHD_Daemon *daemon;
    char *certificate, *key;

    /* libmicrohttpd does not watch a connection that is suspended, as an idle stream's is. */
    int hangups;

    struct list visits, with_alarm;
    struct list websockets, stirred_websockets;
    size_t bodies_size;
    bool is_roused;
    int64_t due, next_sweep, next_alarm;
};

/* A connection. */
struct visit {
    struct list_node node;
    struct server *server;
    struct MHD_Connection *connection;
    int descriptor;
    char address[PEER_ADDRESS_MAX_SIZE + 1];
    int64_t deadline, next_look;
    bool is_surplus, is_suspended, has_nul_in_target;
    bool is_owed_an_answer; /* A request has begun, and nothing of its answer has been sent. */
    struct request *request;

    /* A password is slow to check, so the guest stays for as long as the credentials do. */
    struct guest *guest;
    struct buffer credentials;
    bool is_admitted;
    uint64_t last_subscription;
};

enum phase {
    ADMITTING,
    READING,
    HANDLING,
};

struct question {
    struct event *event; /* NULL unless a reply is awaited. */
    uint64_t ticket;
};

struct request {
    struct exchange exchange;
    struct visit *visit;
    const struct route *route;
    enum phase phase;
    bool was_handled;
    struct buffer body, basic;
    size_t received;
    const char *foreign_origin; /* One that the config allows. */
    uint64_t subscription;
    struct question question;
    struct list_node with_alarm;
    int64_t alarm;

    struct MHD_Response *response;
    unsigned code;
    bool is_complete; /* The route has no more to say. */
    bool is_upgraded;

    bool is_streaming, is_cut_short;
    struct buffer output;
    size_t sent;
};

static inline struct request *request_of(const struct exchange *exchange)
{
    return (struct request *)exchange;
}

/* visit.c */
void visit_notify(void *server, struct MHD_Connection *connection, void **context,
                  enum MHD_ConnectionNotificationCode code);
void *visit_note_target(void *server, const char *target, struct MHD_Connection *connection);
enum MHD_Result visit_serve(void *server, struct MHD_Connection *connection, const char *path,
                            const char *method, const char *version, const char *upload,
                            size_t *upload_size, void **context);
void visit_complete(void *context, struct MHD_Connection *connection, void **completed,
                    enum MHD_RequestTerminationCode code);
void visit_suspend(struct visit *visit);
void visit_resume(struct visit *visit);
void visit_hang_up(struct visit *visit);
void visit_time_out(struct visit *visit);

/* admission.c. Each may answer the request. */
void admission_check_site(struct request *request);
void admission_identify(struct request *request);

/* asking.c. What the guest says while there is a question. */
void question_subscribed(struct request *request, rn_status status, const char *reason);
void question_settled(struct request *request, uint64_t ticket, uint64_t refused,
                      const char *refusal);
void question_proceed(struct request *request);

/* websocket.c */
void websockets_sweep(struct server *server);
void websockets_turn(struct server *server);
