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
    alarm(holding.most_seconds);
    procfs_wait(holding.process, holding.line ? holding.last : -1);
    if (holding.line && !was_called(holding.last))
        write_report(holding.path, holding.line);
    helper_close_others(&(struct number_set){&holding.last, 1});
}
