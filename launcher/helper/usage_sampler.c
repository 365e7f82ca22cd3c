#include "usage_sampler.h"

#include "end_line.h"
#include "util/clock.h"
#include "util/environment.h"
#include "util/file.h"
#include "util/node_socket.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* Reading memory costs 0.1 ms, activity 2 ms and energy up to 14 ms, for each GPU. */
enum {
    FIRST_TICK_MS = 200, /* so that a short run is seen at all */
    TICK_MS = 1000,
    LONGEST_ACTIVITY_MS = 10000, /* NVML's ring would lose samples after that */
    ENERGY_MS_PER_GPU = 10000,
    MESSAGE_MS = 200,
    HUNG_S = 60,
};

struct metered_gpu {
    const char *uuid;
    struct gpu_meter meter;
};

struct sampler {
    struct arena arena;
    int listener;
    struct metered_gpu **gpus;
    struct sampled_rank **ranks;
    int gpu_count, rank_count;
    long long start_ms, warned_ms; /* the second is when SIGTERM came, or 0 */
};

/* Takes the readings that are at least as old as given, and hands them to the GPU's ranks. */
static void sample(struct sampler *sampler, struct gpu_meter *meter, long long activity_age,
                   long long energy_age)
{
    struct activity activity;
    struct energy energy;
    bool has_activity =
        clock_ms() - meter->activity_ms >= activity_age && gpu_meter_activity(meter, &activity);
    bool has_energy =
        clock_ms() - meter->energy_ms >= energy_age && gpu_meter_energy(meter, &energy);
    struct gpu_processes processes = gpu_meter_processes(meter);
    for (int i = 0; i < sampler->rank_count; i++) {
        struct sampled_rank *rank = sampler->ranks[i];
        for (struct sampled_gpu *gpu = rank->gpus; gpu < rank->gpus + rank->gpu_count; gpu++) {
            if (gpu->meter != meter || gpu->came_at_end)
                continue;
            if (has_activity)
                usage_tally_activity(&gpu->tally, activity);
            if (has_energy)
                usage_tally_energy(&gpu->tally, energy);
            usage_tally_processes(&gpu->tally, processes, rank->id.pid);
        }
    }
}

static void read_cpu_time(struct sampled_rank *rank)
{
    clockid_t clock = 0;
    struct timespec used;
    if (clock_getcpuclockid(rank->id.pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        rank->cpu_seconds = (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void tick(struct sampler *sampler)
{
    long long span = (clock_ms() - sampler->start_ms) / TALLY_MOST_SPANS,
              least = (long long)TICK_MS * sampler->gpu_count;
    span = span < least ? least : span;
    span = span < LONGEST_ACTIVITY_MS ? span : LONGEST_ACTIVITY_MS;
    for (int i = 0; i < sampler->gpu_count; i++)
        sample(sampler, &sampler->gpus[i]->meter, span - TICK_MS / 2,
               (long long)ENERGY_MS_PER_GPU * sampler->gpu_count);
    for (int i = 0; i < sampler->rank_count; i++)
        read_cpu_time(sampler->ranks[i]);
}

static struct gpu_meter *meter_of(struct sampler *sampler, const char *uuid)
{
    for (int i = 0; i < sampler->gpu_count; i++)
        if (strcmp(sampler->gpus[i]->uuid, uuid) == 0)
            return &sampler->gpus[i]->meter;
    struct metered_gpu *gpu = arena_alloc(&sampler->arena, 1, sizeof *gpu);
    *gpu = (struct metered_gpu){arena_strdup(&sampler->arena, uuid), gpu_meter_open(uuid)};
    ARENA_PUSH(&sampler->arena, sampler->gpus, sampler->gpu_count, gpu);
    return &gpu->meter;
}

static void add_gpu(struct sampler *sampler, struct sampled_rank *rank, const char *const *words)
{
    const char *uuid = words[0], *label = words[1];
    int place = 0;
    while (place < rank->gpu_count && strcmp(rank->gpus[place].label, label) != 0)
        place++;
    if (place == rank->gpu_count) {
        struct gpu_meter *meter = meter_of(sampler, uuid);
        sample(sampler, meter, 0, 0); /* what came before is not this rank's */
        ARENA_PUSH(&rank->arena, rank->gpus, rank->gpu_count,
                   (struct sampled_gpu){arena_strdup(&rank->arena, uuid),
                                        arena_strdup(&rank->arena, label), meter,
                                        usage_tally_new(clock_ms()),
                                        .came_at_end = rank->header.verb == SAMPLING_LAST});
    }
    rank->gpus[place].is_used |= *words[2] != '\0';
}

static int place_of(const struct sampler *sampler, int pid)
{
    int place = 0;
    while (place < sampler->rank_count && sampler->ranks[place]->id.pid != pid)
        place++;
    return place;
}

static void forget(struct sampler *sampler, int place)
{
    struct arena arena = sampler->ranks[place]->arena;
    close(sampler->ranks[place]->watch);
    sampler->ranks[place] = sampler->ranks[--sampler->rank_count];
    arena_free(&arena);
}

static void take_update(struct sampler *sampler, int pid, struct sampling_header header,
                        struct string_list words)
{
    int place = place_of(sampler, header.replaces);
    if (place < sampler->rank_count && sampler->ranks[place]->header.verb == SAMPLING_STAND_IN)
        forget(sampler, place);
    place = place_of(sampler, pid);
    if (place == sampler->rank_count) {
        struct arena arena = {0};
        struct sampled_rank *made = arena_alloc(&arena, 1, sizeof *made);
        *made = (struct sampled_rank){arena, procfs_identify(pid), procfs_watch(pid),
                                      .cpu_seconds = NOT_MEASURED};
        ARENA_PUSH(&sampler->arena, sampler->ranks, sampler->rank_count, made);
    }

    struct sampled_rank *rank = sampler->ranks[place];
    rank->header = header;
    rank->lead = arena_strdup(&rank->arena, words.items[0]);
    rank->path = *words.items[1] ? arena_strdup(&rank->arena, words.items[1]) : NULL;
    read_cpu_time(rank);
    for (int i = 2; i + 2 < words.count; i += 3)
        add_gpu(sampler, rank, words.items + i);
}

/* Writes the line to the rank's file. Returns what is left for its standard error. Readings younger
 * than `age` are not taken again. */
static const char *write_end(struct arena *arena, struct sampler *sampler,
                             struct sampled_rank *rank, const char *ended, long long age)
{
    long long now = clock_ms();
    for (int i = 0; i < rank->gpu_count; i++)
        sample(sampler, rank->gpus[i].meter, age, age);
    const char *line = end_line(arena, rank, ended, now);
    return rank->path && (!file_append(rank->path, line) || rank->header.is_observed) ? "" : line;
}

static void take_message(struct sampler *sampler, int connection)
{
    static union {
        struct sampling_header header;
        char bytes[SAMPLING_LONGEST_MESSAGE];
    } message;
    struct ucred caller = {0};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){sizeof caller});
    ssize_t length = caller.uid == geteuid() && clock_await(connection, clock_ms() + MESSAGE_MS)
                         ? recv(connection, &message, sizeof message - 1, MSG_TRUNC)
                         : 0;
    if (length < (ssize_t)sizeof message.header || length >= (ssize_t)sizeof message)
        return;

    struct arena arena = {0};
    struct string_list words = {0};
    for (const char *at = message.bytes + sizeof message.header; at < message.bytes + length;
         at += strlen(at) + 1)
        string_list_add(&arena, &words, at);
    int place = place_of(sampler, caller.pid);
    if (words.count >= 2) {
        take_update(sampler, caller.pid, message.header, words);
    } else if (place < sampler->rank_count) {
        read_cpu_time(sampler->ranks[place]);
        const char *line = write_end(&arena, sampler, sampler->ranks[place], "exit", 0);
        send(connection, line, strlen(line) + 1, MSG_NOSIGNAL);
        forget(sampler, place);
    }
    arena_free(&arena);
}

static void take_messages(struct sampler *sampler)
{
    for (int connection; (connection = accept4(sampler->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         close(connection))
        take_message(sampler, connection);
}

/* A scheduler follows SIGTERM with a SIGKILL that ends this process too, so a rank that outlives
 * the first gets its line ahead. Slurm also kills what is left as soon as the last task has ended,
 * which leaves no time for new readings. */
static void write_for_the_killed(struct sampler *sampler)
{
    bool is_doomed = sampler->warned_ms && clock_ms() - sampler->warned_ms >= TICK_MS;
    for (int i = sampler->rank_count - 1; i >= 0; i--) {
        struct sampled_rank *rank = sampler->ranks[i];
        bool has_ended =
            rank->watch < 0 ? !procfs_is_running(rank->id)
                            : poll(&(struct pollfd){.fd = rank->watch, .events = POLLIN}, 1, 0) > 0;
        bool has_line = rank->written_ms && clock_ms() - rank->written_ms < HUNG_S * 1000LL;
        if ((has_ended || is_doomed) && !has_line) {
            struct arena arena = {0};
            write_end(
                &arena, sampler, rank, rank->header.verb == SAMPLING_STAND_IN ? NULL : "killed",
                environment_get("SLURM_STEP_ID") ? (clock_ms() - rank->header.start_ms) / 20 : 0);
            rank->written_ms = clock_ms();
            arena_free(&arena);
        }
        if (has_ended)
            forget(sampler, i);
    }
    sampler->warned_ms = is_doomed ? 0 : sampler->warned_ms;
}

static void await_change(struct sampler *sampler, int signals, long long deadline)
{
    struct arena scratch = {0};
    struct pollfd *events = arena_alloc(&scratch, sampler->rank_count + 2, sizeof *events);
    for (int i = 0; i < sampler->rank_count + 2; i++)
        events[i] = (struct pollfd){.fd = i > 1 ? sampler->ranks[i - 2]->watch
                                          : i   ? signals
                                                : sampler->listener,
                                    .events = POLLIN};
    long long left = deadline - clock_ms();
    poll(events, sampler->rank_count + 2, left > 0 ? (int)left : 0);
    for (struct signalfd_siginfo got; events[1].revents && read(signals, &got, sizeof got) > 0;) {
        sampler->warned_ms = clock_ms();
        for (int i = 0; i < sampler->gpu_count; i++)
            sample(sampler, &sampler->gpus[i]->meter, 0, 0);
    }
    arena_free(&scratch);
}

/* Whether a rank came just as the last had gone. Later ones find the name free, and start the next
 * sampler. */
static bool has_latecomer(struct sampler *sampler, const char *name)
{
    shutdown(sampler->listener, SHUT_RDWR);
    take_messages(sampler);
    close(sampler->listener);
    sampler->listener = sampler->rank_count ? node_socket_bind(name, SOCK_SEQPACKET) : -1;
    listen(sampler->listener, SOMAXCONN);
    return sampler->rank_count;
}

int usage_sampler_run(int listener, const char *name)
{
    static struct sampler sampler;
    sampler = (struct sampler){.listener = listener, .start_ms = clock_ms()};
    sampler.ranks = arena_grow(&sampler.arena, NULL, 0, sizeof *sampler.ranks);
    /* Schedulers signal every process of a job, and this one must outlive the ranks. */
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    int signals = signalfd(-1, &blocked, SFD_NONBLOCK);

    for (long long next = clock_ms() + FIRST_TICK_MS;; await_change(&sampler, signals, next)) {
        alarm(HUNG_S); /* NVML can hang on a sick GPU */
        take_messages(&sampler);
        write_for_the_killed(&sampler);
        if (!sampler.rank_count && !has_latecomer(&sampler, name))
            return 0;
        if (clock_ms() >= next) {
            long long age = clock_ms() - sampler.start_ms;
            next = clock_ms() + (age < 2LL * TICK_MS ? FIRST_TICK_MS : TICK_MS);
            tick(&sampler);
        }
    }
}
