#include "holder.h"

#include "core/report.h"
#include "util/file.h"

#include <sys/socket.h>
#include <unistd.h>

static bool was_called(int listener)
{
    shutdown(listener, SHUT_RDWR); /* nobody can call from here on */
    return accept(listener, NULL, NULL) >= 0;
}

static void write_report(const char *path, const char *line)
{
    static struct arena arena;
    static struct diagnostics diagnostics;
    if (path && report_append(&arena, path, "report-file", line, &diagnostics))
        return;
    file_write(STDERR_FILENO, line);
    diagnostics_print(&diagnostics, &(struct print_options){.speaker = "gpuaffinity"});
}

void holder_run(struct holding holding)
{
    bool has_report = holding.line || holding.site_line;
    procfs_wait(holding.process, has_report ? holding.last : -1);
    if (holding.linger_seconds) {
        alarm(holding.linger_seconds);
        procfs_wait(holding.parent, -1);
    }
    bool is_due = has_report && !was_called(holding.last);
    if (is_due && holding.site_line)
        file_append(holding.site_path, holding.site_line);
    if (is_due && holding.line)
        write_report(holding.path, holding.line);
    helper_close_others(&(struct number_set){&holding.last, 1});
}
