#include "late_reporter.h"

#include "core/report.h"
#include "core/report_turn.h"
#include "util/file.h"

#include <unistd.h>

/* Standard error stays open for the report, but no longer than the rank itself keeps it open. */
void late_reporter_run(struct process_id rank, int turn, const char *path, const char *line)
{
    static struct arena arena;
    static struct diagnostics diagnostics;
    procfs_wait(rank, turn);
    if (!report_turn_take(rank.pid) ||
        (path && report_append(&arena, path, "report-file", line, &diagnostics)))
        return;
    file_write(STDERR_FILENO, line);
    diagnostics_print(&diagnostics, &(struct print_options){.speaker = "gpuaffinity"});
}
