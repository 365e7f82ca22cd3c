#include "doctor.h"

#include "core/survey.h"
#include "doctor_launch.h"
#include "doctor_load.h"
#include "doctor_mask.h"
#include "doctor_peers.h"
#include "doctor_program.h"

#include "common/launcher_line.h"
#include "common/self.h"
#include "rank/cpu_peers.h"
#include "rank/job.h"
#include "rank/slurm.h"
#include "util/environment.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Ranks drop the site's report in silence, so this is where its staff can learn of that. */
static void check_site_report(struct doctor *doctor, const struct value *file)
{
    struct arena *arena = doctor->arena;
    const char *where = settings_where(arena, file->origin);
    char *directory = arena_strndup(arena, file->text, strcspn(file->text, "%"));
    char *slash = strrchr(directory, '/');
    if (slash)
        slash[1] = '\0';
    if (*directory == '/' && !strchr(file->text + strlen(directory), '/') &&
        access(directory, W_OK | X_OK) != 0)
        doctor_say(doctor, BROKEN, "config", "the site's staff must make it, with mode 1733",
                   "%s: the site's reports are lost, since %s cannot be written", where,
                   text_quote(arena, directory));
    else
        doctor_say(doctor, FINE, "setting", NULL, "%s: the site keeps a report in %s", where,
                   text_quote(arena, file->text));
}

static void check_config(struct doctor *doctor)
{
    struct config *config = &doctor->node.config;
    struct diagnostics diagnostics = {0};
    config_load(doctor->arena, config, &doctor->invocation->sources, &doctor->node.names,
                &diagnostics);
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
    if (config->settings.site_report_file.text)
        check_site_report(doctor, &config->settings.site_report_file);
    diagnostics_merge(&diagnostics, &config->excused);
    doctor_relay(doctor, RISKY, "config", &diagnostics);
}

static void check_launcher(struct doctor *doctor)
{
    struct diagnostics diagnostics = {0};
    const struct rank *rank = &doctor->rank;
    doctor->rank =
        rank_detect(doctor->arena, settings_name(&doctor->node.config.settings, KEY_LOCAL_RANK_VAR),
                    &diagnostics);
    const char *mpirun = file_find_program(doctor->arena, "mpirun");
    if (doctor_relay(doctor, BROKEN, "launcher", &diagnostics) && rank->launcher)
        doctor_say(doctor, FINE, "launcher", NULL, "%s gives local rank %d", rank->launcher,
                   rank->local);
    else if (!rank->launcher)
        doctor_say(doctor, FINE, "launcher", NULL, "this is not a rank; mpirun is %s",
                   mpirun ? mpirun : "not on PATH");

    const char *list = environment_get("OMPI_MCA_mca_base_env_list");
    const struct string_list *libraries = &doctor->node.names.libraries;
    bool may_use_mpi = doctor->program.kind != EXECUTABLE_DYNAMIC ||
                       doctor_is_interpreter(doctor) || string_list_find(libraries, MPI_LIBRARIES);
    if (!rank->launcher && mpirun && may_use_mpi && !string_list_find(libraries, MPICH_LIBRARIES) &&
        launcher_line_is_open_mpi(doctor->arena, mpirun) && !(list && strstr(list, "LD_PRELOAD")))
        doctor_say(doctor, RISKY, "launcher",
                   list ? "gpuaffinity run mpirun ..."
                        : "gpuaffinity run mpirun ..., or mpirun -x LD_PRELOAD ...",
                   "Open MPI passes neither LD_PRELOAD nor settings to other nodes%s",
                   list ? ", and version 4 aborts if -x meets mca_base_env_list" : "");

    if (may_use_mpi && slurm_gpu_binding(doctor->arena, 0, 1, 1) != SLURM_UNBOUND)
        doctor_say(
            doctor, RISKY, "launcher", "srun --gpu-bind=none ...",
            "Slurm binds GPUs per task; with ConstrainDevices each task gets a cgroup of its "
            "own, which breaks CUDA IPC between ranks");
}

static void check_inherited_list(struct doctor *doctor, const char *list)
{
    const struct gpu_set *set = &doctor->node.set;
    const char *quoted = text_quote(doctor->arena, list);
    int entries = *list != '\0';
    for (const char *at = list; *at; at++)
        entries += at[0] == ',' && at[1];
    if (!*list || strcmp(list, "-1") == 0)
        doctor_say(doctor, RISKY, "list",
                   job_of_scheduler(doctor->arena).id ? "ask the scheduler for GPUs"
                                                      : "unset " VISIBLE_VARIABLE,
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
    if (doctor->node.names.libraries.count)
        return string_list_find(&doctor->node.names.libraries, MPICH_LIBRARIES);
    if (doctor->rank.launcher)
        return text_matches_any("hydra mvapich", doctor->rank.launcher);
    const char *mpirun = file_find_program(doctor->arena, "mpirun");
    return mpirun && !launcher_line_is_open_mpi(doctor->arena, mpirun);
}

static void check_gpus(struct doctor *doctor)
{
    struct node *node = &doctor->node;
    struct diagnostics diagnostics = {0};
    const char *list = getenv(VISIBLE_VARIABLE);
    struct survey survey = {
        .visible = list,
        .rank = &doctor->rank,
        .library_directory = doctor->invocation->sources.library_directory,
        .nvml_extras = NVML_BUSY,
        .cpu_peers = cpu_peers_find(doctor->arena, &node->config.settings, &doctor->rank),
        .wants_topology = true};
    survey_node(doctor->arena, node, &survey, &diagnostics);
    if (node->driver.state == DRIVER_ABSENT || node->driver.state == DRIVER_STUB) {
        bool is_stub = node->driver.state == DRIVER_STUB;
        if (doctor_relay(doctor, BROKEN, "driver", &diagnostics))
            doctor_say(doctor, is_stub ? RISKY : FINE, "driver",
                       is_stub ? "on GPU nodes, take the stubs directory out of LD_LIBRARY_PATH"
                               : NULL,
                       "%s, so programs run here as they are",
                       gpu_set_why_empty(&node->set, &node->driver));
        return;
    }
    struct diagnostics of_driver = {0};
    driver_start(&node->driver, &of_driver);
    if (doctor_relay(doctor, BROKEN, "driver", &of_driver))
        doctor_say(doctor, FINE, "driver", NULL, "libcuda.so.1 loads and answers");
    doctor_relay(doctor, BROKEN, "GPUs", &diagnostics);
    if (node->set.node_is_known)
        doctor_say(doctor, FINE, "NVML", NULL,
                   "it answers; the job may use %d of the node's GPUs%s", node->set.granted.count,
                   node->set.under_mps ? ", under MPS" : "");
    else
        doctor_say(doctor, RISKY, "NVML", "install libnvidia-ml.so.1, or set " VISIBLE_VARIABLE,
                   "it is absent or does not answer, so CUDA must be started to count the GPUs");
    if (list)
        check_inherited_list(doctor, list);
    if (node->set.granted.count && node->set.source != SET_DRIVER && uses_mpich(doctor) &&
        !text_is_digit(*text_skip_spaces(node->set.granted.items[0].entry)))
        doctor_say(doctor, RISKY, "list",
                   "if GPU transfers fail, set " VISIBLE_VARIABLE " to numbers",
                   "GPUs are named by UUID, and MPICH reads every UUID as GPU 0");
}

static void check_locality(struct doctor *doctor)
{
    struct node *node = &doctor->node;
    struct diagnostics diagnostics = {0};
    const struct topology *topology = node->topology;
    /* The survey leaves it out on a node with no GPU, and does not say why it failed. */
    if (!topology)
        topology = topology_load(doctor->arena, doctor->invocation->sources.library_directory, NULL,
                                 true, &diagnostics);
    diagnostics_forgive(&diagnostics);
    if (doctor_relay(doctor, RISKY, "locality", &diagnostics) && topology)
        doctor_say(doctor, FINE, "locality", NULL,
                   "hwloc finds %d cores, %d GPUs and %d RDMA cards", topology->core_count,
                   topology->gpu_count, topology->nic_count);
}

static void check_library(struct doctor *doctor)
{
    const char *directory = doctor->invocation->sources.library_directory;
    const char *path = arena_printf(doctor->arena, "%s/" LIBRARY_NAME, directory);
    struct diagnostics diagnostics = {0};
    struct string_list preloaded = self_preloaded(doctor->arena);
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
    if (!self_can_preload(doctor->arena, directory, &diagnostics))
        doctor_relay(doctor, BROKEN, "library", &diagnostics);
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
    doctor.node.names.host = process_names_host(arena);
    if (argv[0]) {
        const char *path = file_find_program(arena, argv[0]);
        doctor.program = executable_read(arena, path ? path : argv[0]);
        doctor.node.names = executable_names(arena, &doctor.program, argv);
        if (path && rank_is_launcher(&doctor.node.names))
            doctor_launch(&doctor);
        doctor.node.names.libraries =
            executable_libraries(arena, &doctor.program, &doctor.missing_libraries);
    }
    text_printf(&doctor.text, "gpuaffinity doctor on %s\n", doctor.node.names.host);
    check_library(&doctor);
    check_config(&doctor);
    check_launcher(&doctor);
    check_gpus(&doctor);
    check_locality(&doctor);
    struct record own = doctor_choose_for_rank(&doctor);
    if (argv[0])
        doctor_check_program(&doctor);
    doctor_check_mask(&doctor);
    struct records ranks = doctor_gather(&doctor, &own);
    if (!ranks.count)
        return 0;
    doctor_judge_load(&doctor, ranks);
    command_print(invocation, &doctor.text);
    return doctor.found_broken;
}
