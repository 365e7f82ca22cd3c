#include "fallback_reporter.h"

#include "core/report_turn.h"
#include "util/helper.h"

#include <sys/wait.h>
#include <unistd.h>

/* Standard error stays open for the report, but no longer than the rank itself keeps it open. */
static _Noreturn void wait_and_report(struct decision *decision, const struct report *report,
                                      int turn)
{
    helper_close_others(&(struct number_set){(int[]){STDERR_FILENO, turn}, 2});
    procfs_wait(decision->state.writer, turn);
    if (report_turn_take(report->pid))
        decision_write_report(decision, report);
    _exit(0);
}

bool fallback_reporter_start(struct decision *decision)
{
    struct report report = decision_report(&decision->arena, decision);
    int status = -1, turn = report_turn_offer(report.pid);
    if (turn < 0)
        return false;
    turn = helper_move_descriptor(turn);

    /* Two forks, so that the command has no child that it did not start. */
    pid_t child = fork();
    if (child == 0) {
        pid_t grandchild = fork();
        if (grandchild == 0)
            wait_and_report(decision, &report, turn);
        _exit(grandchild < 0);
    }
    /* Where SIGCHLD is ignored there is no status to be had. */
    return child > 0 && (waitpid(child, &status, 0) < 0 || status == 0);
}
