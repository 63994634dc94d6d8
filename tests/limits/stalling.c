/* A plug-in whose kinds stall until the file "go" exists, and one with a state of any size. */
#include <fcntl.h>
#include <poll.h>
#include <runnel/slet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOOK_MILLISECONDS = 20,
    BLOCK_SIZE = 1000,
};

static bool may_go(void)
{
    return access("go", F_OK) == 0;
}

static void append_line(const char *path, const void *text, size_t size)
{
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(file, "%.*s\n", (int)size, (const char *)text);
    close(file);
}

static void confirm_all(rn_slet *slet)
{
    size_t *deferred = rn_slet_state(slet);
    for (; *deferred && may_go(); --*deferred)
        rn_slet_confirm(slet, NULL);
    if (*deferred)
        rn_slet_set_timer(slet, LOOK_MILLISECONDS * INT64_C(1000000));
}

static void defer(rn_slet *slet, size_t port, const rn_event *item)
{
    (void)port;
    append_line("out", rn_event_payload(item), rn_event_size(item));
    rn_slet_defer(slet);
    ++*(size_t *)rn_slet_state(slet);
    rn_slet_set_timer(slet, 0);
}

static const rn_kind deferring = {
    .name = "deferring",
    .help = "Writes each item to the file \"out\", and is slow to confirm it.",
    .inputs = RN_NAMES("in"),
    .state_size = sizeof(size_t),
    .receive = defer,
    .timer = confirm_all,
};

static void pull(rn_slet *slet, rn_query *query)
{
    append_line("asked", "", 0);
    while (!may_go()) {
        if (poll(&(struct pollfd){query->closed, POLLIN, 0}, 1, LOOK_MILLISECONDS) > 0)
            return;
    }
    rn_slet_emit(slet, 0, NULL, "1", 1, NULL);
}

static const rn_kind pondering = {
    .name = "pondering",
    .help = "Adds a line to the file \"asked\" for each pull, and is slow to answer it.",
    .outputs = RN_NAMES("out"),
    .pull = pull,
};

static void resize(rn_slet *slet, size_t port, const rn_event *item)
{
    (void)port;
    *(size_t *)rn_slet_state(slet) = strtoul(rn_slet_evaluate(slet, "size"), NULL, 10);
    rn_slet_emit(slet, 0, NULL, rn_event_payload(item), rn_event_size(item), NULL);
}

static void save(rn_slet *slet)
{
    char block[BLOCK_SIZE];
    memset(block, 'x', sizeof block);
    for (size_t size = 0; size < *(size_t *)rn_slet_state(slet); size += sizeof block)
        rn_slet_save(slet, block, sizeof block);
}

static void restore(rn_slet *slet, const void *saved, size_t size)
{
    size_t sound = 0;
    while (sound < size && ((const char *)saved)[sound] == 'x')
        sound++;
    char line[64];
    snprintf(line, sizeof line, "restored %zu bytes", sound);
    rn_slet_log(slet, line);
}

static const rn_kind hoarding = {
    .name = "hoarding",
    .help = "Passes items on, and saves as many bytes as the last one's \"size\" says.",
    .inputs = RN_NAMES("in"),
    .outputs = RN_NAMES("out"),
    .state_size = sizeof(size_t),
    .receive = resize,
    .save = save,
    .restore = restore,
};

RN_PLUGIN(&deferring, &pondering, &hoarding);
