#include "listing.h"

#include "common/queue_listing.h"
#include "reason.h"
#include "util/node_socket.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void add(struct text *entries, struct queue_entry entry, const char *text)
{
    snprintf(entry.text, sizeof entry.text, "%s", text);
    text_append(entries, (const char *)&entry, sizeof entry);
}

static void add_waiters(struct text *entries, const struct caller_list *callers)
{
    int pid_namespace = procfs_namespace();
    for (struct queue_caller *waiter = TAILQ_FIRST(callers); waiter;
         waiter = TAILQ_NEXT(waiter, link)) {
        reason_update(waiter);
        add(entries,
            (struct queue_entry){true,
                                 {waiter->pid, 0, pid_namespace},
                                 .asked_ms = waiter->line
                                                 ? waiter->request->asked_ms
                                                 : waiter->answer.ticket.issued_ns / 1000000},
            waiter->answer.reason);
    }
}

static void add_gpu(struct text *entries, const struct queue_gpu *gpu)
{
    struct queue_entry entry = {0};
    for (const struct holder *holder = gpu->holders; holder < gpu->holders + gpu->holder_count;
         holder++) {
        entry.promised_mib += holder->is_booking ? 0 : holder->shown.mib;
        if (holder->caller && holder->caller->request->limits.cap_is_auto)
            entry.auto_cap = gpu->auto_cap;
    }
    add(entries, entry, gpu->identity);
}

void listing_send(const struct queue *queue, int connection)
{
    struct arena arena = {0};
    struct text entries = text_new(&arena);
    for (int i = 0; i < queue->observation.count; i++)
        add_gpu(&entries, queue->observation.gpus[i]);
    for (const struct line *line = LIST_FIRST(&queue->callers.lines); line;
         line = LIST_NEXT(line, link))
        add_waiters(&entries, &line->waiters);
    add_waiters(&entries, &queue->callers.allocating);
    int file = (int)syscall(SYS_memfd_create, "queue", 0);
    if (write(file, entries.data, entries.length) >= 0)
        node_socket_send(connection, "", 1, (struct number_set){&file, 1});
    close(file);
    arena_free(&arena);
}
