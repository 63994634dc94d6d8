#include "tests/churn/fleet.h"

#include "base/memory.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SITE_SIZE = 8,
    REGION_SIZE = 5 * SITE_SIZE,
};

/* The graph */

static size_t lesser(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool dials(const struct fleet *fleet, size_t from, size_t to)
{
    return fleet->dials[from * fleet->count + to];
}

static bool are_linked(const struct fleet *fleet, size_t a, size_t b)
{
    return dials(fleet, a, b) || dials(fleet, b, a);
}

static void draw_link(struct fleet *fleet, size_t from, size_t to)
{
    if (from != to && !are_linked(fleet, from, to)) {
        fleet->dials[from * fleet->count + to] = true;
        fleet->link_count++;
    }
}

/* Cuts the members from `first` into parts, and links each part to the next and to the one after,
 * round a ring. Any member of a part may be the one that has the link. */
static void draw_ring(struct fleet *fleet, size_t first, size_t size, size_t part_size,
                      struct dice *dice)
{
    size = lesser(size, fleet->count - first);
    size_t parts = (size + part_size - 1) / part_size;
    for (size_t part = 0; part < parts; part++) {
        for (size_t step = 1; step <= 2 && step < parts; step++) {
            size_t from = part * part_size, to = (part + step) % parts * part_size;
            from += dice_below(dice, lesser(part_size, size - from));
            to += dice_below(dice, lesser(part_size, size - to));
            draw_link(fleet, first + from, first + to);
        }
    }
}

static void draw_graph(struct fleet *fleet, struct dice *dice)
{
    for (size_t site = 0; site < fleet->count; site += SITE_SIZE)
        draw_ring(fleet, site, SITE_SIZE, 1, dice);
    for (size_t region = 0; region < fleet->count; region += REGION_SIZE)
        draw_ring(fleet, region, REGION_SIZE, SITE_SIZE, dice);
    draw_ring(fleet, 0, fleet->count, REGION_SIZE, dice);
}

/* The processes */

/* A broker can listen on a port that is bound in this way, but the system gives it to no other. */
static void reserve_port(struct member *member)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int held = member->reservation = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (held < 0 || bind(held, (struct sockaddr *)&address, size) != 0 ||
        setsockopt(held, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        getsockname(held, (struct sockaddr *)&address, &size) != 0)
        fail("no free port on loopback: %s\n", strerror(errno));
    snprintf(member->endpoint, sizeof member->endpoint, "tcp://127.0.0.1:%d",
             ntohs(address.sin_port));
}

struct config_path {
    char text[24];
};

static struct config_path config_of(const struct member *member)
{
    struct config_path path;
    snprintf(path.text, sizeof path.text, "%s.xml", member->name);
    return path;
}

static void write_config(const struct fleet *fleet, size_t index)
{
    const struct member *member = &fleet->members[index];
    struct buffer links = {0};
    for (size_t peer = 0; peer < fleet->count; peer++)
        if (dials(fleet, index, peer))
            buffer_printf(&links, "  <link to=\"%s\"/>\n", fleet->members[peer].endpoint);
    file_printf(config_of(member).text,
                "<runnel><broker name=\"%s\" cluster=\"%s\" listen=\"%s\">\n%s</broker></runnel>\n",
                member->name, member->cluster, member->endpoint, buffer_string(&links));
    buffer_release(&links);
}

static void launch(struct member *member)
{
    struct process *process = &member->process;
    *process = process_start(COMMAND("runnel", "run", config_of(member).text), -1);
    char log[sizeof process->log];
    snprintf(log, sizeof log, "%s-%u.log", member->name, ++member->starts);
    if (rename(process->log, log) == 0)
        memcpy(process->log, log, sizeof log);
}

struct fleet fleet_start(size_t count, struct dice *dice)
{
    struct fleet fleet = {.members = memory_zeroed(count * sizeof *fleet.members),
                          .count = count,
                          .dials = memory_zeroed(count * count * sizeof *fleet.dials)};
    for (unsigned i = 0; i < count; i++) {
        struct member *member = &fleet.members[i];
        snprintf(member->name, sizeof member->name, "b%u", i);
        snprintf(member->cluster, sizeof member->cluster, "r%u/s%u", i / REGION_SIZE,
                 i / SITE_SIZE);
        reserve_port(member);
    }
    draw_graph(&fleet, dice);
    for (size_t i = 0; i < count; i++) {
        write_config(&fleet, i);
        launch(&fleet.members[i]);
    }
    return fleet;
}

static bool has_its_links(const struct fleet *fleet, size_t index)
{
    struct buffer log = file_read(fleet->members[index].process.log);
    bool has_all = true;
    for (size_t i = 0; i < fleet->count && has_all; i++) {
        if (!are_linked(fleet, index, i))
            continue;
        char line[80];
        snprintf(line, sizeof line, "link to %s/%s is up", fleet->members[i].cluster,
                 fleet->members[i].name);
        has_all = strstr(buffer_string(&log), line);
    }
    buffer_release(&log);
    return has_all;
}

bool fleet_is_linked(const struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        if (!has_its_links(fleet, i))
            return false;
    return true;
}

void fleet_check(const struct fleet *fleet)
{
    for (const struct member *member = fleet->members; member < fleet->members + fleet->count;
         member++) {
        int status;
        if (!member->is_struck && waitpid(member->process.pid, &status, WNOHANG) > 0)
            fail("%s ended unasked (%s); see %s\n", member->name,
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited",
                 member->process.log);
    }
}

/* A struck broker is not reaped until it is restored, so its id stays ours to signal. */
void member_strike(struct member *member, enum fault fault)
{
    static const int signals[] = {[KILL] = SIGKILL, [STOP] = SIGTERM, [SUSPEND] = SIGSTOP};
    kill(member->process.pid, signals[fault]);
    member->is_struck = true;
    member->fault = fault;
}

void member_restore(struct member *member)
{
    member->is_struck = false;
    if (member->fault == SUSPEND) {
        kill(member->process.pid, SIGCONT);
        return;
    }
    if (member->fault == STOP)
        process_await_success(&member->process);
    else
        process_stop(&member->process, SIGKILL);
    launch(member);
}

void fleet_end(struct fleet *fleet)
{
    /* All at once, or the survivors would route round each death in turn. */
    for (size_t i = 0; i < fleet->count; i++)
        kill(fleet->members[i].process.pid, SIGKILL);
    for (size_t i = 0; i < fleet->count; i++) {
        waitpid(fleet->members[i].process.pid, NULL, 0);
        close(fleet->members[i].reservation);
    }
    free(fleet->members);
    free(fleet->dials);
    *fleet = (struct fleet){0};
}
