/* `runnel discover` broadcasts, so every process here runs in a network namespace of the test's. */
#include "base/memory.h"
#include "tests/support/node.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/stat.h>

#define HOLD "sh", "-c", "echo held; exec sleep 300"

/* Two machines, 10.9.0.1 and 10.9.0.2, on one cable. Each is a process that holds a namespace. */
static struct process here, there;

static struct process start_on(const struct process *machine, const char *const *command)
{
    const char *words[24] = {"nsenter", "--target", scratch_printf("%d", machine->id),
                             "--user",  "--net",    "--preserve-credentials"};
    for (size_t i = 0; command[i]; i++) {
        cr_assert_lt(i + 7, COUNT_OF(words));
        words[i + 6] = command[i];
    }
    return process_start(words, NULL);
}

static struct outcome run_on(const struct process *machine, const char *const *command)
{
    struct process process = start_on(machine, command);
    return process_wait(&process);
}

static ino_t namespace_of(const char *process)
{
    struct stat status;
    cr_assert_eq(stat(scratch_printf("/proc/%s/ns/net", process), &status), 0);
    return status.st_ino;
}

static void await_machine(const struct process *machine)
{
    AWAIT(*process_out(machine) || !process_is_running(machine));
    if (!process_is_running(machine))
        cr_skip_test("cannot make a network namespace: %s", process_err(machine));
    cr_assert_neq(namespace_of(scratch_printf("%d", machine->id)), namespace_of("self"));
}

static void configure(const struct process *machine, const char *script)
{
    struct outcome outcome =
        run_on(machine, ARGS("sh", "-ec", scratch_printf("PATH=$PATH:/sbin; %s", script)));
    if (outcome.status != 0)
        cr_skip_test("cannot join two namespaces with veth: %s", outcome.err);
}

static void lay_cable(void)
{
    here = process_start(ARGS("unshare", "--map-root-user", "--net", HOLD), NULL);
    await_machine(&here);
    there = start_on(&here, ARGS("unshare", "--net", HOLD));
    await_machine(&there);
    const char *plug_in = "ip link set lo up; ip link set cable up; ip address add dev cable";
    configure(&here, scratch_printf("ip link add cable type veth peer name cable netns %d; %s %s",
                                    there.id, plug_in, "10.9.0.1/24"));
    configure(&there, scratch_printf("%s %s", plug_in, "10.9.0.2/24"));
}

static struct process broker_there(const char *name, const char *attributes, const char *inside)
{
    const char *config =
        scratch_write(name, scratch_printf("<runnel><broker name='%s' %s>%s</broker></runnel>",
                                           name, attributes, inside));
    struct process broker = start_on(&there, ARGS(built("runnel"), "run", config));
    process_await_err(&broker, " is ready");
    return broker;
}

static const char *discover_from(const struct process *machine)
{
    struct outcome outcome =
        run_on(machine, ARGS(built("runnel"), "discover", "--json", "--timeout", "400ms"));
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    return outcome.out;
}

#define HUB "{\"name\":\"hub\",\"cluster\":\"eu/zurich\",\"endpoint\":\"tcp://10.9.0.2:7001\"}"
#define LAB "{\"name\":\"lab\",\"cluster\":\"\",\"endpoint\":\"tcp://10.9.0.2:7002\"}"
#define DESK "{\"name\":\"desk\",\"cluster\":\"\",\"endpoint\":\"tcp://127.0.0.1:7460\"}"

Test(discovery, lists_once_each_broker_that_opted_in_with_an_endpoint_that_works)
{
    lay_cable();
    struct process brokers[] = {
        broker_there("desk", "", "<discovery/>"),
        broker_there("hub", "cluster='eu/zurich'",
                     "<discovery/><listen endpoint='tcp://*:7001' auth='none'/>"),
        broker_there("lab", "listen='tcp://127.0.0.1:7002'",
                     "<discovery/><listen endpoint='tcp://10.9.0.2:7002' auth='none'/>"),
        broker_there("shy", "", "<listen endpoint='tcp://*:7003' auth='none'/>"),
    };
    AWAIT(strcmp(discover_from(&here), "{\"brokers\":[" LAB "," HUB "]}\n") == 0);
    AWAIT(strcmp(discover_from(&there), "{\"brokers\":[" DESK "," LAB "," HUB "]}\n") == 0);
    AWAIT(strcmp(run_on(&here, ARGS(built("runnel"), "discover", "--timeout", "400ms")).out,
                 "NAME  CLUSTER    ENDPOINT\n"
                 "lab   -          tcp://10.9.0.2:7002\n"
                 "hub   eu/zurich  tcp://10.9.0.2:7001\n") == 0);

    struct outcome sent =
        run_on(&here, ARGS(built("runnel"), "pub", "--broker", "tcp://10.9.0.2:7001", "t", "hi"));
    cr_assert_eq(sent.status, 0, "%s", sent.err);
    for (size_t i = 0; i < COUNT_OF(brokers); i++) {
        struct outcome outcome = process_stop(&brokers[i], SIGTERM);
        cr_assert_eq(outcome.status, 0, "%s", outcome.err);
        cr_assert_eq(strstr(outcome.err, "listens only on loopback") != NULL, i == 0);
    }
}

Test(discovery, says_when_nobody_answers_and_when_there_is_no_network)
{
    lay_cable();
    struct outcome outcome = run_on(&here, ARGS(built("runnel"), "discover", "--timeout", "50ms"));
    cr_assert_eq(outcome.status, 0);
    cr_assert_str_eq(outcome.out, "");
    cr_assert_not_null(strstr(outcome.err, "no broker answered"));

    configure(&here, "ip link set lo down; ip link set cable down");
    outcome = run_on(&here, ARGS(built("runnel"), "discover"));
    cr_assert_eq(outcome.status, 1);
    cr_assert_not_null(strstr(outcome.err, "cannot broadcast"), "%s", outcome.err);
}
