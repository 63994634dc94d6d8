/* `exec`: any program as a source, a processor or a sink, by JSON Lines on its stdin and stdout. */
#include "base/clock.h"
#include "base/json/write.h"
#include "base/text.h"
#include "channels/topic.h"
#include "connectors/files/event_json.h"
#include "slets/exec/child.h"
#include "slets/slet.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

/* Its exit mostly shows as the end of its output, but a child of its own may hold that open. */
#define LOOK_SOON (5 * MILLISECOND)
#define LOOK_LATER (500 * MILLISECOND)

enum {
    BACKLOG_SIZE = 128 * KIB,
    READ_SIZE = 64 * KIB,
    LOG_LINE_SIZE = 1 * KIB,
};

/* The start of a line whose end has not come. */
struct partial {
    struct buffer text;
    bool is_cut; /* It was too long, and the rest of it is skipped. */
};

struct state {
    struct child child;
    int events; /* An epoll of the pipes, which come and go while the runtime watches this. */
    bool has_envelopes, is_finishing;
    bool may_exit; /* It has been told that its input is over. */

    struct items *held;  /* Not all of these are written yet. */
    struct buffer lines; /* One for each. */
    size_t items_written, bytes_written;
    uint64_t given, answered; /* Items and lines, since the program was started. */

    struct partial partials[CHILD_STREAMS];
    struct event_json reading;
    struct items *out;
};

enum {
    COMMAND,
    FORMAT,
    TOPIC,
};

static rn_status plain_topic_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    return topic_check(bytes_of(setting->text), error);
}

#define COMMON_PROPERTIES                                                                          \
    [COMMAND] = {"command", program_type, "a program and its arguments", .required = true,         \
                 .is_fixed = true},                                                                \
    [FORMAT] = {"format", text_type, "jsonl for payloads, or events for whole events",             \
                .fallback = "jsonl", .choices = NAMES("jsonl", "events")}

static const struct property sink_properties[] = {COMMON_PROPERTIES, {0}};
static const struct property properties[] = {
    COMMON_PROPERTIES,
    [TOPIC] = {"topic", plain_topic_type, "the topic of what it prints", .fallback = "exec"},
    {0},
};

static const struct program *program_of(const struct slet *slet)
{
    return slet->settings[COMMAND].compiled;
}

static rn_status start(struct slet *slet, struct error *error)
{
    struct state *state = slet->state;
    state->given = state->answered = 0;
    state->may_exit = !slet->inputs;
    rn_status status = child_start(&state->child, program_of(slet), error);
    if (status == RN_OK && !slet->inputs)
        child_close(&state->child, CHILD_INPUT);
    return status;
}

static rn_status open_exec(struct slet *slet, struct error *error)
{
    struct state *state = slet->state;
    state->has_envelopes = strcmp(slet->settings[FORMAT].text, "events") == 0;
    state->events = epoll_create1(EPOLL_CLOEXEC);
    if (state->events < 0)
        return FAIL(error, RN_FAILED, "cannot wait for a program: %s", strerror(errno));
    rn_status status = slet_watch(slet, state->events, error);
    return status == RN_OK ? start(slet, error) : status;
}

/* To the program */

static void report_load(struct slet *slet)
{
    const struct state *state = slet->state;
    bool is_pending = state->held || (state->is_finishing && state->child.id);
    enum load load = is_pending ? LOAD_PENDING : LOAD_NONE;
    slet_set_load(slet, state->lines.size >= BACKLOG_SIZE ? LOAD_BACKLOGGED : load,
                  state->held ? state->held->count - state->items_written : 0);
}

static bool append_line(struct state *state, const struct event *item)
{
    if (state->has_envelopes)
        event_json_write(&state->lines, item, NULL);
    else if (json_is_valid(item->payload))
        json_write_compact(&state->lines, item->payload);
    else if (utf8_valid_size(item->payload) == item->payload.size)
        json_write_string(&state->lines, item->payload);
    else
        return false;
    buffer_append_byte(&state->lines, '\n');
    return true;
}

static void receive(struct slet *slet, size_t port, struct items *items)
{
    (void)port;
    struct state *state = slet->state;
    for (size_t i = 0; i < items->count; i++) {
        if (append_line(state, &items->events[i]))
            items_add(&state->held, &items->events[i]);
        else
            slet_reject(slet, 1, "the payload is not text; write format=\"events\" to pass it");
    }
    state->is_finishing = false;
    report_load(slet);
    slet_wake(slet);
}

static void write_some(struct slet *slet)
{
    struct state *state = slet->state;
    const char *rest = state->lines.data + state->bytes_written;
    ssize_t size =
        write(state->child.pipes[CHILD_INPUT], rest, state->lines.size - state->bytes_written);
    if (size < 0 && errno == EPIPE)
        child_close(&state->child, CHILD_INPUT);
    if (size <= 0)
        return;

    size_t count = 0;
    for (ssize_t i = 0; i < size; i++)
        count += rest[i] == '\n';
    state->given += count;
    state->items_written += count;
    state->bytes_written += (size_t)size;
    if (!slet->outputs)
        slet_count_out(slet, count);
    if (state->bytes_written == state->lines.size) {
        items_release(&state->held);
        state->lines.size = state->bytes_written = state->items_written = 0;
    }
}

/* From the program */

static rn_status parse_line(struct slet *slet, struct bytes line, struct event *item,
                            struct error *error)
{
    struct state *state = slet->state;
    struct file_record record = {.event.payload = line};
    if (state->has_envelopes) {
        record.event.payload = (struct bytes){0};
        if (event_json_read(&state->reading, line, NULL, &record, error) != RN_OK)
            return RN_INVALID;
    } else if (!json_is_valid(line)) {
        return FAIL(error, RN_INVALID, "it is not JSON: %.*s; print one value on each line",
                    (int)(line.size < 60 ? line.size : 60), line.data);
    }
    *item = record.event;
    item->published = slet_time(slet);
    item->time = record.has_time ? item->time : item->published;
    item->topic = item->topic.size ? item->topic : bytes_of(slet->settings[TOPIC].text);
    return event_check_size(item, error);
}

static void take_line(struct slet *slet, bool is_item, struct bytes line)
{
    struct state *state = slet->state;
    line.size -= line.size && line.data[line.size - 1] == '\r';
    if (line.size == 0)
        return;
    if (!is_item) {
        slet_log(slet, line);
        return;
    }
    struct event item;
    struct error error;
    state->answered++;
    if (!slet->inputs)
        slet_count_in(slet, 1);
    if (parse_line(slet, line, &item, &error) == RN_OK) {
        items_add(&state->out, &item);
    } else {
        error_prefix(&error, "line %" PRIu64 " from %s: ", state->answered,
                     program_of(slet)->words[0]);
        slet_reject(slet, 1, error.message);
    }
}

static void take_lines(struct slet *slet, enum stream stream, struct bytes text)
{
    struct state *state = slet->state;
    struct partial *partial = &state->partials[stream];
    bool is_item = stream == CHILD_OUTPUT && slet->outputs;
    size_t most = state->has_envelopes ? EVENT_JSON_MAX_SIZE : PAYLOAD_MAX_SIZE + sizeof "\r";
    for (struct reader rest = reader_of(text); rest.rest.size;) {
        const char *end = memchr(rest.rest.data, '\n', rest.rest.size);
        struct bytes part =
            read_fixed(&rest, end ? (size_t)(end - rest.rest.data) : rest.rest.size);
        if (!partial->is_cut)
            buffer_append(&partial->text, part);
        if (is_item && partial->text.size > most) {
            slet_reject(slet, 1, "the program printed a line that is too long for an item");
            partial->is_cut = true;
            partial->text.size = 0;
        }
        if (end || (!is_item && partial->text.size > LOG_LINE_SIZE)) {
            take_line(slet, is_item, buffer_bytes(&partial->text));
            read_fixed(&rest, end != NULL);
            partial->is_cut = false;
            partial->text.size = 0;
        }
    }
}

/* Returns whether there may be more at once. */
static bool read_some(struct slet *slet, enum stream stream)
{
    struct state *state = slet->state;
    char block[READ_SIZE];
    if (state->child.pipes[stream] < 0)
        return false;
    ssize_t size = read(state->child.pipes[stream], block, sizeof block);
    if (size > 0)
        take_lines(slet, stream, (struct bytes){block, (size_t)size});
    else if (size == 0)
        child_close(&state->child, stream);
    return size > 0;
}

/* Its life */

static enum progress take_exit(struct slet *slet)
{
    struct state *state = slet->state;
    int status = child_end(&state->child);
    for (enum stream stream = CHILD_OUTPUT; stream < CHILD_STREAMS; stream++)
        take_lines(slet, stream, bytes_of("\n"));
    slet_emit(slet, 0, &state->out);
    report_load(slet);
    if (status == 0 && state->may_exit)
        return slet->inputs ? SLET_BUSY : SLET_ENDED;

    struct buffer reason = {0};
    buffer_printf(&reason, "%s %s %d", program_of(slet)->words[0],
                  WIFSIGNALED(status) ? "was killed by signal" : "exited with status",
                  WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    if (state->given)
        buffer_printf(&reason,
                      ", and may have lost some of the %" PRIu64 " items that it was given",
                      state->given);
    if (state->given && slet->outputs)
        buffer_printf(&reason, " (it printed %" PRIu64 ")", state->answered);
    slet_crash(slet, buffer_string(&reason));
    buffer_release(&reason);
    return SLET_WAITING;
}

static void await(const struct state *state, enum stream stream, uint32_t wanted)
{
    struct epoll_event event = {.events = wanted | EPOLLONESHOT};
    int pipe = state->child.pipes[stream];
    if (pipe >= 0 && epoll_ctl(state->events, EPOLL_CTL_MOD, pipe, &event) != 0)
        epoll_ctl(state->events, EPOLL_CTL_ADD, pipe, &event);
}

static void feed(struct slet *slet)
{
    struct state *state = slet->state;
    if (state->held && state->child.pipes[CHILD_INPUT] >= 0)
        write_some(slet);
    if (state->held) {
        await(state, CHILD_INPUT, EPOLLOUT);
    } else if (state->is_finishing) {
        child_close(&state->child, CHILD_INPUT);
        state->may_exit = true;
    }
    report_load(slet);
}

static enum progress work(struct slet *slet)
{
    struct state *state = slet->state;
    struct error error;
    epoll_wait(state->events, (struct epoll_event[CHILD_STREAMS]){0}, CHILD_STREAMS, 0);

    /* Items can come after the end of input, by way of a loop or the broker. */
    if (!state->child.id && state->held && start(slet, &error) != RN_OK)
        slet_crash(slet, error.message);
    if (!state->child.id)
        return SLET_WAITING;

    bool has_exited = child_has_exited(&state->child); /* Asked first, so no output is missed. */
    bool may_emit = !slet_is_held_back(slet);
    if (!has_exited)
        feed(slet);
    bool has_more = read_some(slet, CHILD_ERRORS);
    has_more |= may_emit && read_some(slet, CHILD_OUTPUT);
    slet_emit(slet, 0, &state->out);
    if (has_more)
        return SLET_BUSY;
    if (has_exited && may_emit)
        return take_exit(slet);

    await(state, CHILD_ERRORS, EPOLLIN);
    if (may_emit)
        await(state, CHILD_OUTPUT, EPOLLIN);
    bool is_ending = state->child.pipes[CHILD_OUTPUT] < 0 && state->child.pipes[CHILD_ERRORS] < 0;
    slet_wake_after(slet, is_ending || !may_emit ? LOOK_SOON : LOOK_LATER);
    return SLET_WAITING;
}

static void finish(struct slet *slet)
{
    struct state *state = slet->state;
    state->is_finishing = true;
    report_load(slet);
    slet_wake(slet);
}

static void surrender(struct slet *slet, struct items **items)
{
    const struct state *state = slet->state;
    for (size_t i = state->items_written; state->held && i < state->held->count; i++)
        items_add(items, &state->held->events[i]);
}

static void close_exec(struct slet *slet)
{
    struct state *state = slet->state;
    if (state->child.id && state->given)
        slet_fail(slet,
                  "%s was stopped, and may have lost some of the %" PRIu64 " items that it "
                  "was given",
                  program_of(slet)->words[0], state->given);
    child_end(&state->child);
    if (state->events >= 0)
        close(state->events);
    items_release(&state->held);
    buffer_release(&state->lines);
    for (enum stream stream = CHILD_OUTPUT; stream < CHILD_STREAMS; stream++)
        buffer_release(&state->partials[stream].text);
    event_json_release(&state->reading);
}

#define RUNS                                                                                       \
    .state_size = sizeof(struct state), .open = open_exec, .work = work, .close = close_exec
#define FEEDS .receive = receive, .finish = finish, .surrender = surrender

const struct slet_kind exec_source = {
    .descriptor = {"exec", "Runs a program, and takes each line that it prints.", properties,
                   .outputs = NAMES("out")},
    RUNS,
};

const struct slet_kind exec_processor = {
    .descriptor = {"exec", "Passes items through a program, as lines of JSON.", properties,
                   NAMES("in"), NAMES("out")},
    RUNS,
    FEEDS,
};

const struct slet_kind exec_sink = {
    .descriptor = {"exec", "Gives items to a program, as lines of JSON.", sink_properties,
                   NAMES("in")},
    RUNS,
    FEEDS,
};
