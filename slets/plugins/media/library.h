/* What an RTSP server may show of its node's topics, and its way to read them. It is counted, as
 * viewers may outlive the slet, and any thread may call. Times are network times. */
#pragma once

#include "slets/plugins/media/format.h"

#include <runnel/slet.h>

#define LIVE INT64_MIN /* In place of a time to read from. */

enum {
    STREAMS_MAX = 16
};

struct library;

struct stream {
    char *topic;
    struct format format;
    GBytes *sample; /* A frame that can be decoded by itself. */
};

/* These three are for the slet's turns. Closing waits for readers to notice, which takes them
 * moments, and gives up the slet's reference. */
struct library *library_open(rn_slet *slet);
void library_set_clock(struct library *library);
void library_close(struct library **library);

/* Whether a survey has found too many streams since this was last asked. */
bool library_has_left_out(struct library *library);

struct library *library_ref(struct library *library);
void library_unref(struct library *library);

bool library_is_closed(struct library *library);
int64_t library_time(struct library *library);
bool library_offers(const struct library *library, const char *topic);

/* A client that gives what is recorded from that time on, and then what is live; or NULL. It is to
 * be returned as soon as the library is closed. Returning NULL does nothing. */
rn_client *library_follow(struct library *library, const char *pattern, int64_t since);
void library_return(struct library *library, rn_client **reader);

/* The rest wait for the node. */

/* Finds the streams under a prefix that go on at `*from`, or at the first frame after it, to which
 * it moves. It gives their number, and the caller owns their topics and samples. */
size_t library_survey(struct library *library, const char *prefix, int64_t *from,
                      struct stream streams[STREAMS_MAX]);

bool library_has_recorded(struct library *library, const char *pattern);

/* The time of the last key frame up to `time`; or that itself, if the minute before has none. */
int64_t library_find_key(struct library *library, const char *topic, int64_t time);
