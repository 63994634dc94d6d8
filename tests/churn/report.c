#include "base/memory.h"
#include "tests/churn/run.h"

#include <inttypes.h>
#include <stdio.h>

static double seconds(int64_t duration)
{
    return (double)duration / SECOND;
}

/* Between a publisher and a subscriber whose own brokers were spared: the time to fail over. */
static int64_t longest_pause(const struct traffic *traffic, const struct wave *wave)
{
    const struct ledger *ledger = &traffic->ledger;
    int64_t longest = 0;
    for (size_t to = 0; to < ledger->subscriber_count; to++) {
        for (size_t from = 0; from < ledger->publisher_count; from++) {
            if (wave->victims[traffic->subscribers[to].broker] ||
                wave->victims[traffic->publishers[from].broker])
                continue;
            int64_t pause =
                ledger_longest_pause(&ledger->subscribers[to], from, wave->start, wave->recovered);
            longest = pause > longest ? pause : longest;
        }
    }
    return longest;
}

/* Returns whether the network recovered from them all. */
static bool report_waves(const struct run *run)
{
    bool recovered = true;
    puts("| Wave | Began (s) | Longest pause for others (s) | Recovery (s) |\n|---|--:|--:|--:|");
    for (const struct wave *wave = run->waves; wave; wave = wave->next) {
        printf("| %s | %.1f | %.2f | ", wave->name,
               seconds(wave->start - run->traffic.ledger.start),
               seconds(longest_pause(&run->traffic, wave)));
        if (wave->recovered == NEVER)
            puts("FAILED |");
        else
            printf("%.2f |\n", seconds(wave->recovered - wave->restored));
        recovered &= wave->recovered != NEVER;
    }
    return recovered;
}

static void report_memory(const struct fleet *fleet)
{
    double total = 0, most = 0;
    for (size_t i = 0; i < fleet->count; i++) {
        double peak = process_memory(&fleet->members[i].process, "VmHWM") / MIB;
        total += peak;
        most = peak > most ? peak : most;
    }
    printf("| Peak memory of a broker, mean (MiB) | %.1f |\n", total / (double)fleet->count);
    printf("| Peak memory of a broker, most (MiB) | %.1f |\n", most);
}

static void report_account(const struct account *account)
{
    const struct {
        const char *label;
        uint64_t count;
    } lines[] = {
        {"Events confirmed", account->events},
        {"Deliveries owed", account->owed},
        {"Delivered", account->delivered},
        {"Lost, and covered by a gap notice", account->covered},
        {"Unaccounted for", account->unaccounted},
        {"Delivered twice", account->duplicates},
        {"Delivered out of order", account->out_of_order},
        {"Delivered unasked", account->strays},
        {"Gap notices", account->notices},
        {"Deliveries owed in the last round", account->owed_in_last_round},
        {"Gap notices in the last round", account->notices_in_last_round},
    };
    puts("\n| Total | |\n|---|--:|");
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        printf("| %s | %" PRIu64 " |\n", lines[i].label, lines[i].count);
    printf("| Share delivered (%%) | %.2f |\n",
           100 * (double)account->delivered / (double)account->owed);
}

/* The findings name clients by number, and this leads from there to the logs. */
static void write_places(const char *path, const struct traffic *traffic)
{
    struct buffer text = {0};
    for (size_t i = 0; i < traffic->ledger.publisher_count; i++)
        buffer_printf(&text, "publisher %zu is at b%zu\n", i, traffic->publishers[i].broker);
    for (size_t i = 0; i < traffic->ledger.subscriber_count; i++)
        buffer_printf(&text, "subscriber %zu is at b%zu\n", i, traffic->subscribers[i].broker);
    file_printf(path, "%s", buffer_string(&text));
    buffer_release(&text);
}

bool run_report(const struct run *run)
{
    const struct ledger *ledger = &run->traffic.ledger;
    printf("%zu brokers, %zu links, %zu publishers and %zu subscribers.\n\n", run->fleet.count,
           run->fleet.link_count, ledger->publisher_count, ledger->subscriber_count);
    bool recovered = report_waves(run);
    struct account account = ledger_reconcile(ledger);
    report_account(&account);
    report_memory(&run->fleet);
    write_places("clients.txt", &run->traffic);

    bool passed = recovered && account_is_clean(&account);
    printf("\n%s%s\n", buffer_string(&account.findings),
           passed ? "Every event is accounted for." : "FAILED.");
    buffer_release(&account.findings);
    return passed;
}
