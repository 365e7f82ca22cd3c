#include "options.h"
#include "self.h"

#include <limits.h>

const struct subcommand_row subcommand_table[COMMAND_COUNT] = {
    [COMMAND_RUN] = {"run", command_run, INT_MAX, true, "[flags] [--] command...",
                     "Starts a launcher, or one rank, so that each rank gets its own GPU.",
                     "  gpuaffinity run mpirun -n 8 ./app\n"
                     "  srun gpuaffinity run --cpus near --report text ./app\n"},
    [COMMAND_DEVICES] = {"devices", command_devices, 0, false, "[--json]",
                         "Lists this node's GPUs, and those that the job may use.",
                         "  srun gpuaffinity devices\n"},
    [COMMAND_PLAN] = {"plan", command_plan, 0, false, "-n RANKS [flags]",
                      "Shows what each rank of a node would get, and why.",
                      "  gpuaffinity plan -n 8 --gpus 4 --policy block\n"
                      "  gpuaffinity plan -n 4 --topology node.xml --cpus near\n"},
    [COMMAND_DOCTOR] = {"doctor", command_doctor, 1, false, "[flags] [program]",
                        "Checks the node, the settings and a program, and names the cures.",
                        "  gpuaffinity doctor ./app\n"},
};

int main(int argc, char **argv)
{
    static struct arena arena;
    struct invocation invocation = {.arena = &arena, .subcommand = COMMAND_COUNT};
    options_parse(&invocation, argv + (argc > 0));
    invocation.sources.library_directory = self_library_directory(&arena);
    return subcommand_table[invocation.subcommand].run(&invocation);
}
