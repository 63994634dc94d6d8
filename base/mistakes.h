/* The mistakes in a user's files, gathered so that all of them can be reported at once. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    MISTAKES_MAX = 1000
};

struct place {
    const char *file;
    unsigned line;      /* 0 for the file as a whole. */
    const char *folder; /* Stands in for the file's own, if that is at another node. */
};

/* Where relative paths start, with its last slash. Empty for the current folder. */
struct bytes place_folder(struct place place);

/* Zeroed, it holds none. It borrows the names of files until mistakes_report(). */
struct mistakes {
    struct mistake *items;
    size_t count; /* Only the first MISTAKES_MAX are kept. */
};

__attribute__((format(printf, 3, 4))) void mistake_at(struct mistakes *mistakes, struct place place,
                                                      const char *format, ...);

typedef void mistake_taker(void *context, struct place place, const char *message);

/* Gives each, in order of file and line, and forgets them. Returns how many more were not kept. */
size_t mistakes_drain(struct mistakes *mistakes, mistake_taker *take, void *context);

/* The same, by appending "FILE:LINE: message\n" for each. */
void mistakes_report(struct mistakes *mistakes, struct buffer *report);

/* For what was not read from a file: fails with the first, without its place, and forgets them. */
rn_status mistakes_take_first(struct mistakes *mistakes, struct error *error);

/* The way out of an unknown name. Set `typed`, zero the rest, and offer each name that is known. */
struct alternatives {
    const char *typed;
    const char *nearest;
    size_t distance;
    char text[400];
};

void alternatives_offer(struct alternatives *alternatives, const char *name);

/* Either `did you mean "b"?` or `this version knows: a, b, c`. */
const char *alternatives_advice(struct alternatives *alternatives);
