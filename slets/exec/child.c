#include "slets/exec/child.h"

#include "base/clock.h"
#include "slets/plugins/script.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE (50 * MILLISECOND) /* Between SIGTERM and SIGKILL. Every slet waits for it. */
#define SPACES " \t\r\n"

enum {
    REPORT = CHILD_STREAMS, /* A pipe that carries errno if the program cannot be run. */
    PIPES,
};

/* Moves one word, without its quotes, from `*text` to `*out`. False if a quote stays open. */
static bool take_quoted_word(const char **text, char **out)
{
    char quote = 0;
    for (; **text && (quote || !strchr(SPACES, **text)); ++*text) {
        if (**text == quote)
            quote = 0;
        else if (!quote && (**text == '\'' || **text == '"'))
            quote = **text;
        else
            *(*out)++ = **text;
    }
    *(*out)++ = '\0';
    return !quote;
}

static bool is_shell_operator(const char *text)
{
    size_t size = strspn(text, "|&;<>");
    return size && size == strcspn(text, SPACES);
}

rn_status program_type(struct setting *setting, struct pool *pool, struct error *error)
{
    const char *text = setting->text;
    struct program *program = POOL_NEW(pool, struct program);
    program->words = pool_zeroed(pool, (strlen(text) / 2 + 2) * sizeof *program->words);
    char **word = program->words, *out = pool_zeroed(pool, strlen(text) + 1);
    while (*(text += strspn(text, SPACES))) {
        if (is_shell_operator(text))
            return FAIL(error, RN_INVALID,
                        "only a shell knows %c; put it in quotes, or write sh -c '...'", *text);
        *word++ = out;
        if (!take_quoted_word(&text, &out))
            return FAIL(error, RN_INVALID, "a quote is never closed; close it");
    }
    if (word == program->words)
        return FAIL(error, RN_INVALID, "it is empty; name a program");

    struct setting folder = {.text = ".", .place = setting->place};
    struct setting file = {.text = program->words[0], .place = setting->place};
    rn_status status = path_type(&folder, pool, error);
    if (status == RN_OK && strchr(file.text, '/'))
        status = script_type(&file, pool, error);
    program->folder = folder.text;
    setting->digest = file.digest;
    setting->compiled = program;
    return status;
}

/* Between fork() and exec, so it takes no lock and allocates nothing. */
static _Noreturn void become(const struct program *program, int pipes[PIPES][2], pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);

    /* First out of the way, as any of them may have the number that another is to get. */
    int ends[PIPES];
    for (int i = 0; i < PIPES; i++)
        ends[i] = fcntl(pipes[i][i != CHILD_INPUT], F_DUPFD, PIPES);
    for (int i = 0; i < PIPES; i++)
        dup3(ends[i], i, i == REPORT ? O_CLOEXEC : 0);
    closefrom(PIPES);

    if (chdir(program->folder) == 0)
        execvp(program->words[0], program->words);
    int failure = errno;
    _exit(write(REPORT, &failure, sizeof failure) < 0 ? 126 : 127);
}

rn_status child_start(struct child *child, const struct program *program, struct error *error)
{
    int pipes[PIPES][2], made = 0;
    while (made < PIPES && pipe2(pipes[made], O_CLOEXEC) == 0)
        made++;
    pid_t parent = getpid(), id = made == PIPES ? fork() : -1;
    if (id == 0)
        become(program, pipes, parent);

    int failure = id < 0 ? errno : 0;
    for (int i = 0; i < made; i++) {
        int ours = pipes[i][i == CHILD_INPUT];
        close(pipes[i][i != CHILD_INPUT]);
        if (id > 0 && i != REPORT) {
            fcntl(ours, F_SETFL, O_NONBLOCK);
            child->pipes[i] = ours;
            continue;
        }
        while (id > 0 && read(ours, &failure, sizeof failure) < 0 && errno == EINTR)
            continue;
        close(ours);
    }
    child->id = id > 0 ? id : 0;
    if (!failure)
        return RN_OK;
    child_end(child);
    return FAIL(error, RN_INVALID, "cannot run %s: %s; %s", program->words[0], strerror(failure),
                failure == EACCES ? "make it executable with chmod +x"
                                  : "name a program on $PATH, or one beside the config as ./NAME");
}

void child_close(struct child *child, enum stream stream)
{
    if (child->pipes[stream] >= 0)
        close(child->pipes[stream]);
    child->pipes[stream] = -1;
}

/* It is not reaped here, so its number cannot pass to a stranger before its group is killed. */
bool child_has_exited(const struct child *child)
{
    siginfo_t news = {0};
    return waitid(P_PID, (id_t)child->id, &news, WEXITED | WNOHANG | WNOWAIT) != 0 || news.si_pid;
}

int child_end(struct child *child)
{
    int status = 0;
    if (!child->id)
        return status;
    for (enum stream stream = CHILD_INPUT; stream < CHILD_STREAMS; stream++)
        child_close(child, stream);
    kill(-child->id, SIGTERM);
    for (int64_t end = clock_steady() + GRACE; !child_has_exited(child) && clock_steady() < end;)
        clock_sleep_until(clock_steady() + MILLISECOND);
    kill(-child->id, SIGKILL);
    kill(child->id, SIGKILL); /* It may have left its group. */
    while (waitpid(child->id, &status, 0) < 0 && errno == EINTR)
        continue;
    child->id = 0;
    return status;
}
