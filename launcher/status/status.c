#include "status.h"

#include "gpu/nvml.h"
#include "status_findings.h"
#include "status_show.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[2J"

enum { MEASURE_MS = 1000 };

int command_status(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct diagnostics diagnostics = {0};
    struct gpu_list gpus = {0};
    if (rank_detect(arena, NULL, &diagnostics).local > 0)
        return 0;
    nvml_list(arena, &gpus, NVML_STAY_OPEN, &diagnostics);
    command_deliver(invocation, &diagnostics, NULL);
    struct gpu_meter *meters = arena_alloc(arena, gpus.count, sizeof *meters);
    for (int i = 0; i < gpus.count; i++)
        meters[i] = gpu_meter_open(gpus.items[i].uuid ? gpus.items[i].uuid : "");

    bool is_json = invocation->options[OPTION_JSON],
         watches = invocation->options[OPTION_WATCH] && gpus.count;
    for (;;) {
        struct arena scratch = {0};
        struct text text = text_new(&scratch);
        poll(NULL, 0, gpus.count ? MEASURE_MS : 0);
        struct snapshot snapshot =
            snapshot_take(&scratch, &gpus, meters, invocation->sources.library_directory);
        struct findings findings = status_judge(&scratch, &snapshot);
        struct winsize screen = {0};
        if (watches && !is_json)
            text_add(&text, ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 ? CLEAR_SCREEN : "\n");
        if (is_json)
            status_show_json(&text, &snapshot, &findings);
        else
            status_show_text(&text, &snapshot, &findings, screen.ws_row);
        command_print(invocation, &text);
        arena_free(&scratch);
        if (!watches)
            return 0;
    }
}
