/* One look for a place among a separate run's candidates. It waits for nothing. */
#ifndef GPUAFFINITY_PLACE_SEARCH_H
#define GPUAFFINITY_PLACE_SEARCH_H

#include "queue.h"

struct search {
    struct place_request request;
    struct policy_choice choice;
    struct queue_ticket *ticket; /* NULL for one that yields to nobody */
    bool reserves;               /* if no group has room, the one that is nearest to having it */
};

/* A GPU in exclusive mode that a process without a claim holds is left out, if others remain. */
struct search search_begin(const struct node *node, struct policy_choice choice);

struct queue_request search_queue_request(const struct search *search);

/* Much cheaper than a look. False means that no GPU has room. */
bool search_may_succeed(const struct search *search);

/* Takes a place on the nearest and then least loaded group that has room, and fills in `claim`. A
 * successor takes only a group in which its ancestor has a place. Unless the result is
 * SLOT_TAKEN_NOW, all that the process has taken is given back. With no `claim` it takes nothing.
 */
enum slot_result search_look(struct search *search, struct claim *claim);

/* The same, and quicker, for one that reserves nothing, once search_may_succeed has turned true. */
enum slot_result search_take_freed_slot(struct search *search, struct claim *claim);

#endif
