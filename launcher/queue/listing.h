/* Answers `status`: see common/queue_listing.h. */
#ifndef GPUAFFINITY_QUEUE_LISTING_SEND_H
#define GPUAFFINITY_QUEUE_LISTING_SEND_H

#include "granting.h"

void listing_send(const struct queue *queue, int connection);

#endif
