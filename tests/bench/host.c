/* Measurements that need no nvcc. Each prints its figures, one a line:
 *   host dlsym                    ns per look-up
 *   host start COUNT COMMAND...   microseconds per start
 *   host choose                   microseconds in the first cuInit; then waits for its input to end
 *   host nvml                     microseconds to start NVML, to open a GPU, and to stop NVML
 * `start` gives its command the LD_PRELOAD in BENCH_PRELOAD. */
#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int time_dlsym(void)
{
    static const char *const names[] = {"cos",  "cbrt",   "sinh",  "expm1",
                                        "puts", "malloc", "csqrt", "fma"};
    enum { LOOKUPS = 20000 };
    void *libm = dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
    double best = 1e18;
    for (int batch = 0; batch < 20; batch++) {
        double start = microseconds();
        for (int i = 0; i < LOOKUPS; i++)
            if (!dlsym(i & 8 ? libm : RTLD_DEFAULT, names[i & 7]))
                return 1;
        double spent = microseconds() - start;
        best = spent < best ? spent : best;
    }
    return printf("%f\n", best * 1e3 / LOOKUPS) < 0;
}

static int time_starts(long count, char **command)
{
    const char *preload = getenv("BENCH_PRELOAD");
    if (preload)
        setenv("LD_PRELOAD", preload, 1);
    double start = microseconds();
    for (long i = 0; i < count; i++) {
        pid_t child = 0;
        int status = 0;
        if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) ||
            wait(&status) != child || status)
            return 1;
    }
    return printf("%f\n", (microseconds() - start) / (double)count) < 0;
}

static int time_choice(void)
{
    int (*init)(unsigned) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    double start = microseconds();
    if (!init || init(0))
        return 1;
    printf("%f\n", microseconds() - start);
    fflush(stdout);
    return getchar() != EOF;
}

static int time_nvml(void)
{
    double start = microseconds();
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY), *gpu = NULL;
    if (!nvml || ((int (*)(void))dlsym(nvml, "nvmlInit_v2"))())
        return 1;
    double started = microseconds();
    int failed =
        ((int (*)(unsigned, void **))dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2"))(0, &gpu);
    double opened = microseconds();
    failed |= ((int (*)(void))dlsym(nvml, "nvmlShutdown"))();
    printf("%f\n%f\n%f\n", started - start, opened - started, microseconds() - opened);
    return failed;
}

int main(int argc, char **argv)
{
    if (argc > 3 && strcmp(argv[1], "start") == 0)
        return time_starts(strtol(argv[2], NULL, 10), argv + 3);
    if (argc > 1 && strcmp(argv[1], "nvml") == 0)
        return time_nvml();
    return argc > 1 && strcmp(argv[1], "choose") == 0 ? time_choice() : time_dlsym();
}
