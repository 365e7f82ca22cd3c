/* gpuaffinity doctor: the node, the launcher, the settings and the library. */
#include "doctor.h"

#include "core/affinity.h"
#include "core/environment.h"
#include "core/outcome.h"
#include "forward.h"
#include "layout.h"
#include "paper_board.h"
#include "self.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

void doctor_say(struct doctor *doctor, enum severity severity, const char *topic, const char *cure,
                const char *format, ...)
{
    static const char *const labels[] = {[FINE] = "ok", [RISKY] = "risk", [BROKEN] = "BROKEN"};
    static const char indent[] = "                 ";
    va_list arguments;
    va_start(arguments, format);
    layout_wrap(&doctor->text, arena_printf(doctor->arena, "%-6s %-9s ", labels[severity], topic),
                indent, arena_vprintf(doctor->arena, format, arguments));
    va_end(arguments);
    if (cure) /* unbroken, so that it can be copied */
        text_printf(&doctor->text, "%scure: %s\n", indent, cure);
    doctor->found_broken |= severity == BROKEN;
}

/* The core's messages end in "; " and their cure. */
static void relay(struct doctor *doctor, enum severity severity, const char *topic,
                  const char *text)
{
    const char *cure = strrchr(text, ';');
    doctor_say(doctor, severity, topic, cure ? text_skip_spaces(cure + 1) : NULL, "%.*s",
               (int)(cure ? (size_t)(cure - text) : strlen(text)), text);
}

/* Reports the notes and empties them. Returns whether there were none. */
static bool relay_notes(struct doctor *doctor, enum severity of_warnings, const char *topic,
                        struct notes *notes)
{
    bool was_empty = !notes->count && !notes->error;
    if (doctor->node.config.settings.of[KEY_STRICT].word == STRICT_YES)
        of_warnings = BROKEN;
    for (int i = 0; i < notes->count; i++)
        relay(doctor, notes->items[i].kind == NOTE_REPORT ? RISKY : of_warnings, topic,
              notes->items[i].text);
    if (notes->error)
        relay(doctor, BROKEN, topic, notes->error);
    *notes = (struct notes){.arena = doctor->arena};
    return was_empty;
}

static void check_config(struct doctor *doctor)
{
    struct config *config = &doctor->node.config;
    struct notes notes = {.arena = doctor->arena};
    config_load(config, &doctor->invocation->sources, &doctor->node.subject, &notes);
    for (int i = 0; i < config->files.count; i++)
        doctor_say(doctor, FINE, "config", NULL, "read %s", config->files.items[i]);
    if (!config->files.count)
        doctor_say(doctor, FINE, "config", NULL, "no file was read");
    for (int i = 0; i < config->sections.count; i++)
        doctor_say(doctor, FINE, "rule", NULL, "%s matches", config->sections.items[i]);
    for (enum key key = 0; key < KEY_COUNT; key++) {
        bool is_off = key == KEY_ENABLE && config->settings.of[key].word == ENABLE_NO;
        if (config->settings.of[key].text)
            doctor_say(doctor, is_off ? RISKY : FINE, "setting", is_off ? "enable = yes" : NULL,
                       "%s", settings_cite(doctor->arena, &config->settings, key));
    }
    relay_notes(doctor, RISKY, "config", &notes);
}

static void check_launcher(struct doctor *doctor)
{
    struct notes notes = {.arena = doctor->arena};
    const struct rank *rank = &doctor->rank;
    doctor->rank =
        rank_detect(settings_name(&doctor->node.config.settings, KEY_LOCAL_RANK_VAR), &notes);
    const char *mpirun = executable_find(doctor->arena, "mpirun");
    if (relay_notes(doctor, BROKEN, "launcher", &notes) && rank->launcher)
        doctor_say(doctor, FINE, "launcher", NULL, "%s gives local rank %d", rank->launcher,
                   rank->local);
    else if (!rank->launcher)
        doctor_say(doctor, FINE, "launcher", NULL, "this is not a rank; mpirun is %s",
                   mpirun ? mpirun : "not on PATH");

    const char *list = environment_get("OMPI_MCA_mca_base_env_list");
    if (!rank->launcher && mpirun && forward_is_open_mpi(doctor->arena, mpirun) &&
        !(list && strstr(list, "LD_PRELOAD")))
        doctor_say(doctor, RISKY, "launcher",
                   list ? "gpuaffinity run mpirun ..."
                        : "gpuaffinity run mpirun ..., or mpirun -x LD_PRELOAD ...",
                   "Open MPI passes neither LD_PRELOAD nor settings to other nodes%s",
                   list ? ", and version 4 aborts if -x meets mca_base_env_list" : "");

    const char *binding = environment_get("SLURM_GPU_BIND"),
               *tres = environment_get("SLURM_TRES_BIND");
    if (binding ? !strstr(binding, "none")
        : tres  ? strstr(tres, "gpu:") && !strstr(tres, "gpu:none")
                : environment_get("SLURM_GPUS_PER_TASK") != NULL)
        doctor_say(
            doctor, RISKY, "launcher", "srun --gpu-bind=none ...",
            "Slurm binds GPUs per task; with ConstrainDevices each task gets a cgroup of its "
            "own, which breaks CUDA IPC between ranks");
}

static void check_inherited_list(struct doctor *doctor, const char *list)
{
    const struct set *set = &doctor->node.set;
    const char *quoted = text_quote(doctor->arena, list);
    int entries = *list != '\0';
    for (const char *at = list; *at; at++)
        entries += at[0] == ',' && at[1];
    if (!*list || strcmp(list, "-1") == 0)
        doctor_say(doctor, RISKY, "list", "ask the scheduler for GPUs, or unset " VISIBLE_VARIABLE,
                   VISIBLE_VARIABLE " is %s, which hides every GPU", quoted);
    else if (set->device_count < entries)
        doctor_say(doctor, BROKEN, "list", "list GPUs that 'gpuaffinity devices' shows, each once",
                   VISIBLE_VARIABLE " is %s, of which only %d of %d entries count", quoted,
                   set->device_count, entries);
    else
        doctor_say(doctor, FINE, "list", NULL, VISIBLE_VARIABLE " is %s", quoted);
}

static bool uses_mpich(const struct doctor *doctor)
{
    if (doctor->node.subject.libraries.count)
        return names_match(&doctor->node.subject.libraries, MPICH_LIBRARIES);
    if (doctor->rank.launcher)
        return text_matches_any("hydra mvapich", doctor->rank.launcher);
    const char *mpirun = executable_find(doctor->arena, "mpirun");
    return mpirun && !forward_is_open_mpi(doctor->arena, mpirun);
}

static void check_gpus(struct doctor *doctor)
{
    struct node *node = &doctor->node;
    struct notes notes = {.arena = doctor->arena};
    const char *list = getenv(VISIBLE_VARIABLE);
    driver_open(&node->driver, &notes);
    if (node->driver.state == DRIVER_ABSENT || node->driver.state == DRIVER_STUB) {
        bool is_stub = node->driver.state == DRIVER_STUB;
        if (relay_notes(doctor, BROKEN, "driver", &notes))
            doctor_say(
                doctor, is_stub ? RISKY : FINE, "driver",
                is_stub ? "on GPU nodes, take the stubs directory out of LD_LIBRARY_PATH" : NULL,
                "%s, so programs run here as they are", set_why_empty(&node->set, &node->driver));
        return;
    }
    driver_start(&node->driver, &notes);
    if (relay_notes(doctor, BROKEN, "driver", &notes))
        doctor_say(doctor, FINE, "driver", NULL, "libcuda.so.1 loads and answers");

    node_find_gpus(node, list, &doctor->rank, 0, &notes);
    relay_notes(doctor, BROKEN, "GPUs", &notes);
    if (node->set.node_is_known)
        doctor_say(doctor, FINE, "NVML", NULL,
                   "it answers; the job may use %d of the node's GPUs%s", node->set.usable.count,
                   node->set.under_mps ? ", under MPS" : "");
    else
        doctor_say(doctor, RISKY, "NVML", "install libnvidia-ml.so.1, or set " VISIBLE_VARIABLE,
                   "it is absent or does not answer, so a mask needs an inherited list");
    if (list)
        check_inherited_list(doctor, list);
    if (node->set.usable.count && node->set.source != SET_DRIVER && uses_mpich(doctor) &&
        !text_is_digit(*text_skip_spaces(node->set.usable.items[0].entry)))
        doctor_say(doctor, RISKY, "list",
                   "if GPU transfers fail, set " VISIBLE_VARIABLE " to numbers",
                   "GPUs are named by UUID, and MPICH reads every UUID as GPU 0");
}

static void check_locality(struct doctor *doctor)
{
    struct node *node = &doctor->node;
    const struct settings *settings = &node->config.settings;
    struct notes notes = {.arena = doctor->arena};
    const char *problem = NULL;
    const struct topology *topology = topology_load(
        doctor->arena, doctor->invocation->sources.library_directory, NULL, true, &problem);
    if (!topology) {
        relay(doctor, locality_needed_by(settings, &node->scheme) == KEY_COUNT ? RISKY : BROKEN,
              "locality", problem);
        return;
    }
    struct numbers cpus = affinity_get(doctor->arena);
    if (node->scheme.group_count && node->set.usable.count &&
        locality_build(&node->locality, topology, settings, &node->scheme, &doctor->rank, &notes))
        outcome_decide(node, &doctor->rank, &cpus, paper_board_new(doctor->arena),
                       (struct held_claim){0}, &notes);
    if (relay_notes(doctor, RISKY, "locality", &notes))
        doctor_say(doctor, FINE, "locality", NULL,
                   "hwloc finds %d cores, %d GPUs and %d RDMA cards", topology->core_count,
                   topology->gpu_count, topology->nic_count);
}

static void check_library(struct doctor *doctor)
{
    const char *directory = doctor->invocation->sources.library_directory;
    const char *path = arena_printf(doctor->arena, "%s/" LIBRARY_NAME, directory);
    const char *problem = self_preload_problem(doctor->arena, directory);
    struct names preloaded = self_preloaded(doctor->arena);
    for (int i = 0; i < preloaded.count; i++) {
        const char *entry = preloaded.items[i];
        if (strcmp(text_file_name(entry), LIBRARY_NAME) != 0)
            continue;
        const char *cure =
            arena_printf(doctor->arena, "LD_PRELOAD=%s, or gpuaffinity run ...", path);
        if (!dlopen(entry, RTLD_LAZY | RTLD_NOLOAD))
            doctor_say(doctor, BROKEN, "library", cure,
                       "the loader does not find %s from LD_PRELOAD", entry);
        else if (i > 0)
            doctor_say(doctor, RISKY, "library", "gpuaffinity run ...",
                       "%s is preloaded first, and hides cuInit if it hooks dlsym",
                       preloaded.items[0]);
    }
    if (problem)
        relay(doctor, BROKEN, "library", problem);
    else if (!dlopen(path, RTLD_NOW | RTLD_LOCAL))
        doctor_say(doctor, BROKEN, "library",
                   "build gpuaffinity on this system and install it again", "%s", dlerror());
    else
        doctor_say(doctor, FINE, "library", NULL, "%s loads", path);
}

int command_doctor(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct doctor doctor = {.invocation = invocation, .arena = arena, .text = text_new(arena)};
    const char *const *argv = (const char *const *)invocation->arguments;
    doctor.node.subject.host = subject_host(arena);
    if (argv[0]) {
        const char *path = executable_find(arena, argv[0]);
        doctor.program = executable_read(arena, path ? path : argv[0]);
        doctor.node.subject = executable_subject(arena, &doctor.program, argv);
        doctor.node.subject.libraries =
            executable_libraries(arena, &doctor.program, &doctor.missing_libraries);
    }
    text_printf(&doctor.text, "gpuaffinity doctor on %s\n", doctor.node.subject.host);
    check_library(&doctor);
    check_config(&doctor);
    check_launcher(&doctor);
    check_gpus(&doctor);
    check_locality(&doctor);
    if (argv[0])
        doctor_check_program(&doctor);
    command_print(invocation, &doctor.text);
    return doctor.found_broken;
}
