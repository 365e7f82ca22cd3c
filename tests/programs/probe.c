/* A program that does what its arguments say, in order, such as `probe init set=local work`. It
 * prints what was refused, and goes on. `02:work` is a step of local ranks 0 and 2 alone.
 * Built with or without MPI, on any CUDA runtime. */
#include "probe_driver.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static char *program;

static void print_threads(void)
{
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        cpu_set_t cpus;
        if (!number(entry->d_name) || sched_getaffinity(number(entry->d_name), sizeof cpus, &cpus))
            continue;
        fprintf(out, "thread");
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &cpus))
                fprintf(out, " %d", cpu);
        fprintf(out, "\n");
    }
    if (threads)
        closedir(threads);
}

static void print_memory_policy(void)
{
    unsigned long nodes[16] = {0};
    int mode = -1;
    syscall(SYS_get_mempolicy, &mode, nodes, sizeof nodes * 8, NULL, 0);
    fprintf(out, "memory mode %d nodes %lx\n", mode, nodes[0]);
}

static void *sleep_for_ever(void *unused)
{
    while (pause())
        continue;
    return unused;
}

#ifdef WITH_MPI
static int has_world;

static void spawn(int count)
{
    MPI_Comm children = MPI_COMM_NULL;
    char *step = getenv("PROBE_WORKER_STEP");
    expect("MPI_Comm_spawn",
           MPI_Comm_spawn(program, (char *[]){"init", step ? step : "work", "work", "join", NULL},
                          count, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE));
    MPI_Barrier(children);
    MPI_Comm_disconnect(&children);
}

static int mpi_step(const char *step, const char *value)
{
    has_world |= strncmp(step, "init", strlen("init")) == 0;
    if (strcmp(step, "init") == 0) {
        expect(step, MPI_Init(NULL, NULL));
    } else if (strcmp(step, "init_thread") == 0) {
        int level = -1;
        expect(step, MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level) ||
                         level < MPI_THREAD_FUNNELED);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    } else if (strcmp(step, "session") == 0) {
        MPI_Session session = MPI_SESSION_NULL;
        expect(step, MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
        expect(step, MPI_Session_finalize(&session));
#endif
    } else if (strcmp(step, "abort") == 0) {
        MPI_Abort(MPI_COMM_WORLD, 3);
    } else if (strcmp(step, "barrier") == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (strcmp(step, "spawn") == 0) {
        spawn(number(value));
    } else if (strcmp(step, "join") == 0) {
        MPI_Comm parents = MPI_COMM_NULL;
        MPI_Comm_get_parent(&parents);
        MPI_Barrier(parents);
        MPI_Comm_disconnect(&parents);
    } else {
        return 0;
    }
    return 1;
}

static void finish_mpi(void)
{
    if (has_world) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Finalize();
    }
}
#else
#define mpi_step(step, value) 0
#define finish_mpi() (void)program
#endif

static void die(const char *how)
{
    if (strcmp(how, "_exit") == 0)
        _exit(3);
    abort();
}

/* Ranks hold each other back by events, which are files in the working directory. */
static int event_step(const char *step, const char *value)
{
    char name[64];
    int is_meeting = strcmp(step, "meet") == 0; /* a barrier that needs no MPI, and no core */
    if (!is_meeting && strcmp(step, "tell") != 0 && strcmp(step, "await") != 0)
        return 0;
    snprintf(name, sizeof name, is_meeting ? "event.%s.%d" : "event.%s", value, local_rank());
    if (*step != 'a')
        close(creat(name, 0600));
    for (int rank = 0; rank < (is_meeting ? local_size() : 1); rank++) {
        if (is_meeting)
            snprintf(name, sizeof name, "event.%s.%d", value, rank);
        while (access(name, F_OK) != 0)
            usleep(2000);
    }
    return 1;
}

static int process_step(const char *step, const char *value)
{
    pthread_t thread;
    if (strcmp(step, "env") == 0) {
        fprintf(out, "%s=%s\n", value, getenv(value) ? getenv(value) : "(unset)");
    } else if (strcmp(step, "list") == 0) {
        char own[16];
        snprintf(own, sizeof own, "%d", *value == 'r' ? 3 - local_rank() % 4 : local_rank());
        setenv("CUDA_VISIBLE_DEVICES", *value == 'l' || *value == 'r' ? own : value, 1);
    } else if (strcmp(step, "check") == 0) {
        checks = 1;
    } else if (strcmp(step, "exit") == 0) {
        exit(number(value));
    } else if (strcmp(step, "die") == 0) {
        die(value);
    } else if (strcmp(step, "pause") == 0) {
        usleep(1000 * number(value));
    } else if (strcmp(step, "exec") == 0) {
        execl(program, program, value, NULL);
    } else if (strcmp(step, "children") == 0) {
        fprintf(out, "%s\n", waitpid(-1, NULL, WNOHANG | __WALL) < 0 ? "no child" : "a child");
    } else if (strcmp(step, "system") == 0) {
        expect(step, system(value));        /* NOLINT(cert-env33-c): the test names the command */
    } else if (strcmp(step, "hold") == 0) { /* until standard input ends */
        fprintf(out, "holding\n");
        while (getchar() != EOF)
            continue;
    } else if (strcmp(step, "sleeper") == 0) {
        pthread_create(&thread, NULL, sleep_for_ever, NULL);
    } else if (strcmp(step, "threads") == 0) {
        print_threads();
    } else if (strcmp(step, "memory") == 0) {
        print_memory_policy();
    } else if (strcmp(step, "use_up_descriptors") == 0) { /* all but `value` */
        int last = -1;
        for (int next; (next = dup(0)) >= 0;)
            last = next;
        for (int i = 0; i < number(value); i++)
            close(last - i);
    } else if (strcmp(step, "free_descriptors") == 0) {
        for (int i = 3; i < 1024; i++)
            close(i);
    } else {
        return 0;
    }
    return 1;
}

static void *run_steps(void *steps);

enum { MOST_THREADS = 4 };

/* Each new thread takes all the steps, which are joined by +. */
static void run_on_threads(const char *joined, int count)
{
    char *steps[16] = {NULL}, *rest = strdupa(joined);
    pthread_t threads[MOST_THREADS];
    for (int i = 0; rest && i < 15; i++)
        steps[i] = strsep(&rest, "+");
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run_steps, steps);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* `thread` runs the remaining steps on a new thread, and `fork` in a child that outlives us. NULL
 * unless a step has told this rank to do no more. */
static void *run_steps(void *steps) /* NOLINT(misc-no-recursion): a child takes one step */
{
    for (char **word = steps; *word; word++) {
        size_t ranks = strspn(*word, "0123456789");
        if (ranks && !memchr(*word, '0' + local_rank(), ranks))
            continue;
        char step[32], *text = *word + (ranks ? ranks + 1 : 0), *equals = strchr(text, '=');
        const char *value = equals ? equals + 1 : "";
        pthread_t thread;
        snprintf(step, sizeof step, "%.*s", (int)strcspn(text, "="), text);
        if (strcmp(step, "thread") == 0) {
            pthread_create(&thread, NULL, run_steps, word + 1);
            pthread_join(thread, NULL);
            break;
        }
        if (strcmp(step, "leader") == 0 || strcmp(step, "first") == 0) {
            /* Local rank 0 stops at `leader`, and all but the first few ranks at `first`. */
            if (*step == 'l' ? !local_rank() : local_rank() >= number(value))
                return steps;
        } else if (strcmp(step, "aside") == 0 || strcmp(step, "together") == 0) {
            run_on_threads(value, *step == 'a' ? 1 : MOST_THREADS);
        } else if (strcmp(step, "fork_to") == 0) { /* one step in a child, which we wait for */
            pid_t child = fork();
            if (!child)
                _exit(run_steps((char *[]){(char *)value, NULL}) != NULL);
            waitpid(child, NULL, 0);
        } else if (strcmp(step, "fork") == 0) {
            if (fork())
                break;
        } else if (!mpi_step(step, value) && !cuda_step(step, value) && !device_step(step, value) &&
                   !question_step(step, value) && !event_step(step, value) &&
                   !driver_step(step, value) && !process_step(step, value)) {
            fprintf(stderr, "probe: no such step: %s\n", step);
            exit(2);
        }
    }
    return NULL;
}

#ifdef AS_LIBRARY
/* For an interpreter. NULL is the last step. */
void take_step(char *step)
{
    static int has_stopped;
    if (!out)
        setlinebuf(out = fdopen(STDOUT_FILENO, "w"));
    has_stopped = has_stopped || run_steps((char *[]){step, NULL});
    if (!step)
        finish_mpi();
}
#endif

int main(int argc, char **argv)
{
    out = fdopen(STDOUT_FILENO, "w");
    setlinebuf(out);
    program = argv[0];
    run_steps(argv + (argc > 0));
    finish_mpi();
    return 0;
}
