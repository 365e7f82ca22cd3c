#include "common/options.h"
#include "common/self.h"
#include "devices/devices.h"
#include "doctor/doctor.h"
#include "help.h"
#include "helper/helper_main.h"
#include "paths.h"
#include "plan/plan.h"
#include "queue/queue.h"
#include "run/run.h"
#include "selftest/selftest.h"
#include "selftest/worker.h"
#include "status/status.h"
#include "summary/summary.h"
#include "tune/tune.h"
#include "util/helper.h"

#include <limits.h>
#include <signal.h>

static const struct subcommand_row subcommand_table[COMMAND_COUNT] = {
    [COMMAND_RUN] = {"run", command_run, INT_MAX, true, "[flags] [--] command...",
                     "Starts a launcher, or one rank, so that each rank gets its own GPU.",
                     "  gpuaffinity run mpirun -n 8 ./app\n"
                     "  srun gpuaffinity run --cpus near --report text ./app\n"},
    [COMMAND_DEVICES] = {"devices", command_devices, 0, false, "[--json]",
                         "Lists this node's GPUs, and those that the job may use.",
                         "  srun gpuaffinity devices\n"},
    [COMMAND_PLAN] = {"plan", command_plan, INT_MAX, false,
                      "[flags] launcher... | -n RANKS [program] [: ...]",
                      "Shows what each rank of a node would get, and why.",
                      "  gpuaffinity plan mpirun -n 8 ./app\n"
                      "  gpuaffinity plan -n 4 --topology node.xml --cpus near\n"
                      "  gpuaffinity plan --gpus 4 -n 4 ./atmo : -n 12 ./ocean\n"},
    [COMMAND_DOCTOR] = {"doctor", command_doctor, INT_MAX, true, "[flags] [command...]",
                        "Checks the node, the settings and a program, and names the cures.",
                        "  gpuaffinity doctor ./app\n"
                        "  mpirun -n 8 gpuaffinity doctor python3 app.py\n"},
    [COMMAND_SUMMARY] = {"summary", command_summary, INT_MAX, false, "[flags] FILE|DIRECTORY|- ...",
                         "Reads JSON reports, and shows what went wrong and what cures it.",
                         "  gpuaffinity summary job.json\n"
                         "  gpuaffinity summary --by program /var/spool/gpuaffinity\n"},
    [COMMAND_SELFTEST] = {"selftest", command_selftest, 0, false, "[--json] [flags]",
                          "Proves that ranks get their GPUs here, and reach each other's memory.",
                          "  gpuaffinity selftest\n"
                          "  srun -n 8 gpuaffinity selftest\n"},
    [COMMAND_STATUS] = {"status", command_status, 0, false, "[--watch] [--json]",
                        "Shows how hard this node's GPUs work now, and which ranks are on them.",
                        "  gpuaffinity status --watch\n"
                        "  srun --overlap --jobid 1234 gpuaffinity status\n"},
    [COMMAND_TUNE] =
        {"tune", command_tune, INT_MAX, true, "[flags] [--] command...",
         "Runs a short case of your job in several ways, and names the fastest.",
         "  gpuaffinity tune mpirun -n {ranks} ./solver short.in\n"
         "  gpuaffinity tune --time 'Loop time of ([0-9.]+)' srun -n {ranks} lmp -i in\n"},
};

/* A helper starts with its parent's ignored signals, and with all of them blocked. */
static int start_helper(char **words)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return text_same(*words, "queue") ? queue_main(words + 1) : helper_main(words);
}

int main(int argc, char **argv)
{
    static struct arena arena;
    if (argc > 2 && text_same(argv[1], HELPER_SUBCOMMAND))
        return start_helper(argv + 2);
    if (argc == 2 && text_same(argv[1], WORKER_SUBCOMMAND))
        return worker_main();
    struct invocation invocation = {
        .arena = &arena, .table = subcommand_table, .subcommand = COMMAND_COUNT};
    enum request request = options_parse(&invocation, argv + (argc > 0));
    if (request != REQUEST_SUBCOMMAND) {
        struct text text = text_new(&arena);
        text_add(&text, request == REQUEST_HELP ? help_text(&invocation).data
                                                : "gpuaffinity " VERSION "\n");
        command_print(&invocation, &text);
        return 0;
    }
    invocation.sources.library_directory = self_library_directory(&arena);
    invocation.sources.is_for_run |= invocation.subcommand == COMMAND_RUN ||
                                     invocation.subcommand == COMMAND_SELFTEST ||
                                     invocation.subcommand == COMMAND_TUNE;
    return subcommand_table[invocation.subcommand].run(&invocation);
}
