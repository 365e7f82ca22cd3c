#include "usage_sampler.h"

#include "end_line.h"
#include "rank/ancestor.h"
#include "task_runner.h"
#include "util/clock.h"
#include "util/environment.h"
#include "util/file.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <fcntl.h>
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
    HUNG_S = 60,
};

struct metered_gpu {
    const char *uuid;
    struct gpu_meter meter;
};

/* A caller's data is its struct sampled_rank, for as long as it is owed a line. */
static struct {
    struct arena arena;
    struct server server;
    struct metered_gpu **gpus;
    int gpu_count;
    long long start_ms;
    struct launch_verdict verdict;
    struct task_runner runner;
} sampler;

/* The rank that the process is, or is a descendant of; or else the process itself. */
static int owner_of(int pid)
{
    struct arena arena = {0};
    int owner = 0;
    for (struct ancestor at = ancestor_start(pid); !owner && ancestor_next(&arena, &at);)
        for (int i = 0; i < sampler.server.count; i++)
            if (sampler.server.callers[i]->id.pid == at.status.id.pid &&
                sampler.server.callers[i]->data)
                owner = at.status.id.pid;
    arena_free(&arena);
    return owner ? owner : pid;
}

/* Takes the readings that are at least as old as given, and hands them to the GPU's ranks. */
static void sample(struct gpu_meter *meter, long long activity_age, long long energy_age)
{
    struct activity activity;
    struct energy energy;
    bool has_activity =
        clock_ms() - meter->activity_ms >= activity_age && gpu_meter_activity(meter, &activity);
    bool has_energy =
        clock_ms() - meter->energy_ms >= energy_age && gpu_meter_energy(meter, &energy);
    struct gpu_processes processes = gpu_meter_processes(meter);
    struct arena arena = {0};
    struct number_set parents = {0};
    for (int i = 0; i < processes.count; i++) {
        int owner = owner_of(processes.items[i].pid);
        if (owner != processes.items[i].pid)
            number_set_add(&arena, &parents, processes.items[i].pid = owner);
    }
    number_set_sort(&parents);
    for (int i = 0; i < sampler.server.count; i++) {
        struct sampled_rank *rank = sampler.server.callers[i]->data;
        for (int j = 0; rank && j < rank->gpu_count; j++) {
            struct sampled_gpu *gpu = &rank->gpus[j];
            if (gpu->meter != meter || gpu->came_at_end)
                continue;
            if (has_activity)
                usage_tally_activity(&gpu->tally, activity);
            if (has_energy)
                usage_tally_energy(&gpu->tally, energy);
            usage_tally_processes(&gpu->tally, processes, rank->pid);
            gpu->has_had_child |= number_set_contains(&parents, rank->pid);
        }
    }
    arena_free(&arena);
}

static void read_cpu_time(struct sampled_rank *rank)
{
    clockid_t clock = 0;
    struct timespec used;
    if (rank && clock_getcpuclockid(rank->pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        rank->cpu_seconds = (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void tick(void)
{
    long long span = (clock_ms() - sampler.start_ms) / TALLY_MOST_SPANS,
              least = (long long)TICK_MS * sampler.gpu_count;
    span = span < least ? least : span;
    span = span < LONGEST_ACTIVITY_MS ? span : LONGEST_ACTIVITY_MS;
    for (int i = 0; i < sampler.gpu_count; i++)
        sample(&sampler.gpus[i]->meter, span - TICK_MS / 2,
               (long long)ENERGY_MS_PER_GPU * sampler.gpu_count);
    for (int i = 0; i < sampler.server.count; i++)
        read_cpu_time(sampler.server.callers[i]->data);
}

static struct gpu_meter *meter_of(const char *uuid)
{
    for (int i = 0; i < sampler.gpu_count; i++)
        if (strcmp(sampler.gpus[i]->uuid, uuid) == 0)
            return &sampler.gpus[i]->meter;
    struct metered_gpu *gpu = arena_alloc(&sampler.arena, 1, sizeof *gpu);
    *gpu = (struct metered_gpu){arena_strdup(&sampler.arena, uuid), gpu_meter_open(uuid)};
    ARENA_PUSH(&sampler.arena, sampler.gpus, sampler.gpu_count, gpu);
    return &gpu->meter;
}

static void add_gpu(struct arena *arena, struct sampled_rank *rank, const char *const *words)
{
    const char *uuid = words[0], *label = words[1];
    int position = 0;
    while (position < rank->gpu_count && strcmp(rank->gpus[position].label, label) != 0)
        position++;
    if (position == rank->gpu_count) {
        struct gpu_meter *meter = meter_of(uuid);
        sample(meter, 0, 0); /* what came before is not this rank's */
        ARENA_PUSH(arena, rank->gpus, rank->gpu_count,
                   (struct sampled_gpu){arena_strdup(arena, uuid), arena_strdup(arena, label),
                                        meter, usage_tally_new(clock_ms()),
                                        .came_at_end = rank->header.verb == SAMPLING_LAST});
    }
    enum sampled_use use = (enum sampled_use)words[2][0];
    if (use > rank->gpus[position].use)
        rank->gpus[position].use = use;
}

static void drop_stand_in(unsigned long long run)
{
    for (int i = 0; i < sampler.server.count; i++) {
        const struct sampled_rank *rank = sampler.server.callers[i]->data;
        if (rank && rank->header.verb == SAMPLING_STAND_IN && rank->header.self == run)
            sampler.server.callers[i]->data = NULL;
    }
}

static void take_update(struct caller *caller, struct sampling_header header,
                        struct string_list words)
{
    struct arena *arena = &caller->arena;
    drop_stand_in(header.run);
    struct sampled_rank *rank = caller->data;
    if (!rank) {
        rank = caller->data = arena_alloc(arena, 1, sizeof *rank);
        *rank = (struct sampled_rank){caller->id.pid, .cpu_seconds = NOT_MEASURED,
                                      .exit_status = UNKNOWN, .has_gap = header.is_repeat};
    }
    if (header.verb == SAMPLING_STAND_IN)
        caller->task = NULL; /* that was `run` itself */
    else if ((header.is_in_ensemble || caller->task) && !header.is_repeat)
        tasks_note_run(&sampler.runner.tasks, &sampler.server, caller);
    sampler.runner.wants_verdict |= !header.is_separate_run || caller->id.pid != sampler.runner.pid;
    rank->header = header;
    for (enum sampling_text text = 0; text < SAMPLING_TEXT_COUNT; text++)
        rank->texts[text] = *words.items[text] ? arena_strdup(arena, words.items[text]) : NULL;
    read_cpu_time(rank);
    for (int i = 0; i < rank->gpu_count; i++)
        rank->gpus[i].use = USE_NONE;
    for (int i = SAMPLING_TEXT_COUNT; i + 2 < words.count; i += 3)
        add_gpu(arena, rank, words.items + i);
}

/* Writes the line to the rank's files. Returns what is left for its standard error. Readings
 * younger than `age` are not taken again. */
static const char *write_end(struct caller *caller, const char *ended, long long age)
{
    struct sampled_rank *rank = caller->data;
    long long now = clock_ms();
    rank->command = rank->header.is_in_ensemble && caller->task ? caller->task->command : NULL;
    for (int i = 0; i < rank->gpu_count; i++)
        sample(rank->gpus[i].meter, age, age);
    rank->last_line = end_line(&caller->arena, rank, ended, now, END_FOR_USER);
    if (rank->texts[SAMPLING_SITE_PATH])
        file_append(rank->texts[SAMPLING_SITE_PATH],
                    end_line(&caller->arena, rank, ended, now, END_FOR_SITE));
    if (rank->header.format == REPORT_OFF)
        return "";
    const char *line = rank->header.format == REPORT_JSON
                           ? rank->last_line
                           : end_line(&caller->arena, rank, ended, now, END_AS_TEXT),
               *path = rank->texts[SAMPLING_PATH];
    bool is_one_of_many =
        sampler.runner.pid && sampler.runner.pid != rank->pid && !rank->header.asks_for_lines;
    return (path && (!file_append(path, line) || rank->header.is_observed)) || is_one_of_many
               ? ""
               : line;
}

/* For a caller that is owed nothing any more. */
static void keep_for_verdict(struct caller *caller)
{
    launch_verdict_add(&sampler.verdict, caller->data);
    caller->data = NULL;
}

/* The launcher kills the other ranks once one has failed, so that one must carry the verdict. */
static const char *verdict_through(struct arena *arena, const struct sampled_rank *leaving)
{
    struct string_list running = {0};
    if (sampler.runner.is_live)
        return "";
    for (int i = 0; i < sampler.server.count; i++) {
        const struct sampled_rank *rank = sampler.server.callers[i]->data;
        if (rank && (leaving->exit_status <= 0 || !leaving->header.wants_verdict ||
                     leaving->header.is_in_ensemble))
            return "";
        if (rank)
            string_list_add(arena, &running, end_line(arena, rank, NULL, clock_ms(), END_FOR_USER));
    }
    return launch_verdict_take(arena, &sampler.verdict, leaving, running);
}

/* A program that `run` stood before, and that never called CUDA, tells its status only here. */
static void take_task_end(struct caller *caller, int exit_status, int connection)
{
    struct sampled_rank *stand_in = caller->data;
    if (stand_in && caller->task) {
        stand_in->exit_status = exit_status;
        write_end(caller, "exit", 0);
        keep_for_verdict(caller);
        caller->task->is_counted = true;
    }
    tasks_note_end(&sampler.runner.tasks, caller, exit_status);
    if (sampler.runner.is_live && caller->id.pid == sampler.runner.pid) {
        sampler.runner.has_ended = true;
        sampler.runner.waiter = fcntl(connection, F_DUPFD_CLOEXEC, 0);
    }
}

static void take_message(struct caller *caller, const char *message, size_t length, int connection)
{
    struct sampling_header header;
    struct sampled_rank *rank = caller->data;
    struct arena arena = {0};
    struct string_list words = {0};
    for (const char *at = message + sizeof header; at < message + length; at += strlen(at) + 1)
        string_list_add(&arena, &words, at);
    memcpy(&header, message, sizeof header);
    if (header.verb == SAMPLING_TASK_START) {
        tasks_note_start(caller, words, header.start_ms);
    } else if (header.verb == SAMPLING_TASK_END) {
        take_task_end(caller, header.exit_status, connection);
    } else if (header.verb == SAMPLING_RUNNER && words.count >= SAMPLING_TEXT_COUNT) {
        struct number_set output = sampler.server.descriptors;
        task_runner_begin(&sampler.runner, caller->id.pid, output.count ? *output.items : -1,
                          header, words);
    } else if (words.count >= SAMPLING_TEXT_COUNT) {
        take_update(caller, header, words);
    } else if (rank) {
        rank->exit_status = header.exit_status;
        read_cpu_time(rank);
        struct text answer = text_new(&arena);
        text_append(&answer, &(char){rank->has_gap ? SAMPLED_IN_PART : SAMPLED_WHOLE}, 1);
        text_add(&answer, write_end(caller, "exit", 0));
        keep_for_verdict(caller);
        text_add(&answer, verdict_through(&arena, rank));
        send(connection, answer.data, answer.length, MSG_NOSIGNAL);
    }
    arena_free(&arena);
}

/* Of a stand-in that is known only if its program had told of its start. */
static const char *ending_of(const struct caller *caller)
{
    const struct sampled_rank *rank = caller->data;
    return rank->header.verb == SAMPLING_STAND_IN && !caller->task ? NULL : "killed";
}

/* Slurm kills what is left as soon as the last task has ended, which leaves no time for new
 * readings. */
static void write_for_the_killed(struct caller *caller)
{
    struct sampled_rank *rank = caller->data;
    if (!rank || (rank->written_ms && clock_ms() - rank->written_ms < HUNG_S * 1000LL))
        return;
    write_end(caller, ending_of(caller),
              environment_get("SLURM_STEP_ID") ? (clock_ms() - rank->header.start_ms) / 20 : 0);
    rank->written_ms = clock_ms();
}

static void take_death(struct caller *caller)
{
    write_for_the_killed(caller);
    if (caller->data)
        keep_for_verdict(caller);
    else
        tasks_note_end(&sampler.runner.tasks, caller, UNKNOWN);
    sampler.runner.has_ended |= sampler.runner.is_live && caller->id.pid == sampler.runner.pid;
}

static bool has_ranks(void)
{
    for (int i = 0; i < sampler.server.count; i++)
        if (sampler.server.callers[i]->data)
            return true;
    return false;
}

/* Returns whether anybody is left to serve. A task runner's daemons do not count. */
static bool serve(void)
{
    bool has_callers = server_serve(&sampler.server);
    if (sampler.runner.has_ended) {
        server_serve(&sampler.server); /* for the tasks that were killed just before */
        task_runner_finish(&sampler.runner, &sampler.verdict, has_ranks());
    }
    return sampler.runner.pid ? sampler.runner.is_live || has_ranks() : has_callers;
}

/* A scheduler follows SIGTERM with a SIGKILL that ends this process too, so a rank that outlives
 * the first gets its line ahead. */
static void heed_sigterm(void)
{
    static long long warned_ms;
    for (struct signalfd_siginfo got; read(sampler.server.wake, &got, sizeof got) > 0;) {
        warned_ms = clock_ms();
        for (int i = 0; i < sampler.gpu_count; i++)
            sample(&sampler.gpus[i]->meter, 0, 0);
    }
    if (!warned_ms || clock_ms() - warned_ms < TICK_MS)
        return;
    warned_ms = 0;
    for (int i = 0; i < sampler.server.count; i++)
        write_for_the_killed(sampler.server.callers[i]);
}

/* Whether a rank came just as the last had gone. Later ones find the name free, and start the next
 * sampler. */
static bool has_latecomer(const char *name)
{
    shutdown(sampler.server.listener, SHUT_RDWR);
    bool has_one = serve();
    close(sampler.server.listener);
    sampler.server.listener = has_one ? node_socket_meet(name).listener : -1;
    return has_one;
}

int usage_sampler_run(int listener, const char *name)
{
    /* Schedulers signal every process of a job, and this one must outlive the ranks. */
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    helper_allow_descriptors();
    sampler.start_ms = clock_ms();
    sampler.server = (struct server){listener, signalfd(-1, &blocked, SFD_NONBLOCK),
                                     .take = take_message, .on_end = take_death};

    for (long long next = clock_ms() + FIRST_TICK_MS;; server_wait(&sampler.server, next)) {
        alarm(HUNG_S); /* NVML can hang on a sick GPU */
        heed_sigterm();
        if (!serve() && !has_latecomer(name))
            return 0;
        if (clock_ms() >= next) {
            long long age = clock_ms() - sampler.start_ms;
            next = clock_ms() + (age < 2LL * TICK_MS ? FIRST_TICK_MS : TICK_MS);
            tick();
        }
    }
}
