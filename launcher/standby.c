#include "standby.h"

#include "core/board.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INHERITED_DESCRIPTORS = 1024 };

void standby_report(struct decision *decision, const struct report *report)
{
    report_write(report_line(&decision->arena, report), report, &decision->notes);
    decision_deliver(decision);
}

static _Noreturn void stand_by(struct decision *decision, const struct report *report, int door,
                               int lifeline)
{
    for (int descriptor = 0; descriptor < INHERITED_DESCRIPTORS; descriptor++)
        if (descriptor != STDERR_FILENO && descriptor != door && descriptor != lifeline)
            close(descriptor);
    struct pollfd events[] = {{.fd = door, .events = POLLIN}, {.fd = lifeline, .events = POLLIN}};
    while (poll(events, COUNT_OF(events), -1) < 0 && errno == EINTR)
        continue;
    if (board_knock(marker_report_name(&decision->arena, report->pid)))
        standby_report(decision, report);
    _exit(0);
}

bool standby_start(struct decision *decision)
{
    struct report report = decision_report(decision);
    int ends[2], status = -1;
    int door = board_open_door(marker_report_name(&decision->arena, report.pid));
    if (door < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    if (fcntl(ends[1], F_DUPFD, LOWEST_DESCRIPTOR) < 0) /* the command holds this until it ends */
        return false;

    /* Two forks, so that the command has no child that it did not start. */
    pid_t child = fork();
    if (child == 0) {
        pid_t grandchild = fork();
        if (grandchild == 0)
            stand_by(decision, &report, door, ends[0]);
        _exit(grandchild < 0);
    }
    /* Where SIGCHLD is ignored there is no status to be had. */
    return child > 0 && (waitpid(child, &status, 0) < 0 || status == 0);
}
