#include "report.h"

#include "affinity.h"
#include "paths.h"
#include "util/environment.h"
#include "util/file.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct report report_of_choice(const struct node *node, const struct placement *placement,
                               const char *list, struct number_set cpus,
                               const struct diagnostics *diagnostics)
{
    return (struct report){.node = node,
                           .placement = placement,
                           .diagnostics = diagnostics,
                           .pid = UNKNOWN,
                           .visible = placement->visible ? placement->visible : list,
                           .gpus = placement->group,
                           .affinity = placement_cpus(placement, cpus),
                           .waited_ms = UNKNOWN};
}

static void string_member(struct text *text, const char *lead, const char *value)
{
    text_add(text, lead);
    text_json(text, value);
}

static void number_member(struct text *text, const char *lead, int value)
{
    text_add(text, lead);
    text_json_number(text, value);
}

static bool is_placed(const struct report *report)
{
    return report->gpus.count && report->placement->method != METHOD_NONE;
}

struct report_words report_words(const struct report *report)
{
    static const char mps_words[][8] = {"off", "found", "started"};
    const struct placement *placement = report->placement;
    int context = report->node->config.settings.of[KEY_CONTEXT].word;
    return (struct report_words){
        report->is_observed ? "observe" : "yes",
        placement->method == METHOD_NONE ? NULL : policy_name(placement->choice.policy),
        is_placed(report) ? setting_table[KEY_METHOD].words[placement->method] : NULL,
        is_placed(report) ? setting_table[KEY_CONTEXT].words[context] : NULL,
        mps_words[placement->mps]};
}

const char *report_limit_reason(enum limit_reason reason)
{
    static const char words[LIMIT_REASON_COUNT][12] = {"rising", "no-gain", "busy",
                                                       "cpus",   "most",    "unmeasured"};
    return words[reason];
}

const char *report_time(struct arena *arena, time_t time)
{
    struct tm parts;
    char text[32] = "";
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&time, &parts));
    return arena_strdup(arena, text);
}

/* The members that say which job this is, and what became of the rank. */
static void add_circumstances(struct text *text, const struct report *report,
                              struct report_words words)
{
    const struct node *node = report->node;
    bool is_real = report->pid != UNKNOWN;
    static const char events[][12] = {"start", "moved", "redirected", "end"};
    string_member(text, ",\"event\":", events[report->event]);
    string_member(text, ",\"id\":", report->id);
    if (report->event == EVENT_MOVED || report->event == EVENT_REDIRECTED)
        number_member(text, ",\"sequence\":", report->sequence);
    string_member(text, ",\"version\":", VERSION);
    int cuda = node->set.cuda_version;
    string_member(text, ",\"driver_version\":", node->set.node.driver_version);
    string_member(text, ",\"cuda_version\":",
                  cuda ? arena_printf(text->arena, "%d.%d", cuda / 1000, cuda % 1000 / 10) : NULL);
    string_member(text, ",\"job\":", node->job);
    string_member(text, ",\"user\":", node->user);
    string_member(text, ",\"account\":", node->account);
    number_member(text, ",\"attempt\":", node->attempt ? node->attempt : UNKNOWN);
    string_member(text, ",\"program\":", node->names.program);
    string_member(text, ",\"enable\":", words.enable);
    number_member(text, ",\"world_size\":", report->placement->rank.world_size);
    number_member(text, ",\"node_gpus\":", node->set.granted.count);
    number_member(text, ",\"node_cpus\":", is_real ? affinity_count_on_node(text->arena) : UNKNOWN);
    text_printf(text, ",\"context_ready\":%s",
                report->progress == CONTEXT_MISSED_MPI   ? "false"
                : report->progress == CONTEXT_CAME_FIRST ? "true"
                                                         : "null");
    string_member(text, ",\"affinity\":", number_set_format(text->arena, &report->affinity));
    string_member(text, ",\"mps\":", words.mps);
    string_member(text, ",\"launch\":", node->launch);
    number_member(text, ",\"usable_gpus\":", report_usable_gpus(report));
    string_member(text, ",\"ensemble\":", node->ensemble);
    text_printf(text, ",\"waited_seconds\":%s",
                report->waited_ms == UNKNOWN
                    ? "null"
                    : arena_printf(text->arena, "%d.%03d", report->waited_ms / 1000,
                                   report->waited_ms % 1000));
    string_member(text, ",\"task_runner\":", node->task_runner);
    if (report->found.runs)
        text_printf(text, ",\"auto_limit\":%d,\"auto_reason\":\"%s\"", report->found.runs,
                    report_limit_reason(report->found.reason));
    if (report->wanted_mib)
        number_member(text, ",\"wanted_mib\":", report->wanted_mib);
    number_member(text, ",\"mps_share\":",
                  report->placement->mps_share ? report->placement->mps_share : UNKNOWN);
    number_member(text, ",\"threads\":",
                  report->placement->binding.threads ? report->placement->binding.threads
                                                     : UNKNOWN);
    text_printf(text, ",\"can_fold\":%s", report->can_fold ? "true" : "false");
    text_printf(text, ",\"redirected\":%s",
                !is_real                ? "null"
                : report->is_redirected ? "true"
                                        : "false");
}

/* What a cure depends on: which choices were made on purpose, and what a file cannot override. */
static void add_settings(struct text *text, const struct config *config)
{
    const char *lead = "";
    text_add(text, ",\"settings\":{");
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const char *word = settings_keyword(&config->settings, key);
        if (word) {
            text_printf(text, "%s\"%s\":\"%s\"", lead, setting_table[key].key, word);
            lead = ",";
        }
    }
    struct cure_target target = config_cure_target(text->arena, config, NULL);
    string_member(text, "},\"overrides\":", *target.overrides ? target.overrides : NULL);
    string_member(text, ",\"config\":", config->named_file);
}

int report_usable_gpus(const struct report *report)
{
    const struct node *node = report->node;
    return node->groups.usable.count && report->placement->method != METHOD_NONE
               ? node->groups.usable.count
               : node->set.granted.count;
}

void report_json_gpu(struct text *text, const struct gpu *gpu)
{
    number_member(text, "\"index\":", gpu->index);
    string_member(text, ",\"uuid\":", gpu->uuid);
    string_member(text, ",\"pci\":", gpu->pci);
    string_member(text, ",\"name\":", gpu->name);
}

void report_json_start(struct text *text, const struct report *report)
{
    const struct placement *placement = report->placement;
    const struct binding *binding = &placement->binding;
    string_member(text, "{\"host\":", report->node->names.host);
    number_member(text, ",\"pid\":", report->pid);
    string_member(text, ",\"launcher\":", placement->rank.launcher);
    number_member(text, ",\"rank\":", placement->rank.world);
    number_member(text, ",\"local_rank\":", placement->rank.local);
    number_member(text, ",\"local_size\":", placement->rank.local_size);
    struct report_words words = report_words(report);
    string_member(text, ",\"policy\":", words.policy);
    string_member(text, ",\"method\":", words.method);
    string_member(text, ",\"context\":", words.context);
    string_member(text, ",\"visible\":", report->visible);
    text_add(text, ",\"gpus\":[");
    for (int i = 0; i < report->gpus.count; i++) {
        text_add(text, i ? ",{" : "{");
        report_json_gpu(text, report->gpus.gpus[i]);
        text_add(text, "}");
    }
    string_member(text, "],\"cpus\":", number_set_format(text->arena, &binding->cpus));
    string_member(text, ",\"numa\":", number_set_format(text->arena, &binding->numa));
    text_add(text, ",\"nics\":");
    for (int i = 0; i < binding->nics.count; i++)
        string_member(text, i ? "," : "[", binding->nics.items[i]);
    text_add(text, binding->nics.count ? "],\"warnings\":[" : "null,\"warnings\":[");
    for (int i = 0; i < report->diagnostics->count; i++)
        string_member(text, i ? "," : "",
                      diagnostic_text(text->arena, &report->diagnostics->items[i]));
    text_add(text, "],\"codes\":[");
    for (int i = 0; i < report->diagnostics->count; i++)
        string_member(text, i ? "," : "", report->diagnostics->items[i].code);
    text_add(text, "]");
    add_circumstances(text, report, words);
    add_settings(text, &report->node->config);
}

void report_json(struct text *text, const struct report *report)
{
    report_json_start(text, report);
    string_member(
        text, ",\"time\":", report->pid == UNKNOWN ? NULL : report_time(text->arena, time(NULL)));
    text_add(text, "}\n");
}

static const char *context_phrase(const struct report *report)
{
    if (report->progress == CONTEXT_CAME_FIRST)
        return "context made before MPI";
    if (report->progress == CONTEXT_MISSED_MPI &&
        (!is_placed(report) || report->node->config.settings.of[KEY_CONTEXT].word != CONTEXT_LAZY))
        return "no context before MPI";
    if (report->node->config.settings.of[KEY_CONTEXT].word == CONTEXT_LAZY)
        return "context left to the program";
    return report->progress == CONTEXT_NOT_YET ? "no MPI so far" : "MPI asked for no context";
}

static void report_text(struct text *text, const struct report *report)
{
    struct arena *arena = text->arena;
    const struct placement *placement = report->placement;
    const struct binding *binding = &placement->binding;
    text_printf(text, "%s: %s", report_speaker(arena, report->node->names.host, &placement->rank),
                !report->gpus.count            ? "no GPU"
                : report->event == EVENT_MOVED ? "moved to "
                                               : "");
    for (int i = 0; i < report->gpus.count; i++) {
        const struct gpu *gpu = report->gpus.gpus[i];
        text_printf(text, "%s%s", i ? " + " : "", gpu_label(arena, gpu));
        if (gpu->name && gpu->pci)
            text_printf(text, " (%s, %s)", gpu->name, gpu->pci);
    }
    text_printf(text, ", %s",
                report->is_observed ? "only observed"
                                    : placement_reason(arena, report->node, placement));
    if (is_placed(report))
        text_printf(text, ", method %s", report_words(report).method);
    if (report->is_redirected)
        text_add(text, ", redirected from device 0");
    if (report->gpus.count)
        text_printf(text, ", %s", context_phrase(report));
    if (placement->mps == MPS_FOUND)
        text_add(text, ", MPS through a daemon that was running");
    else if (placement->mps == MPS_STARTED)
        text_printf(text, ", MPS started (%s)",
                    settings_where(arena, report->node->config.settings.of[KEY_MPS].origin));
    if (placement->mps_share)
        text_printf(text, ", MPS share %d%%", placement->mps_share);
    if (report->waited_ms != UNKNOWN)
        text_printf(text, ", waited %d.%d s", report->waited_ms / 1000,
                    report->waited_ms % 1000 / 100);
    if (binding->cpus.count)
        text_printf(text, ", CPUs %s", number_set_format(arena, &binding->cpus));
    if (binding->threads)
        text_printf(text, ", %d OpenMP thread%s", binding->threads,
                    binding->threads == 1 ? "" : "s");
    if (binding->numa.count)
        text_printf(text, ", memory on NUMA node %s", number_set_format(arena, &binding->numa));
    for (int i = 0; i < binding->nics.count; i++)
        text_printf(text, "%s%s", i ? " + " : ", card ", binding->nics.items[i]);
    for (int i = 0; i < report->diagnostics->count; i++)
        if (report->diagnostics->items[i].level == LEVEL_NOTE)
            text_printf(text, "; note: %s",
                        diagnostic_text(text->arena, &report->diagnostics->items[i]));
    text_add(text, "\n");
}

static const char *line_in(struct arena *arena, const struct report *report, int format)
{
    if (format == REPORT_OFF)
        return NULL;
    struct text line = text_new(arena);
    (format == REPORT_JSON ? report_json : report_text)(&line, report);
    return line.data;
}

/* A variable's value must not lead the file into another directory. */
static const char *file_name_part(struct arena *arena, const char *value)
{
    char *part = arena_strdup(arena, value ? value : "none");
    for (char *at = part; *at; at++)
        if (*at == '/' || (unsigned char)*at <= ' ' || (*at == '.' && at == part))
            *at = '_';
    return part;
}

static const char *path_of(struct arena *arena, const struct report *report,
                           const struct value *file, bool of_all_ranks)
{
    const struct rank *rank = &report->placement->rank;
    const char *pattern = file->text;
    if (file->word != WORD_OTHER)
        return NULL;
    const char *home = strncmp(pattern, "~/", 2) == 0 ? environment_get("HOME") : NULL;
    int number = rank_number(rank);
    const char *values[] = {file_name_part(arena, report->node->names.host),
                            number == UNKNOWN ? "none" : arena_printf(arena, "%d", number),
                            arena_printf(arena, "%d", report->pid),
                            file_name_part(arena, report->node->job),
                            file_name_part(arena, report->node->user)};
    if (of_all_ranks)
        values[0] = values[1] = values[2] = "*";
    return arena_printf(arena, "%s%s", home ? home : "",
                        text_expand(arena, home ? pattern + 1 : pattern, "hrpju", values));
}

struct report_lines report_paths(struct arena *arena, const struct report *report)
{
    const struct settings *settings = &report->node->config.settings;
    return (struct report_lines){
        .path = path_of(arena, report, &settings->of[KEY_REPORT_FILE], false),
        .site_path = path_of(arena, report, &settings->site_report_file, false)};
}

struct report_lines report_lines(struct arena *arena, const struct report *report)
{
    struct report_lines due = report_paths(arena, report);
    due.line = line_in(arena, report, report->node->config.settings.of[KEY_REPORT].word);
    due.site_line = line_in(arena, report, due.site_path ? REPORT_JSON : REPORT_OFF);
    return due;
}

const char *report_path_of_all(struct arena *arena, const struct report *report)
{
    return path_of(arena, report, &report->node->config.settings.of[KEY_REPORT_FILE], true);
}

bool report_append(struct arena *arena, const char *path, const char *cited, const char *line,
                   struct diagnostics *diagnostics)
{
    int error = file_append(path, line);
    if (error)
        diagnostics_warn(
            diagnostics, SCOPE_RANK, "report-file",
            arena_printf(arena, "%s: cannot write to %s: %s, so the report goes to standard error",
                         cited, text_quote(arena, path), strerror(error)),
            error == EMFILE ? "raise ulimit -n"
                            : "name a file in a directory that every node can write to");
    return !error;
}

void report_write(struct arena *arena, const struct report *report, struct diagnostics *diagnostics)
{
    const struct settings *settings = &report->node->config.settings;
    struct report_lines due = report_lines(arena, report);
    if (due.site_line)
        file_append(due.site_path, due.site_line);
    if (!due.line || (settings->reports_only_end && !due.path))
        return;
    if (due.path && report->is_observed) /* which leaves the output as it is */
        file_append(due.path, due.line);
    else if (!due.path ||
             !report_append(arena, due.path, settings_cite(arena, settings, KEY_REPORT_FILE),
                            due.line, diagnostics))
        file_write(STDERR_FILENO, due.line);
}

const char *report_speaker(struct arena *arena, const char *host, const struct rank *rank)
{
    if (rank->world != UNKNOWN)
        return arena_printf(arena, "gpuaffinity: %s rank %d", host, rank->world);
    if (rank->local != UNKNOWN)
        return arena_printf(arena, "gpuaffinity: %s local rank %d", host, rank->local);
    return arena_printf(arena, "gpuaffinity: %s pid %d", host, getpid());
}
