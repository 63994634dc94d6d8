/* The manual, held against the program by the scripts in tests/docs/. */
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>

#define PYTHON "/usr/bin/python3", "-B"
#define APART "unshare", "--map-root-user", "--net"

TestSuite(docs, .timeout = 120);

static void review(const char *check)
{
    process_run(ARGS(PYTHON, "tests/docs/review.py", check, built("runnel"), scratch_path("")),
                NULL);
}

Test(docs, command_lines_use_real_commands_and_options)
{
    review("commands");
}

Test(docs, configs_pass_the_check)
{
    review("configs");
}

Test(docs, examples_in_c_compile)
{
    review("c");
}

/* Gives all that the page's commands printed. */
static const char *follow(const char *page)
{
    struct process trial = process_start(ARGS(APART, "true"), NULL);
    if (process_wait(&trial).status != 0)
        cr_skip_test("cannot make namespaces: %s", process_err(&trial));
    struct process reader = process_start(
        ARGS(APART, PYTHON, "tests/docs/follow.py", page, built(""), scratch_path("")), NULL);
    while (process_is_running(&reader)) /* It has a limit of its own, for each command. */
        await_again(&(int64_t){0});
    return process_finish(reader);
}

Test(docs, the_readme_runs)
{
    follow("README.md");
}

Test(docs, the_tutorial_for_a_house_runs)
{
    follow("docs/home-sensors.md");
}

Test(docs, the_tutorial_for_a_family_runs)
{
    assert_contains(follow("docs/family-feeds.md"), "Rösti on Sunday");
}

Test(docs, the_tutorial_for_a_community_runs)
{
    assert_contains(follow("docs/community.md"), "revoked");
}

Test(docs, the_tutorial_for_an_application_runs)
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("its program is built without the sanitizers that this librunnel needs");
#endif
    follow("docs/application.md");
}

Test(docs, the_tutorial_on_gnss_runs)
{
    assert_contains(follow("docs/gnss.md"), "<gml:");
}

Test(docs, the_tutorial_on_streamlines_runs)
{
    follow("docs/streamlines.md");
}

Test(docs, the_examples_for_http_run)
{
    assert_contains(follow("docs/http.md"), "\"seq\":1");
}

/* What `make` would run for a target, with no variable given. */
static const char *recipe(const char *target)
{
    return process_run(ARGS("env", "-i", "PATH=/usr/bin:/bin", "make", "-n", "MAKE=true",
                            scratch_printf("BUILD=%s", scratch_path("build")), target),
                       NULL);
}

Test(docs, the_long_runs_are_as_long_as_their_pages_say)
{
    assert_contains(recipe("fuzz"), "/fuzz '300' ");
    assert_contains(recipe("sim"), "/sim '1' '500' '10000'");
    assert_contains(recipe("churn"), "/churn '200' '60' '1'");
    assert_contains(recipe("road"), "road most '1' '100' '60'");
    assert_contains(recipe("faults"), "run.py '26' '1'");
}
