/* The rules that can only be checked afterwards, against what the cables really did. */
#include "tests/sim/ledger.h"

#include <inttypes.h>

/* How far a notice may be from its loss: from the time when the event was accepted, or else from
 * the time for which its broker was out of reach. */
#define NOTICE_EARLY (500 * MILLISECOND)
#define NOTICE_LATE (3500 * MILLISECOND)

/* How long a broker may save up the acknowledgement of a publisher that it had paused. */
#define ACKNOWLEDGED_WITHIN (20 * MILLISECOND)

enum {
    APART = UINT8_MAX / 2
};

/* A time in which the settled connections stay the same. */
struct era {
    int64_t from, until;
    uint8_t distance[HOSTS_MAX][HOSTS_MAX];
};

struct audit {
    struct ledger *ledger;
    struct buffer eras;
};

static struct era survey(const struct world *world, int64_t from)
{
    struct era era = {.from = from, .until = NEVER};
    memset(era.distance, APART, sizeof era.distance);
    array_each (spell, &world->spells, struct spell) {
        int64_t settled = spell->from + SETTLED_AFTER;
        int64_t change = settled > from ? settled : spell->until;
        size_t a = spell->cable->hosts[0]->index, b = spell->cable->hosts[1]->index;
        if (settled <= from && from < spell->until)
            era.distance[a][b] = era.distance[b][a] = 1;
        if (change > from && change < era.until)
            era.until = change;
    }
    for (size_t by = 0; by < world->host_count; by++) {
        era.distance[by][by] = 0;
        for (size_t a = 0; a < world->host_count; a++) {
            for (size_t b = 0; b < world->host_count; b++) {
                if (era.distance[a][by] + era.distance[by][b] < era.distance[a][b])
                    era.distance[a][b] = era.distance[a][by] + era.distance[by][b];
            }
        }
    }
    return era;
}

static const struct era *era_at(const struct audit *audit, int64_t time)
{
    const struct era *era = (const struct era *)audit->eras.data;
    while (era->until <= time)
        era++;
    return era;
}

/* The calm in which the event had time to get everywhere, or NULL. */
static const struct calm *calm_at(const struct ledger *ledger, int64_t time)
{
    array_each (calm, &ledger->calms, struct calm) {
        if (calm->from <= time && time <= calm->until - PROMPTLY)
            return calm;
    }
    return NULL;
}

/* What a subscription is owed for an event that it wants. */
struct debt {
    bool is_owed;
    bool is_in_reach, is_calm;
    int64_t from, until; /* When a notice may stand in for it. */
};

static struct debt debt_for(const struct audit *audit, const struct account *account,
                            const struct publication *event)
{
    int64_t time = event->accepted;
    bool may_be_earlier =
        event->sent <= account->confirmed && time - ACKNOWLEDGED_WITHIN <= account->confirmed;
    if (time == NEVER || may_be_earlier || time >= account->ended || !account_wants(account, event))
        return (struct debt){0};

    int64_t since =
        account->confirmed > event->host_known_since ? account->confirmed : event->host_known_since;
    const struct era *now = era_at(audit, time), *before = now, *after = now;
    while (before->distance[event->host][account->host] == APART) {
        if (before->from <= since)
            return (struct debt){0};
        before--;
    }
    while (after->distance[event->host][account->host] == APART && after->until != NEVER)
        after++;

    struct debt debt = {.is_in_reach = before == now};
    debt.is_calm = debt.is_in_reach && calm_at(audit->ledger, time);
    debt.from = (debt.is_in_reach ? time : before->until) - NOTICE_EARLY;
    debt.until = (debt.is_in_reach ? time : after->from) + NOTICE_LATE;
    array_each (silence, &audit->ledger->silences, int64_t) {
        if (*silence < debt.until && debt.until < *silence + NOTICE_LATE)
            debt.until = *silence + NOTICE_LATE; /* It may have swallowed the notice. */
    }
    int64_t stays_until = debt.is_calm ? time + PROMPTLY : debt.until;
    debt.is_owed = account->is_slow ? account->ended == NEVER : account->ended > stays_until;
    return debt;
}

/* A notice with a count covers only that many events. */
static bool cover(struct account *account, struct debt debt)
{
    struct notice *counted = NULL;
    array_each (notice, &account->notices, struct notice) {
        if (notice->until < debt.from || notice->from > debt.until)
            continue;
        if (notice->gap == RN_GAP_UNKNOWN)
            return true;
        if (!counted && notice->count)
            counted = notice;
    }
    if (counted)
        counted->count--;
    return counted != NULL;
}

static void note_recovery(struct ledger *ledger, int64_t lost_at)
{
    array_each (calm, &ledger->calms, struct calm) {
        int64_t *slowest = &ledger->tally.slowest_recovery[calm->was_silent];
        if (lost_at < calm->from && lost_at - calm->disturbed > *slowest)
            *slowest = lost_at - calm->disturbed;
    }
}

static void audit_losses(const struct audit *audit, struct account *account)
{
    struct ledger *ledger = audit->ledger;
    for (size_t number = 0; number < ledger->tally.events; number++) {
        const struct publication *event = ledger_event(ledger, number);
        struct debt debt =
            account_has(account, number) ? (struct debt){0} : debt_for(audit, account, event);
        if (!debt.is_owed)
            continue;
        ledger->tally.losses++;
        if (debt.is_in_reach && !account->is_slow)
            note_recovery(ledger, event->accepted);
        bool is_calm = debt.is_calm && !account->is_slow;
        if (is_calm || !cover(account, debt))
            ledger_fail(ledger, "%s at b%zu lost e%zu, accepted by b%zu at %.6f, %s", account->name,
                        account->host, number, event->host, in_seconds(event->accepted),
                        is_calm ? "while all was calm" : "and no notice covers it");
    }
}

/* Before any count has been used to cover a loss. */
static void audit_notices(struct ledger *ledger, const struct account *account)
{
    uint64_t exact = 0, absent = 0;
    array_each (notice, &account->notices, struct notice) {
        exact += notice->gap == RN_GAP_EXACT ? notice->count : 0;
        array_each (calm, &ledger->calms, struct calm) {
            if (calm->from <= notice->from && notice->until < calm->until &&
                !(account->is_slow && notice->gap == RN_GAP_EXACT))
                ledger_fail(ledger, "%s got a gap notice at %.6f, while all was calm",
                            account->name, in_seconds(notice->until));
        }
    }
    for (size_t number = 0; exact && number < ledger->tally.events; number++)
        absent +=
            !account_has(account, number) && account_wants(account, ledger_event(ledger, number));
    if (exact > absent)
        ledger_fail(ledger, "%s was told of exactly %" PRIu64 " lost events, but lacks %" PRIu64,
                    account->name, exact, absent);
}

static void audit_confirmation(struct ledger *ledger, const struct account *account)
{
    int64_t waited_until =
        account->confirmed < account->ended ? account->confirmed : account->ended;
    array_each (calm, &ledger->calms, struct calm) {
        int64_t due = (account->asked > calm->from ? account->asked : calm->from) + PROMPTLY;
        if (due <= calm->until && waited_until > due)
            ledger_fail(ledger, "%s, asked for at %.6f, was not confirmed by %.6f", account->name,
                        in_seconds(account->asked), in_seconds(due));
    }
    if (account->confirmed != NEVER &&
        account->confirmed - account->asked > ledger->tally.slowest_confirmation)
        ledger->tally.slowest_confirmation = account->confirmed - account->asked;
}

/* A job that any member was owed must be done by some member, or reported to some member. */
static void audit_job(const struct audit *audit, size_t number, unsigned group)
{
    struct ledger *ledger = audit->ledger;
    const struct publication *event = ledger_event(ledger, number);
    struct debt debt = {0};
    ledger->tally.jobs += event->is_done[group];
    array_each (member, &ledger->accounts, struct account *) {
        if (!event->is_done[group] && (*member)->group == group && !debt.is_owed)
            debt = debt_for(audit, *member, event);
    }
    array_each (member, &ledger->accounts, struct account *) {
        if (debt.is_owed && !debt.is_calm && (*member)->group == group && cover(*member, debt))
            return;
    }
    if (debt.is_owed)
        ledger_fail(ledger, "group %u neither did nor heard of e%zu, accepted by b%zu at %.6f",
                    group, number, event->host, in_seconds(event->accepted));
}

static void audit_path(const struct audit *audit, size_t number)
{
    struct ledger *ledger = audit->ledger;
    const struct publication *event = ledger_event(ledger, number);
    const struct era *era = era_at(audit, event->accepted);
    uint32_t interested = 0;
    bool may_outrun_news = false; /* Of a new member, within that member's cluster. */
    array_each (each, &ledger->accounts, struct account *) {
        const struct account *account = *each;
        if (account->asked > event->accepted + PROMPTLY ||
            account->ended < event->accepted - PROMPTLY || !account_wants(account, event))
            continue;
        interested |= UINT32_C(1) << account->host;
        if (account->ended < event->accepted + PROMPTLY)
            return; /* It may have met the news of that on its way, and stopped or turned back. */
        may_outrun_news |= account->group && account->confirmed > event->accepted;
    }
    if (event->crossed_twice)
        ledger_fail(ledger, "e%zu crossed a link twice", number);
    if (!may_outrun_news && event->hosts_reached & ~event->hosts_left & ~interested)
        ledger_fail(ledger, "e%zu went where nobody wanted it", number);

    for (size_t host = 0; host < ledger->world->host_count; host++) {
        unsigned fewest = era->distance[event->host][host];
        if (!((event->hosts_reached & interested) >> host & 1))
            continue;
        if (ledger->is_flat && event->hops[host] != fewest)
            ledger_fail(ledger, "e%zu took %u links to b%zu, where %u would do", number,
                        event->hops[host], host, fewest);
        ledger->tally.hops += ledger->is_flat ? 0 : event->hops[host];
        ledger->tally.fewest_hops += ledger->is_flat ? 0 : fewest;
    }
}

void ledger_audit(struct ledger *ledger)
{
    struct audit audit = {.ledger = ledger};
    for (struct era era = {0}; era.until != NEVER;) {
        era = survey(ledger->world, era.until);
        ARRAY_APPEND(&audit.eras, era);
    }
    array_each (account, &ledger->accounts, struct account *) {
        audit_confirmation(ledger, *account);
        audit_notices(ledger, *account);
        if (!(*account)->group)
            audit_losses(&audit, *account);
    }
    for (size_t number = 0; number < ledger->tally.events; number++) {
        for (unsigned group = 1; group <= GROUP_COUNT; group++)
            audit_job(&audit, number, group);
        if (calm_at(ledger, ledger_event(ledger, number)->accepted))
            audit_path(&audit, number);
    }
    buffer_release(&audit.eras);
}
