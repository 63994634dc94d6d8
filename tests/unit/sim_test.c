#include "tests/sim/trial.h"

#include <criterion/criterion.h>
#include <inttypes.h>

static struct outcome must_pass(uint64_t seed)
{
    struct outcome outcome = trial_run(seed, PLANT_NOTHING, false);
    cr_assert_str_empty(outcome.fault.message, "%s; see: make sim SEED=%" PRIu64 " TRACE=1",
                        outcome.fault.message, seed);
    cr_assert_gt(outcome.tally.deliveries, 0);
    return outcome;
}

Test(sim, random_networks_keep_the_promises_through_their_troubles)
{
    uint64_t losses = 0;
    for (uint64_t seed = 1; seed <= 6; seed++)
        losses += must_pass(seed).tally.losses;
    cr_assert_gt(losses, 0, "the troubles were too mild to test anything");
}

/* Each of these seeds meets a case that few do. */

Test(sim, a_broker_that_returns_when_some_have_forgotten_it_gets_its_events)
{
    must_pass(50);
}

Test(sim, a_broker_is_not_forgotten_between_its_records_and_its_route)
{
    must_pass(1990);
}

Test(sim, events_for_a_cluster_s_former_id_are_a_gap)
{
    must_pass(7776);
}

Test(sim, a_seed_replays_exactly)
{
    uint64_t digest = trial_run(2, PLANT_NOTHING, false).digest;
    cr_assert_eq(trial_run(2, PLANT_NOTHING, false).digest, digest);
    cr_assert_neq(trial_run(4, PLANT_NOTHING, false).digest, digest);
}

/* A plant can fall where the rules excuse it, such as just before a subscriber leaves. */
static bool is_caught(enum plant plant, const char *words)
{
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct outcome outcome = trial_run(seed, plant, false);
        if (strstr(outcome.fault.message, words))
            return true;
    }
    return false;
}

Test(sim, the_audit_catches_a_planted_loss)
{
    cr_assert(is_caught(PLANT_LOSS, "while all was calm"));
}

Test(sim, the_audit_catches_a_planted_duplicate)
{
    cr_assert(is_caught(PLANT_DUPLICATE, "twice"));
}

Test(sim, the_audit_catches_losses_whose_notices_are_withheld)
{
    cr_assert(is_caught(PLANT_NO_NOTICES, "no notice covers it"));
}
