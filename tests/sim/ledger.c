#include "tests/sim/ledger.h"

#include <stdarg.h>
#include <stdio.h>

void ledger_release(struct ledger *ledger)
{
    array_each (account, &ledger->accounts, struct account *) {
        buffer_release(&(*account)->received);
        buffer_release(&(*account)->last_counters);
        buffer_release(&(*account)->notices);
        free(*account);
    }
    buffer_release(&ledger->accounts);
    buffer_release(&ledger->events);
    buffer_release(&ledger->calms);
    buffer_release(&ledger->silences);
}

void ledger_fail(struct ledger *ledger, const char *format, ...)
{
    if (*ledger->fault.message)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(ledger->fault.message, sizeof ledger->fault.message, format, arguments);
    va_end(arguments);
}

struct account *ledger_open_account(struct ledger *ledger, struct account terms)
{
    struct account *account = memory_resize(NULL, sizeof *account);
    *account = terms;
    account->asked = account->newest_received = ledger->world->now;
    account->confirmed = account->ended = NEVER;
    snprintf(account->name, sizeof account->name, "s%u", (unsigned)ledger->tally.subscriptions++);
    ARRAY_APPEND(&ledger->accounts, account);
    return account;
}

/* Every level in a trial is one character, so this needs nothing of the broker's own matching. */
bool account_wants(const struct account *account, const struct publication *event)
{
    const char *pattern = account->pattern, *topic = event->topic;
    while (*topic && (*pattern == *topic || *pattern == '+'))
        pattern++, topic++;
    return (*pattern == '#' || (!*pattern && !*topic)) && event->value >= account->least_value;
}

bool account_has(const struct account *account, size_t number)
{
    return number < account->received.size && account->received.data[number];
}

/* Grows the buffer with zeros until it holds the item. */
static void *item_in(struct buffer *buffer, size_t index, size_t size)
{
    while (buffer->size < (index + 1) * size)
        buffer_append_byte(buffer, 0);
    return buffer->data + index * size;
}

void ledger_note_delivery(struct ledger *ledger, struct account *account, size_t number)
{
    const struct publication *event = ledger_event(ledger, number);
    uint64_t *last = item_in(&account->last_counters, event->publisher, sizeof *last);
    const char *fault = NULL;
    if (!account_wants(account, event))
        fault = "though it does not match";
    else if (!account->group && account_has(account, number))
        fault = "twice";
    else if (!account->group && event->counter < *last)
        fault = "out of order";
    if (fault)
        ledger_fail(ledger, "%s got e%zu %s, at %.6f", account->name, number, fault,
                    in_seconds(ledger->world->now));

    *last = event->counter;
    *(char *)item_in(&account->received, number, 1) = true;
    if (event->accepted != NEVER && event->accepted > account->newest_received)
        account->newest_received = event->accepted;
    ledger->tally.deliveries++;
}

void ledger_note_gap(struct ledger *ledger, struct account *account, rn_gap gap, uint64_t count)
{
    int64_t now = ledger->world->now;
    struct notice notice = {gap, count, account->is_slow ? account->newest_received : now, now};
    ARRAY_APPEND(&account->notices, notice);
    ledger->tally.notices++;
}

void ledger_note_crossing(void *ledger, const struct cable *cable, unsigned from,
                          const struct batch *batch)
{
    size_t sender = cable->hosts[from]->index, receiver = cable->hosts[!from]->index;
    for (struct batch_reader reader = batch_read(batch); batch_next(&reader);) {
        struct publication *event = ledger_event(ledger, (size_t)reader.event.time);
        event->crossed_twice |= event->cables_crossed >> cable->index & 1;
        event->cables_crossed |= UINT64_C(1) << cable->index;
        event->hosts_left |= UINT32_C(1) << sender;
        if (!(event->hosts_reached >> receiver & 1))
            event->hops[receiver] = event->hops[sender] + 1;
        event->hosts_reached |= UINT32_C(1) << receiver;
    }
}
