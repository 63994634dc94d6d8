#include "tests/bench/trials/flow.h"

/* After whatever the server still had to do in the background. */
static double settled_memory(const struct server *server)
{
    clock_sleep_until(clock_steady() + STEADY);
    return process_memory(&server->process, "VmRSS");
}

struct figures measure_idle_memory(const struct entry *entry)
{
    struct server server = entry->driver->start();
    double idle = settled_memory(&server);
    for (uint64_t i = 0; i < entry->trial->count; i++)
        entry->driver->connect_idle(server.port);
    return (struct figures){{idle, (settled_memory(&server) - idle) / (double)entry->trial->count}};
}

/* A second subscriber keeps reading, and must lose nothing. The first stretch outlasts the pause
 * that the stuck one may cause, and fills its queue. */
struct figures measure_stuck_subscriber(const struct entry *entry)
{
    struct server server = entry->driver->start();
    entry->driver->subscribe(entry->driver->connect(server.port), TOPIC, NULL);
    struct flow *flow = flow_open(entry, (struct chain){server.port, server.port});
    flow_run(flow, 3 * SECOND);
    double early = process_memory(&server.process, "VmHWM");
    flow_run(flow, 6 * SECOND);
    return (struct figures){{early, process_memory(&server.process, "VmHWM")}};
}
