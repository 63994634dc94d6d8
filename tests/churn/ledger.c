#include "tests/churn/ledger.h"

#include "base/memory.h"

#define ITEMS(buffer, type) ((const type *)(const void *)(buffer).data)
#define ITEM_COUNT(buffer, type) ((buffer).size / sizeof(type))

static const size_t FINDINGS_SIZE = 4 * KIB;

/* One publisher's events at one subscriber. */
struct stream {
    const struct ledger *ledger;
    size_t publisher, subscriber;
    const int64_t *sent;
    int64_t *arrived; /* NEVER for those that did not. */
    size_t count;
};

void book_sent(struct publisher_book *book, int64_t time)
{
    buffer_append(&book->sent, (struct bytes){(const char *)&time, sizeof time});
}

void book_delivery(struct subscriber_book *book, struct delivery delivery)
{
    buffer_append(&book->deliveries, (struct bytes){(const char *)&delivery, sizeof delivery});
}

void book_notice(struct subscriber_book *book, struct notice notice)
{
    buffer_append(&book->notices, (struct bytes){(const char *)&notice, sizeof notice});
}

void ledger_close(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->publisher_count; i++)
        buffer_release(&ledger->publishers[i].sent);
    for (size_t i = 0; i < ledger->subscriber_count; i++) {
        buffer_release(&ledger->subscribers[i].deliveries);
        buffer_release(&ledger->subscribers[i].notices);
    }
    free(ledger->publishers);
    free(ledger->subscribers);
}

static void find(struct account *account, const struct stream *stream, size_t first, size_t last,
                 const char *what)
{
    if (account->findings.size < FINDINGS_SIZE)
        buffer_printf(&account->findings,
                      "subscriber %zu, publisher %zu, events %zu to %zu, sent from %.2f s: %s\n",
                      stream->subscriber, stream->publisher, first, last,
                      (double)(stream->sent[first] - stream->ledger->start) / SECOND, what);
}

static void audit_arrivals(struct stream *stream, struct account *account)
{
    const struct buffer deliveries = stream->ledger->subscribers[stream->subscriber].deliveries;
    size_t highest = 0;
    for (size_t i = 0; i < ITEM_COUNT(deliveries, struct delivery); i++) {
        struct delivery delivery = ITEMS(deliveries, struct delivery)[i];
        size_t number = delivery.number;
        if (delivery.publisher != stream->publisher || number >= stream->count)
            continue;
        account->strays--;
        if (stream->arrived[number] != NEVER) {
            account->duplicates++;
            find(account, stream, number, number, "delivered twice");
            continue;
        }
        stream->arrived[number] = delivery.time;
        account->delivered++;
        if (number < highest) {
            account->out_of_order++;
            find(account, stream, number, number, "delivered after a later one");
        } else {
            highest = number;
        }
    }
}

static uint64_t admitted_between(const struct subscriber_book *book, int64_t from, int64_t until)
{
    uint64_t admitted = 0;
    for (size_t i = 0; i < ITEM_COUNT(book->notices, struct notice); i++) {
        struct notice notice = ITEMS(book->notices, struct notice)[i];
        if (notice.time >= from && notice.time <= until)
            admitted += notice.most;
    }
    return admitted;
}

static void audit_hole(const struct stream *stream, size_t first, size_t last,
                       struct account *account)
{
    const struct subscriber_book *book = &stream->ledger->subscribers[stream->subscriber];
    size_t size = last - first + 1;
    int64_t end = last + 1 < stream->count ? stream->arrived[last + 1] : stream->sent[last];
    bool is_late = stream->sent[last] >= stream->ledger->last_round;
    if (!is_late && admitted_between(book, stream->sent[first] - NEAR, end + NEAR) >= size) {
        account->covered += size;
        return;
    }
    account->unaccounted += size;
    find(account, stream, first, last, is_late ? "lost in the last round" : "lost without notice");
}

static void audit_stream(const struct ledger *ledger, size_t publisher, size_t subscriber,
                         struct account *account)
{
    const struct buffer sent = ledger->publishers[publisher].sent;
    size_t count = ITEM_COUNT(sent, int64_t);
    struct stream stream = {
        ledger, publisher, subscriber, ITEMS(sent, int64_t), memory_zeroed(sent.size), count};
    for (size_t i = 0; i < count; i++) {
        stream.arrived[i] = NEVER;
        account->owed++;
        account->owed_in_last_round += stream.sent[i] >= ledger->last_round;
    }
    audit_arrivals(&stream, account);
    for (size_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && stream.arrived[end] == NEVER;)
            end++;
        if (end > first)
            audit_hole(&stream, first, end - 1, account);
    }
    free(stream.arrived);
}

static void audit_subscriber(const struct ledger *ledger, size_t subscriber,
                             struct account *account)
{
    const struct subscriber_book *book = &ledger->subscribers[subscriber];

    /* A delivery is a stray until one of the subscriber's streams claims it. */
    account->strays += ITEM_COUNT(book->deliveries, struct delivery);
    for (size_t publisher = 0; publisher < ledger->publisher_count; publisher++)
        if (ledger->publishers[publisher].topic == book->topic)
            audit_stream(ledger, publisher, subscriber, account);

    for (size_t i = 0; i < ITEM_COUNT(book->notices, struct notice); i++) {
        account->notices++;
        account->notices_in_last_round +=
            ITEMS(book->notices, struct notice)[i].time >= ledger->last_round;
    }
}

struct account ledger_reconcile(const struct ledger *ledger)
{
    struct account account = {0};
    for (size_t i = 0; i < ledger->publisher_count; i++)
        account.events += ITEM_COUNT(ledger->publishers[i].sent, int64_t);
    for (size_t i = 0; i < ledger->subscriber_count; i++)
        audit_subscriber(ledger, i, &account);
    return account;
}

bool account_is_clean(const struct account *account)
{
    return account->owed_in_last_round && !account->unaccounted && !account->duplicates &&
           !account->out_of_order && !account->strays && !account->notices_in_last_round;
}

int64_t ledger_longest_pause(const struct subscriber_book *book, size_t publisher, int64_t from,
                             int64_t until)
{
    int64_t previous = NEVER, longest = 0;
    for (size_t i = 0; i < ITEM_COUNT(book->deliveries, struct delivery); i++) {
        struct delivery delivery = ITEMS(book->deliveries, struct delivery)[i];
        if (delivery.publisher != publisher)
            continue;
        if (delivery.time >= from && delivery.time <= until && delivery.time - previous > longest)
            longest = delivery.time - previous;
        previous = delivery.time;
    }
    return longest;
}
