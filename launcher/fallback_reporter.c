#include "fallback_reporter.h"

#include "core/report_turn.h"
#include "util/node_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INHERITED_DESCRIPTORS = 1024 };

static _Noreturn void wait_and_report(struct decision *decision, const struct report *report,
                                      int turn, int lifeline)
{
    for (int descriptor = 0; descriptor < INHERITED_DESCRIPTORS; descriptor++)
        if (descriptor != STDERR_FILENO && descriptor != turn && descriptor != lifeline)
            close(descriptor);
    struct pollfd events[] = {{.fd = turn, .events = POLLIN}, {.fd = lifeline, .events = POLLIN}};
    while (poll(events, COUNT_OF(events), -1) < 0 && errno == EINTR)
        continue;
    if (report_turn_take(report->pid))
        decision_write_report(decision, report);
    _exit(0);
}

bool fallback_reporter_start(struct decision *decision)
{
    struct report report = decision_report(decision);
    int ends[2], status = -1;
    int turn = report_turn_offer(report.pid);
    if (turn < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    if (fcntl(ends[1], F_DUPFD, LOWEST_DESCRIPTOR) < 0) /* the command holds this until it ends */
        return false;

    /* Two forks, so that the command has no child that it did not start. */
    pid_t child = fork();
    if (child == 0) {
        pid_t grandchild = fork();
        if (grandchild == 0)
            wait_and_report(decision, &report, turn, ends[0]);
        _exit(grandchild < 0);
    }
    /* Where SIGCHLD is ignored there is no status to be had. */
    return child > 0 && (waitpid(child, &status, 0) < 0 || status == 0);
}
