/* What a <link> lets through, and under which names. The dialling end applies it both ways. Replies
 * pass as they are, so that requests can be answered. */
#pragma once

#include "broker/config.h"
#include "broker/network/summary.h"

/* Gives a topic's name at the far end; or here, with no `data` if it may not come in. Both may
 * borrow from the topic and from `scratch`. */
struct bytes link_terms_topic_out(const struct link_terms *terms, struct bytes topic,
                                  struct buffer *scratch);
struct bytes link_terms_topic_in(const struct link_terms *terms, struct bytes topic);

/* Adds to a summary as much of what is wanted here as may come in, by the far end's names. */
void link_terms_want_in(const struct link_terms *terms, struct summary_item item,
                        struct summary *summary);

/* Adds as much of what is wanted there as may go out, by this end's names. */
void link_terms_want_out(const struct link_terms *terms, struct summary_item item,
                         struct summary *summary);
