/* A client's life, its lock, and the loop in which every call waits. */
#include "connectors/client/state.h"

#include "base/open_files.h"
#include "base/random.h"
#include "connectors/wire/endpoint.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq.h>

#define DEFAULT_PATIENCE (5 * SECOND)
#define RENEWAL_SPACING (ASSURANCE_LEASE / 5)
#define DESCRIPTORS_TO_CONNECT 12

static void on_opened(void *context, const struct message *welcome)
{
    rn_client *client = context;
    client->session++;
    client->inbox.consumed = client->inbox.credited = 0;
    subscriptions_reopen(client); /* First, so that a client hears what it resends to itself. */
    outbox_reopen(client, welcome);
}

static void on_received(void *context, const struct message *message)
{
    static void (*const handlers[MESSAGE_TYPE_LIMIT])(rn_client *, const struct message *) = {
        [MESSAGE_ACK] = outbox_take_ack,
        [MESSAGE_SUBSCRIBED] = subscriptions_take_subscribed,
        [MESSAGE_ASSURE] = subscriptions_take_assurance,
        [MESSAGE_END] = subscriptions_take_end,
        [MESSAGE_DELIVER] = inbox_take_delivery,
        [MESSAGE_GAP] = inbox_take_gap,
        [MESSAGE_ANSWER] = call_take_answer,
    };
    if (message->type < MESSAGE_TYPE_LIMIT && handlers[message->type])
        handlers[message->type](context, message);
}

static void on_lost(void *context, rn_status status)
{
    (void)status;
    rn_client *client = context;
    client->lost_since = clock_steady();
    if (dialer_lag(client->dialer) >= ASSURANCE_LEASE)
        subscriptions_expire_assurances(client);
    if (client->report_broker && !dialer_is_dismissed(client->dialer)) /* It will not try again. */
        client->report_broker(false);
    if (client->call.answer)
        call_finish(client, RN_UNREACHABLE, bytes_of("lost the broker before it answered"));
}

static void on_greet(void *context, struct buffer *options)
{
    if (((rn_client *)context)->is_for_node)
        options_append(options, FOR_NODE_OPTION, bytes_of(""));
}

static const struct dialer_events dialer_events = {
    .greet = on_greet, .opened = on_opened, .received = on_received, .lost = on_lost};

rn_client *client_new_in(void *context)
{
    rn_client *client = memory_zeroed(sizeof *client);
    pthread_mutex_init(&client->lock, NULL);
    client->zeromq = context;
    client->patience = DEFAULT_PATIENCE;
    client->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    client->inbox.alarm = -1;
    client->inbox.review_at = NEVER;
    client->outbox.window = DEFAULT_WINDOW;
    random_fill(client->outbox.origin, ORIGIN_SIZE);
    client->call.reply =
        (rn_event){.event = &client->call.reply_event, .strings = &client->call.strings};
    return client;
}

rn_client *rn_client_new(void)
{
    rn_client *client = client_new_in(NULL);
    client->takes_large_events = true;
    return client;
}

rn_status client_enter(rn_client *client)
{
    pthread_mutex_lock(&client->lock);
    if (!client->dialer)
        return FAIL(&client->error, RN_INVALID, "not connected; call rn_connect() first");
    return RN_OK;
}

rn_status client_leave(rn_client *client, rn_status status)
{
    /* Sending or receiving uses up the socket's signal, so a caller who watches the descriptor must
     * be told of what that signal would have announced. */
    if (client->watched && client->dialer) {
        if (dialer_has_sent(client->dialer))
            client_service(client);
        if ((client->news || dialer_has_sent(client->dialer)) && !client->woken)
            client->woken = eventfd_write(client->wake, 1) == 0;
    }
    if (client->dialer && dialer_is_stuck(client->dialer))
        keeper_alert(client);
    pthread_mutex_unlock(&client->lock);
    return status;
}

void client_service(rn_client *client)
{
    int64_t now = client->serviced_at = clock_steady();
    inbox_send_credit(client, now);
    client->due = dialer_poll(client->dialer, now);
    if (client->leases)
        client->due = earlier(client->due, now + dialer_keep_up(client->dialer, RENEWAL_SPACING));
    if (dialer_has_sent(client->dialer)) /* Sending used up the socket's signal. */
        client->due = earlier(client->due, dialer_poll(client->dialer, now));
    client->news |= client->due <= now || client->inbox.review_at <= now;
}

int64_t deadline_after(int timeout)
{
    return timeout < 0 ? NEVER : clock_steady() + timeout * MILLISECOND;
}

static int64_t end_of_patience(const rn_client *client)
{
    bool limited = !dialer_is_open(client->dialer) && client->patience != NEVER;
    return limited ? client->lost_since + client->patience : NEVER;
}

bool client_is_out_of_patience(const rn_client *client, int64_t now)
{
    return now >= end_of_patience(client);
}

/* When an interrupted client gives up: at once the first time, and later after a while. */
static int64_t end_by_interrupt(rn_client *client, enum waiting waiting, int64_t now)
{
    if (!atomic_load(&client->interrupted))
        return NEVER;
    if (!client->interrupted_at) {
        client->interrupted_at = now;
        return now;
    }
    if (waiting == FOR_EVENTS)
        return now;
    return client->interrupted_at +
           (client->patience < DEFAULT_PATIENCE ? client->patience : DEFAULT_PATIENCE);
}

static rn_status explain_interrupt(rn_client *client, enum waiting waiting, int64_t end)
{
    int64_t waited = end - client->interrupted_at;
    if (waiting == FOR_EVENTS || !waited)
        return FAIL(&client->error, RN_TIMEOUT, "interrupted");
    return FAIL(&client->error, RN_TIMEOUT,
                "interrupted, and the broker did not confirm in the next %g s",
                (double)waited / SECOND);
}

void client_clear_wake(rn_client *client)
{
    eventfd_t rings;
    eventfd_read(client->wake, &rings);
    client->woken = false;
}

/* False if a signal's handler ended the sleep. */
static bool sleep_until(rn_client *client, int64_t deadline)
{
    atomic_store(&client->keeper.alert, false);
    int64_t left = deadline > client->serviced_at ? deadline - client->serviced_at : 0;
    struct pollfd watched[] = {{.fd = client->wake, .events = POLLIN},
                               {.fd = dialer_socket_descriptor(client->dialer), .events = POLLIN}};
    struct timespec timeout = {.tv_sec = left / SECOND, .tv_nsec = left % SECOND};
    int count = ppoll(watched, COUNT_OF(watched), &timeout, NULL);
    if (count > 0 && watched[0].revents)
        client_clear_wake(client);
    return count >= 0;
}

rn_status client_wait(rn_client *client, enum waiting waiting, int64_t deadline,
                      client_condition *is_done, const void *subject)
{
    if (is_done(client, subject))
        return RN_OK;
    outbox_seal(client);
    for (;;) {
        client_service(client);
        if (is_done(client, subject))
            return RN_OK;

        int64_t now = client->serviced_at;
        int64_t patience = waiting == FOR_BROKER ? end_of_patience(client) : NEVER;
        if (now >= patience || dialer_is_dismissed(client->dialer))
            return dialer_explain(client->dialer, &client->error);
        if (now >= deadline)
            return FAIL(&client->error, RN_TIMEOUT, "nothing arrived in time");
        int64_t interrupt = end_by_interrupt(client, waiting, now);
        if (now >= interrupt)
            return explain_interrupt(client, waiting, interrupt);

        int64_t wake = earlier(earlier(deadline, client->due), earlier(patience, interrupt));
        if (!sleep_until(client, wake) && waiting == FOR_EVENTS)
            return FAIL(&client->error, RN_TIMEOUT, "interrupted");
    }
}

static bool is_open_or_refused(const rn_client *client, const void *unused)
{
    (void)unused;
    struct error reason;
    return dialer_is_open(client->dialer) || dialer_explain(client->dialer, &reason) == RN_REFUSED;
}

/* glibc gives freed memory back to the kernel above a threshold, so that each burst of batches
 * would fault its pages in again. It raises that threshold to the largest block ever freed. */
static void accustom_allocator(void)
{
    void *volatile block = malloc(8 * MIB);
    free(block);
}

static rn_status dial(rn_client *client, const char *brokers)
{
    if (!client->zeromq) {
        if (open_files_check_room(DESCRIPTORS_TO_CONNECT, &client->error) != RN_OK)
            return RN_FAILED;
        accustom_allocator();
        client->zeromq = zmq_ctx_new();
        client->owns_zeromq = client->zeromq != NULL;
    }
    if (client->wake < 0) /* There was none to be had when it was made. */
        client->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!client->zeromq || client->wake < 0)
        return open_files_explain_lack(errno, &client->error);

    rn_status status = dialer_new(client->zeromq, brokers, &dialer_events, client, &client->dialer,
                                  &client->error);
    credentials_release(&client->found);
    if (status == RN_OK)
        status = dialer_identify(client->dialer,
                                 client->given.is_chosen ? &client->given : &client->found,
                                 &client->error);
    if (status != RN_OK) {
        dialer_destroy(&client->dialer);
        return status;
    }
    if (client->claims_ownership)
        dialer_claim_ownership(client->dialer);
    struct epoll_event readable = {.events = EPOLLIN};
    epoll_ctl(dialer_descriptor(client->dialer), EPOLL_CTL_ADD, client->wake, &readable);

    client->lost_since = clock_steady();
    status = client_wait(client, FOR_BROKER, NEVER, is_open_or_refused, NULL);
    if (status == RN_OK && !dialer_is_open(client->dialer))
        status = dialer_explain(client->dialer, &client->error);
    if (status == RN_OK)
        status = keeper_start(client);
    if (status != RN_OK)
        dialer_destroy(&client->dialer);
    return status;
}

rn_status rn_connect(rn_client *client, const char *brokers)
{
    if (!brokers)
        brokers = getenv("RUNNEL_BROKER");
    if (!brokers || !*brokers)
        brokers = DEFAULT_ENDPOINT;
    if (client_enter(client) == RN_OK)
        return client_leave(client, FAIL(&client->error, RN_INVALID, "already connected"));
    return client_leave(client, dial(client, brokers));
}

rn_status rn_identify(rn_client *client, const char *const *options)
{
    if (client_enter(client) == RN_OK)
        return client_leave(
            client, FAIL(&client->error, RN_INVALID, "call rn_identify() before rn_connect()"));
    return client_leave(client, credentials_take(&client->given, options, &client->error));
}

void client_claim_ownership(rn_client *client)
{
    client->claims_ownership = true;
}

void client_act_for_node(rn_client *client)
{
    client->is_for_node = true;
}

void rn_set_patience(rn_client *client, int timeout)
{
    pthread_mutex_lock(&client->lock);
    client->patience = timeout < 0 ? NEVER : timeout * MILLISECOND;
    pthread_mutex_unlock(&client->lock);
}

const char *rn_error(const rn_client *client)
{
    return client->error.message;
}

int rn_descriptor(rn_client *client)
{
    int descriptor = client_enter(client) == RN_OK ? dialer_descriptor(client->dialer) : -1;
    client->watched = client->news = true;
    client_leave(client, RN_OK);
    return descriptor;
}

void client_report_broker(rn_client *client, void (*report)(bool is_back))
{
    client_enter(client);
    client->report_broker = report;
    client_leave(client, RN_OK);
}

rn_status client_check_broker(rn_client *client)
{
    rn_status status = client_enter(client);
    if (status == RN_OK && client_is_out_of_patience(client, clock_steady()))
        status = dialer_explain(client->dialer, &client->error);
    return client_leave(client, status);
}

bool client_is_dismissed(rn_client *client)
{
    pthread_mutex_lock(&client->lock);
    bool is_dismissed = client->dialer && dialer_is_dismissed(client->dialer);
    pthread_mutex_unlock(&client->lock);
    return is_dismissed;
}

void client_interrupt(rn_client *client)
{
    int saved = errno;
    atomic_store(&client->interrupted, true);
    eventfd_write(client->wake, 1);
    errno = saved;
}

static void say_goodbye(rn_client *client)
{
    rn_flush(client);
    keeper_stop(client);
    list_each (subscription, &client->subscriptions, struct client_subscription, node) {
        if (subscription->tracks_handling)
            rn_unsubscribe(client, subscription->id);
    }
    dialer_send(client->dialer, &(struct message){.type = MESSAGE_BYE});
    dialer_destroy(&client->dialer);
}

void rn_client_destroy(rn_client **client)
{
    rn_client *destroyed = *client;
    if (!destroyed)
        return;
    if (destroyed->dialer)
        say_goodbye(destroyed);
    list_each (subscription, &destroyed->subscriptions, struct client_subscription, node)
        subscription_forget(destroyed, subscription);
    map_release(&destroyed->subscriptions_by_id);
    outbox_release(&destroyed->outbox);
    inbox_release(&destroyed->inbox);
    call_release(&destroyed->call);
    credentials_release(&destroyed->given);
    credentials_release(&destroyed->found);

    while (destroyed->owns_zeromq && zmq_ctx_term(destroyed->zeromq) != 0 && errno == EINTR)
        continue;
    if (destroyed->wake >= 0)
        close(destroyed->wake);
    pthread_mutex_destroy(&destroyed->lock);
    free(destroyed);
    *client = NULL;
}
