#include "base/memory.h"
#include "tests/churn/ledger.h"

#include <criterion/criterion.h>

#define DELIVERED(...) ((const int[]){__VA_ARGS__, -1})
#define NO_NOTICE ((struct notice){0})

/* Events 0 to 5 are sent ten seconds apart, and arrive at once. The last round is event 5. */
static struct account audit(const int *delivered, struct notice notice)
{
    struct ledger ledger = {memory_zeroed(sizeof *ledger.publishers),
                            memory_zeroed(sizeof *ledger.subscribers), 1, 1,
                            .last_round = 50 * SECOND};
    for (int i = 0; i < 6; i++)
        book_sent(ledger.publishers, 10 * SECOND * i);
    for (; *delivered >= 0; delivered++)
        book_delivery(ledger.subscribers,
                      (struct delivery){10 * SECOND * *delivered, 0, (uint32_t)*delivered});
    if (notice.most)
        book_notice(ledger.subscribers, notice);
    struct account account = ledger_reconcile(&ledger);
    buffer_release(&account.findings);
    ledger_close(&ledger);
    return account;
}

#define EXPECT_FAULT(field, count, ...)                                                            \
    do {                                                                                           \
        struct account account = audit(__VA_ARGS__);                                               \
        cr_expect_eq(account.field, count);                                                        \
        cr_expect_not(account_is_clean(&account));                                                 \
    } while (0)

Test(ledger, a_complete_stream_is_clean)
{
    struct account account = audit(DELIVERED(0, 1, 2, 3, 4, 5), NO_NOTICE);
    cr_expect(account_is_clean(&account));
    cr_expect_eq(account.owed, 6);
    cr_expect_eq(account.delivered, 6);
}

Test(ledger, a_notice_at_the_place_of_a_loss_covers_it)
{
    struct account account = audit(DELIVERED(0, 3, 4, 5), (struct notice){30 * SECOND, 2});
    cr_expect(account_is_clean(&account));
    cr_expect_eq(account.covered, 2);
}

Test(ledger, a_silent_loss_is_caught_wherever_it_is)
{
    EXPECT_FAULT(unaccounted, 1, DELIVERED(1, 2, 3, 4, 5), NO_NOTICE);
    EXPECT_FAULT(unaccounted, 3, DELIVERED(0, 3, 5), NO_NOTICE);
    EXPECT_FAULT(unaccounted, 1, DELIVERED(0, 1, 2, 3, 4), NO_NOTICE);
}

Test(ledger, a_notice_that_is_early_late_or_too_small_covers_nothing)
{
    EXPECT_FAULT(unaccounted, 2, DELIVERED(0, 3, 4, 5), (struct notice){7 * SECOND, ANY_NUMBER});
    EXPECT_FAULT(unaccounted, 2, DELIVERED(0, 3, 4, 5), (struct notice){33 * SECOND, ANY_NUMBER});
    EXPECT_FAULT(unaccounted, 2, DELIVERED(0, 3, 4, 5), (struct notice){30 * SECOND, 1});
}

Test(ledger, duplicates_disorder_and_strays_are_caught_despite_a_notice)
{
    struct notice notice = {20 * SECOND, ANY_NUMBER};
    EXPECT_FAULT(duplicates, 1, DELIVERED(0, 1, 2, 2, 3, 4, 5), notice);
    EXPECT_FAULT(out_of_order, 1, DELIVERED(0, 2, 1, 3, 4, 5), notice);
    EXPECT_FAULT(strays, 1, DELIVERED(0, 1, 2, 3, 4, 5, 6), notice);
}

Test(ledger, the_last_round_allows_neither_loss_nor_notice)
{
    EXPECT_FAULT(unaccounted, 1, DELIVERED(0, 1, 2, 3, 4), (struct notice){49 * SECOND, 1});
    EXPECT_FAULT(notices_in_last_round, 1, DELIVERED(0, 1, 2, 3, 4, 5),
                 (struct notice){50 * SECOND, 1});
}
