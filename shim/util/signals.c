#include "signals.h"

#include "arena.h"

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};

/* It means nothing for these signals, and so marks the default action as ours. */
enum { OUR_MARK = SA_NOCLDSTOP };

static bool is_ours(const struct sigaction *action)
{
    return action->sa_handler == SIG_DFL && action->sa_flags & OUR_MARK;
}

void signals_end_process(struct ending_signals *signals)
{
    struct sigaction now, ours = {.sa_handler = SIG_DFL, .sa_flags = OUR_MARK};
    for (int i = 0; !signals->has_begun && i < COUNT_OF(numbers); i++)
        signals->is_saved[i] = sigaction(numbers[i], NULL, &now) == 0 &&
                               now.sa_handler != SIG_IGN && now.sa_handler != SIG_DFL &&
                               sigaction(numbers[i], &ours, &signals->saved[i]) == 0;
    signals->has_begun = true;
}

void signals_restore(const struct ending_signals *signals)
{
    struct sigaction now;
    for (int i = 0; i < COUNT_OF(numbers); i++)
        if (signals->is_saved[i] && sigaction(numbers[i], NULL, &now) == 0 && is_ours(&now) &&
            sigaction(numbers[i], &signals->saved[i], &now) == 0 && !is_ours(&now))
            sigaction(numbers[i], &now, NULL); /* that thread came between the two calls */
}
