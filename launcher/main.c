#include "options.h"
#include "self.h"

int main(int argc, char **argv)
{
    static int (*const subcommands[COMMAND_COUNT])(const struct invocation *) = {
        [COMMAND_RUN] = command_run,
        [COMMAND_DEVICES] = command_devices,
        [COMMAND_PLAN] = command_plan,
        [COMMAND_DOCTOR] = command_doctor,
    };
    static struct arena arena;
    struct invocation invocation = {.arena = &arena, .subcommand = COMMAND_COUNT};
    options_parse(&invocation, argv + (argc > 0));
    invocation.sources.library_directory = self_library_directory(&arena);
    return subcommands[invocation.subcommand](&invocation);
}
