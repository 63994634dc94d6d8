/* A program that the node runs, and the pipes to it. */
#pragma once

#include "base/descriptor.h"

#include <sys/types.h>

struct program {
    char **words; /* Ends with NULL. */
    const char *folder;
};

/* A command line, as a `struct program` in `compiled`. No shell ever sees it. */
property_type program_type;

enum stream {
    CHILD_INPUT,
    CHILD_OUTPUT,
    CHILD_ERRORS,
    CHILD_STREAMS,
};

struct child {
    pid_t id;                 /* 0 if there is none. It leads a process group of its own. */
    int pipes[CHILD_STREAMS]; /* Our ends, which never block; -1 once closed. */
};

/* The system kills the child when the calling thread ends. */
rn_status child_start(struct child *child, const struct program *program, struct error *error);

void child_close(struct child *child, enum stream stream);
bool child_has_exited(const struct child *child);

/* Ends it and its group, closes the pipes, and returns its status as waitpid() gives it. */
int child_end(struct child *child);
