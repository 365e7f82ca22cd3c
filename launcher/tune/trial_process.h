/* Runs one trial, or its preparation, to its end. Each gets the same input, and none is killed. */
#ifndef GPUAFFINITY_TUNE_TRIAL_PROCESS_H
#define GPUAFFINITY_TUNE_TRIAL_PROCESS_H

#include "util/string_list.h"

/* From then on SIGINT, SIGTERM and SIGHUP only go to the trial. Call it before NVML, whose threads
 * would take them otherwise. */
void trial_process_set_up(void);

/* Whether input waits in a pipe. No trial gets it, since only one could. */
bool trial_process_has_piped_input(void);

struct process_end {
    int error;  /* an errno value if it could not start, or its output could not be made */
    int status; /* as from waitpid */
    double seconds;
};

/* `output` is a new file. Before it returns, it gives whatever the process left running some
 * seconds to end, such as an MPS daemon. */
struct process_end trial_process_run(struct arena *arena, const char *path,
                                     struct string_list words, const char *output);

/* The one of those signals that has come, or 0. */
int trial_process_stop_signal(void);

/* Ends this process by that signal, if one has come. */
void trial_process_pass_on_signal(void);

#endif
