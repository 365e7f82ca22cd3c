#include "proof.h"

#include "process.h"
#include "util/clock.h"

#include <errno.h>

#define PICKED "picked"

enum { PATIENCE_MS = 500 };

int proof_await(int own, bool is_named)
{
    const struct rank *rank = &process_decision()->placement.rank;
    (void)is_named;
    return own && rank_has_peers(rank) && job_await_signal(rank, PICKED, clock_ms() + PATIENCE_MS)
               ? 0
               : own;
}

void proof_show_pick(bool was_on_0)
{
    const struct decision *decision = process_decision();
    int saved_errno = errno;
    (void)was_on_0;
    if (rank_has_peers(&decision->placement.rank))
        job_signal_lasting(&decision->placement.rank, PICKED, decision->command);
    errno = saved_errno;
}
