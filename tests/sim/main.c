/* sim FIRST COUNT LARGEST [trace]: runs COUNT seeds from FIRST, then the scale report. */
#include "tests/sim/scale.h"
#include "tests/sim/trial.h"

#include <inttypes.h>

static int64_t longer(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static void add(struct tally *total, const struct tally *part)
{
    total->events += part->events;
    total->deliveries += part->deliveries;
    total->losses += part->losses;
    total->notices += part->notices;
    total->jobs += part->jobs;
    total->subscriptions += part->subscriptions;
    total->hops += part->hops;
    total->fewest_hops += part->fewest_hops;
    total->slowest_confirmation = longer(total->slowest_confirmation, part->slowest_confirmation);
    for (size_t i = 0; i < COUNT_OF(total->slowest_recovery); i++)
        total->slowest_recovery[i] = longer(total->slowest_recovery[i], part->slowest_recovery[i]);
}

static void print_tally(const struct tally *tally)
{
    printf("%" PRIu64 " events, %" PRIu64 " subscriptions, %" PRIu64 " deliveries, %" PRIu64
           " jobs done, %" PRIu64 " losses, %" PRIu64 " notices\n",
           tally->events, tally->subscriptions, tally->deliveries, tally->jobs, tally->losses,
           tally->notices);
    printf("Last loss after a trouble: %.2f s, or %.2f s with silence. "
           "Slowest confirmation: %.2f s.\n",
           in_seconds(tally->slowest_recovery[0]), in_seconds(tally->slowest_recovery[1]),
           in_seconds(tally->slowest_confirmation));
    if (tally->fewest_hops)
        printf("Paths in hierarchies were %.3f times as long as the shortest.\n",
               (double)tally->hops / (double)tally->fewest_hops);
}

static bool run_seeds(uint64_t first, uint64_t count, bool is_traced)
{
    struct tally total = {0};
    uint64_t failures = 0;
    for (uint64_t seed = first; seed - first < count; seed++) {
        struct outcome outcome = trial_run(seed, PLANT_NOTHING, is_traced);
        add(&total, &outcome.tally);
        if (count == 1)
            printf("Digest: %016" PRIx64 "\n", outcome.digest);
        if (*outcome.fault.message) {
            printf("FAILED: %s; repeat it with: make sim SEED=%" PRIu64 " TRACE=1\n",
                   outcome.fault.message, seed);
            failures++;
        }
    }
    printf("%" PRIu64 " of %" PRIu64 " seeds passed: ", count - failures, count);
    print_tally(&total);
    return failures == 0;
}

int main(int count, char **arguments)
{
    uint64_t numbers[3];
    for (int i = 0; i < (int)COUNT_OF(numbers); i++) {
        char *end = NULL;
        if (i + 1 < count && *arguments[i + 1] >= '0' && *arguments[i + 1] <= '9')
            numbers[i] = strtoull(arguments[i + 1], &end, 10);
        if (!end || *end) {
            fputs("sim: SEED, SEEDS and BROKERS must be whole numbers\n", stderr);
            return 2;
        }
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    bool passes = numbers[1] == 0 || run_seeds(numbers[0], numbers[1], count > 4);
    if (numbers[2] >= 100) {
        putchar('\n');
        passes &= scale_report(numbers[2]);
    }
    return !passes;
}
