/* The `mail` sink. See docs/mail.md.
 *
 * It has one item at a time, and is paused until the server has taken or refused that. The
 * recipients come from the config alone, never from a header or a template. */
#include "base/clock.h"
#include "base/memory.h"
#include "slets/plugins/mail/compose.h"
#include "slets/plugins/mail/mailbox.h"

#include <stdio.h>

enum {
    ONCE_ATTEMPTS = 3,
    LONGEST_WAIT_SECONDS = 300,
};

/* It belongs to the job while that runs, and otherwise to the slet. */
struct delivery {
    struct pool pool;
    struct server *server;
    struct buffer sender, recipients;
    struct buffer text;
    unsigned failures;

    size_t sent;
    char reply[200]; /* The last in which the server said no. */
    enum {
        DELIVERED,
        POSTPONED,
        REFUSED
    } outcome;
    struct error error;
};

struct state {
    struct delivery *waiting; /* For its next try. */
};

static void discard(void *data)
{
    struct delivery *delivery = data;
    if (!delivery)
        return;
    pool_release(&delivery->pool);
    buffer_release(&delivery->sender);
    buffer_release(&delivery->recipients);
    buffer_release(&delivery->text);
    free(delivery);
}

static size_t give_text(char *out, size_t size, size_t count, void *data)
{
    struct delivery *delivery = data;
    size_t left = delivery->text.size - delivery->sent;
    size = size * count < left ? size * count : left;
    memcpy(out, delivery->text.data + delivery->sent, size);
    delivery->sent += size;
    return size;
}

static size_t note_reply(char *line, size_t size, size_t count, void *data)
{
    struct delivery *delivery = data;
    if (count > 3 && (*line == '4' || *line == '5')) {
        snprintf(delivery->reply, sizeof delivery->reply, "%.*s", (int)count, line);
        delivery->reply[strcspn(delivery->reply, "\r\n")] = 0;
    }
    return size * count;
}

/* A refusal of the login, the sender or a recipient is no fault of this item's, and would meet
 * every other. 552 is for a message that is too large, or else for a mailbox that is full. */
static bool is_refused_for_good(const struct delivery *delivery)
{
    const char *reply = delivery->reply;
    bool is_too_large = strncmp(reply, "552", 3) == 0 && !strstr(delivery->server->reason, "RCPT");
    return *reply == '5' && reply[1] != '3' && (delivery->sent || is_too_large);
}

static void deliver(void *data, int closed)
{
    struct delivery *delivery = data;
    struct curl_slist *recipients = NULL;
    for (size_t at = 0; at < delivery->recipients.size;
         at += strlen(delivery->recipients.data + at) + 1)
        recipients = curl_slist_append(recipients, delivery->recipients.data + at);
    delivery->sent = 0;
    *delivery->reply = 0;

    CURL *curl = server_handle(delivery->server, &closed);
    curl_easy_setopt(curl, CURLOPT_MAIL_FROM, delivery->sender.data);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)delivery->text.size);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_text);
    curl_easy_setopt(curl, CURLOPT_READDATA, delivery);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, note_reply);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, delivery);
    CURLcode code = curl_easy_perform(curl);
    delivery->outcome = code == CURLE_OK                ? DELIVERED
                        : is_refused_for_good(delivery) ? REFUSED
                                                        : POSTPONED;
    bool has_said_why =
        *delivery->reply && code != CURLE_LOGIN_DENIED && code != CURLE_USE_SSL_FAILED;
    error_set(&delivery->error, "%s: %s", delivery->server->url,
              has_said_why ? delivery->reply : server_failure(delivery->server, code));
    curl_easy_cleanup(curl);
    curl_slist_free_all(recipients);
}

static void conclude(rn_slet *slet, void *data)
{
    struct delivery *delivery = data;
    if (delivery->outcome == POSTPONED &&
        (++delivery->failures < ONCE_ATTEMPTS || !rn_slet_is_once(slet))) {
        /* One run ends in failure if it has had a trouble, which a later try may yet mend. */
        (rn_slet_is_once(slet) ? rn_slet_log : rn_slet_note_trouble)(slet, delivery->error.message);
        rn_slet_set_timer(slet, back_off(delivery->failures, LONGEST_WAIT_SECONDS * SECOND));
        ((struct state *)rn_slet_state(slet))->waiting = delivery;
        return;
    }
    if (delivery->outcome == DELIVERED)
        rn_slet_note_success(slet);
    rn_slet_confirm(slet, delivery->outcome == DELIVERED ? NULL : delivery->error.message);
    rn_slet_pause(slet, false);
    discard(delivery);
}

static const rn_job job = {deliver, conclude, discard};

static void try_again(rn_slet *slet)
{
    struct state *state = rn_slet_state(slet);
    struct delivery *delivery = state->waiting;
    state->waiting = NULL;
    if (delivery)
        rn_slet_start(slet, &job, delivery);
}

static bool write_message(rn_slet *slet, struct delivery *delivery)
{
    bool is_html = strcmp(rn_slet_text(slet, "type"), "text/html") == 0;
    struct draft draft = {rn_slet_text(slet, "from"), rn_slet_text(slet, "to"),
                          rn_slet_render(slet, "subject", RN_FOR_LINE, NULL),
                          is_html ? "html" : "plain", .time = rn_slet_time(slet)};
    if (!draft.subject)
        return false;
    draft.subject = pool_string(&delivery->pool, bytes_of(draft.subject));
    draft.body.data =
        rn_slet_render(slet, "body", is_html ? RN_FOR_XML : RN_AS_IS, &draft.body.size);
    if (!draft.body.data)
        return false;
    compose(&draft, &delivery->text);
    compose_envelope(draft.from, &delivery->sender);
    compose_envelope(draft.to, &delivery->recipients);
    if (delivery->text.size <= (size_t)rn_slet_integer(slet, "max-size"))
        return true;
    rn_slet_reject(slet, "its message is larger than max-size");
    return false;
}

static void receive(rn_slet *slet, size_t port, const rn_event *item)
{
    (void)port, (void)item;
    struct delivery *delivery = memory_zeroed(sizeof *delivery);
    if (!write_message(slet, delivery)) {
        discard(delivery);
        return;
    }
    delivery->server = server_read(slet, &delivery->pool);
    rn_slet_defer(slet);
    rn_slet_pause(slet, true);
    rn_slet_start(slet, &job, delivery);
}

static void close_sink(rn_slet *slet)
{
    discard(((struct state *)rn_slet_state(slet))->waiting);
}

static int64_t queue_size(rn_slet *slet)
{
    return rn_slet_integer(slet, "queue-size");
}

static size_t count_addresses(const char *list)
{
    struct buffer addresses = {0};
    size_t count = compose_envelope(list, &addresses);
    buffer_release(&addresses);
    return strstr(list, "{{") ? 0 : count;
}

static bool check_from(const char *from, char *reason, size_t reason_size)
{
    snprintf(reason, reason_size, "write one address, such as home@example.org");
    return count_addresses(from) == 1;
}

static bool check_to(const char *to, char *reason, size_t reason_size)
{
    snprintf(reason, reason_size,
             "write addresses with commas between, such as ann@example.org; it is no template");
    return count_addresses(to) > 0;
}

static bool check_url(const char *url, char *reason, size_t reason_size)
{
    return server_check_url(url, "smtp", reason, reason_size);
}

const rn_kind mail_sink = {
    .name = "mail",
    .help = "Sends a message for each item, by SMTP.",
    .inputs = RN_NAMES("in"),
    .properties =
        (const rn_property[]){
            {"url", "the server, such as smtps://mail.example.org", .required = true,
             .check = check_url},
            {"from", "the sender's address", .required = true, .check = check_from},
            {"to", "the recipients' addresses", .required = true, .check = check_to},
            {"subject", "a template for the subject", RN_TEMPLATE, .fallback = "{{topic()}}"},
            {"body", "a template for the text", RN_TEMPLATE, .fallback = "{{payload()}}"},
            {"type", "the body's media type", .fallback = "text/plain",
             .choices = RN_NAMES("text/plain", "text/html")},
            SERVER_PROPERTIES,
            {"max-size", "the size of the largest message to send", RN_SIZE, .fallback = "10MiB"},
            {"queue-size", "how much may wait on disk for the server", RN_SIZE, .fallback = "1GiB"},
            {0},
        },
    .state_size = sizeof(struct state),
    .check = server_check_login,
    .receive = receive,
    .timer = try_again,
    .close = close_sink,
    .is_outward = true,
    .queue_size = queue_size,
};
