#include "doctor_peers.h"

#include "rank/job.h"
#include "util/clock.h"
#include "util/node_socket.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define BETWEEN_PROBLEMS "\f"

enum {
    PATIENCE_MS = 3000,
    PATIENCE_FOR_UNCOUNTED_MS = 1000,
    PAUSE_MS = 5,
    MOST_GPUS = 64,
    LONGEST_TEXT = 4096
};

/* What one rank sends. The record's pointers mean nothing to the receiver. */
struct message {
    struct record record;
    struct record_gpu gpus[MOST_GPUS];
    char program[LONGEST_TEXT], affinity[LONGEST_TEXT], problems[2 * LONGEST_TEXT];
    bool found_broken;
};

static bool tell_first_rank(const struct doctor *doctor, const char *name, const struct record *own)
{
    struct message message = {.record = *own, .found_broken = doctor->found_broken};
    struct text problems = text_new(doctor->arena);
    for (int i = 0; i < doctor->problems.count; i++)
        text_join(&problems, BETWEEN_PROBLEMS, doctor->problems.items[i]);
    for (int i = 0; i < own->gpu_count && i < MOST_GPUS; i++)
        message.gpus[i] = own->gpus[i];
    snprintf(message.program, sizeof message.program, "%s", own->program ? own->program : "");
    snprintf(message.affinity, sizeof message.affinity, "%s", own->affinity ? own->affinity : "");
    snprintf(message.problems, sizeof message.problems, "%s", problems.data);
    int connection = node_socket_new(SOCK_DGRAM);
    bool is_sent = false;
    for (long long deadline = clock_ms() + PATIENCE_MS;
         !(is_sent = node_socket_connect(connection, name) &&
                     send(connection, &message, sizeof message, 0) >= 0) &&
         clock_pause(PAUSE_MS, deadline);)
        continue;
    close(connection);
    return is_sent;
}

static struct record take_message(struct doctor *doctor, const struct message *message,
                                  const struct record *own)
{
    struct arena *arena = doctor->arena;
    struct string_list problems = string_list_split(
        arena, arena_strndup(arena, message->problems, sizeof message->problems), BETWEEN_PROBLEMS);
    for (int i = 0; i < problems.count; i++)
        if (!strstr(doctor->text.data, problems.items[i]))
            text_printf(&doctor->text, "On local rank %d:\n%s", message->record.local,
                        problems.items[i]);
    doctor->found_broken |= message->found_broken;
    const struct record *sent = &message->record;
    struct record record = *own;
    record.program =
        *message->program ? arena_strndup(arena, message->program, LONGEST_TEXT) : NULL;
    record.affinity =
        *message->affinity ? arena_strndup(arena, message->affinity, LONGEST_TEXT) : NULL;
    record.gpus = message->gpus;
    record.gpu_count = (short)((unsigned)sent->gpu_count < MOST_GPUS ? sent->gpu_count : MOST_GPUS);
    record.usable_gpus = sent->usable_gpus;
    record.rank = sent->rank;
    record.local = sent->local;
    record.facts = sent->facts;
    return record;
}

struct records doctor_gather(struct doctor *doctor, const struct record *own)
{
    struct arena *arena = doctor->arena;
    struct records all = {0};
    const struct rank *rank = &doctor->rank;
    const char *name = arena_printf(arena, SOCKET_DOCTOR, job_launch_key(arena, rank));
    bool has_peers = rank->launcher_is_daemon && rank->local != UNKNOWN;
    if (has_peers && rank->local > 0 && tell_first_rank(doctor, name, own))
        return all;
    ARENA_PUSH(arena, all.items, all.count, *own);
    int listener = has_peers && rank->local == 0 ? node_socket_bind(name, SOCK_DGRAM) : -1;
    long long deadline =
        clock_ms() + (rank->local_size == UNKNOWN ? PATIENCE_FOR_UNCOUNTED_MS : PATIENCE_MS);
    while (listener >= 0 && (int)all.count != rank->local_size && clock_await(listener, deadline)) {
        struct message *message = arena_alloc(arena, 1, sizeof *message);
        if (recv(listener, message, sizeof *message, 0) == sizeof *message)
            ARENA_PUSH(arena, all.items, all.count, take_message(doctor, message, own));
    }
    if (listener >= 0)
        close(listener);
    return all;
}
