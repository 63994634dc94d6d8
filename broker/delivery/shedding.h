/* Ways to make a queue smaller. Each returns how many events are lost by it, and leaves a gap
 * notice for exactly those. With a `pattern`, events that the archive has are not lost: a range of
 * the archive takes their place. */
#pragma once

#include "broker/delivery/queue.h"

/* Lets go of recorded events alone, oldest first, until the queue is within `size`. */
void shed_recorded(struct queue *queue, size_t size, struct bytes pattern);

/* Lets go of the oldest until the queue is within `size`, or only the newest entry is left. */
uint64_t shed_oldest(struct queue *queue, size_t size, struct bytes pattern);

/* Keeps the last event of each topic. */
uint64_t shed_all_but_latest(struct queue *queue);

uint64_t shed_everything(struct queue *queue);
