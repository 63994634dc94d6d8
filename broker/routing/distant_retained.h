/* Retained values stay at the broker where they were published. A subscription elsewhere asks for
 * them, and where several brokers have a value for one topic, the latest published counts. */
#pragma once

#include "broker/network/ask.h"

struct subscription;

/* Starts fetching, if another broker may have a value for the subscription. At the end, the values
 * from here and there are queued, and the subscription is confirmed. */
bool distant_retained_fetch(struct subscription *subscription);
void distant_retained_cancel(struct subscription *subscription);

/* Passes on that an event has cleared its topic's value. */
void distant_retained_tell_cleared(struct broker *broker, const struct event *event);

responder distant_retained_answer, distant_retained_clear;
