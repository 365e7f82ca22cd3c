#include "record_of.h"

#include <string.h>

static fact_set fact_of_word(enum reported_field field, const char *word)
{
    static const struct {
        enum reported_field field;
        fact_set fact;
        const char *word;
    } rows[] = {
        {FIELD_EVENT, FACT_LATER_LINE | FACT_MOVED_ON, "moved"},
        {FIELD_EVENT, FACT_LATER_LINE, "redirected"},
        {FIELD_EVENT, FACT_ENDED, "end"},
        {FIELD_ENABLE, FACT_OBSERVED, "observe"},
        {FIELD_METHOD, FACT_MASK, "mask"},
        {FIELD_METHOD, FACT_SELECT, "select"},
        {FIELD_POLICY, FACT_MAP, "map"},
        {FIELD_POLICY, FACT_CLAIMS, "first-free"},
        {FIELD_POLICY, FACT_CLAIMS, "nearest"},
        {FIELD_CONTEXT, FACT_LAZY, "lazy"},
        {FIELD_MPS, FACT_MPS_OFF, "off"},
        {FIELD_MPS, FACT_MPS_ON, "found"},
        {FIELD_MPS, FACT_MPS_ON, "started"},
    };
    for (int i = 0; word && i < COUNT_OF(rows); i++)
        if (rows[i].field == field && strcmp(rows[i].word, word) == 0)
            return rows[i].fact;
    return 0;
}

static fact_set fact_of_code(const char *code)
{
    static const struct {
        const char *code;
        fact_set fact;
    } rows[] = {
        {"far", FACT_FAR},
        {"unconfirmed", FACT_UNCONFIRMED},
        {"moved", FACT_MOVED},
        {"own-choice", FACT_LEFT},
        {"exclusive-mode", FACT_CONTEXT_WITHHELD},
        {"unlike-gpus", FACT_NOT_REDIRECTED},
        {"opens-all", FACT_NOT_REDIRECTED},
        {"exclusive-taken", FACT_LOCKED_OUT},
        {"mps-failed", FACT_MPS_FAILED},
        {"list-too-late", FACT_LIST_TOO_LATE},
        {"script-guess", FACT_CONTEXT_WITHHELD},
        {"own-list", FACT_OWN_LIST},
        {"bind-failed", FACT_BIND_FAILED},
        {"no-locality", FACT_BIND_FAILED},
        {"openmp-places", FACT_BIND_FAILED},
    };
    for (int i = 0; i < COUNT_OF(rows); i++)
        if (text_same(rows[i].code, code))
            return rows[i].fact;
    return 0;
}

static fact_set fact_of_setting(const char *key, const char *word)
{
    static const struct {
        const char *key, *word;
        fact_set fact;
    } rows[] = {
        {"method", "mask", FACT_ASKS_MASK}, {"context", "lazy", FACT_LAZY},
        {"mps", "keep", FACT_KEEPS_MPS},    {"cpus", "keep", FACT_KEEPS_CPUS},
        {"cpus", "near", FACT_CPUS_NEAR},   {"cpus", "fill", FACT_CPUS_FILL},
        {"cpus", "numa", FACT_CPUS_NEAR},   {"usage", "yes", FACT_OWES_END},
    };
    for (int i = 0; word && i < COUNT_OF(rows); i++)
        if (*key == *rows[i].key && text_same(key, rows[i].key) && text_same(word, rows[i].word))
            return rows[i].fact;
    return 0;
}

/* The number by which the process knew its first GPU, or UNKNOWN. */
static int device_number(const struct record *record, const char *visible, const char *uuid)
{
    if (!visible)
        return record->gpus->index;
    for (int device = 0, index = 0; *visible; device++) {
        const char *entry = text_skip_spaces(visible);
        size_t length = strcspn(entry, ", ");
        visible += strcspn(visible, ",");
        visible += *visible != '\0';
        if (text_take_number(&entry, &index) ? index == record->gpus->index
                                             : uuid && text_starts_alike(entry, uuid, length))
            return device;
    }
    return UNKNOWN;
}

static fact_set habits_of(const struct record *record, const char *visible, const char *uuid)
{
    int local = record->local > 0 ? record->local : 0;
    /* A list that is set after MPI's start is harmless only if it names what we would. */
    if (record->facts & FACT_OWN_LIST)
        return record->node_gpus > 1 || record->gpus->index != local ? FACT_OWN_ORDER : 0;
    int device = device_number(record, visible, uuid);
    bool has_left_device_0 = record->facts & FACT_OBSERVED && record->gpu_count > 1;
    if (device <= 0 && !has_left_device_0)
        return 0;
    bool is_at_local_rank =
        record->gpu_count == 1 && record->node_gpus > 0 && device == local % record->node_gpus;
    return FACT_PICKS_BY_NUMBER | (is_at_local_rank ? 0 : FACT_OWN_ORDER);
}

static fact_set facts_of(const struct reported *line)
{
    fact_set facts =
        (line->missed_context ? FACT_NO_CONTEXT : 0) | (line->can_fold ? FACT_CAN_FOLD : 0);
    for (enum reported_field field = 0; field < FIELD_COUNT; field++)
        facts |= fact_of_word(field, line->words[field]);
    for (int i = 0; i < line->code_count; i++)
        facts |= fact_of_code(line->codes[i]);
    for (int i = 0; i < line->setting_count; i++)
        facts |= fact_of_setting(line->settings[i].key, line->settings[i].word);
    /* Reports with no id may tell of a move only by a second line. */
    if (!line->id && facts & FACT_MOVED_ON && facts & (FACT_MASK | FACT_SELECT) &&
        !(facts & FACT_LEFT))
        facts |= FACT_MOVED;
    facts |= facts & FACT_MOVED ? FACT_LEFT : 0;
    if (!(facts & (FACT_LEFT | FACT_OBSERVED))) /* device 0 is its own GPU */
        facts &= ~FACT_NOT_REDIRECTED;
    if (line->id)
        facts = facts & (FACT_LEFT | FACT_OBSERVED | FACT_OWN_LIST) ? facts | FACT_MOVED_ON
                                                                    : facts & ~FACT_MOVED_ON;
    return facts;
}

struct record record_of(const struct reported *line)
{
    struct record record = line->plain;
    record.facts = facts_of(line);
    record.id = line->id ? text_hash(line->id) | 1 : 0;
    record.attempt = (short)(record.attempt < 1 ? 1 : record.attempt);
    /* With no scheduler, the launch's id stands in for the job's. */
    if (record.job && (!text_same(record.job, record.launch) ||
                       text_same(line->launcher, "slurm") || text_same(line->launcher, "flux")))
        record.facts |= FACT_SCHEDULED;
    /* In reports with no `launch`, a mask shows the ranks of a launcher that we do not know. */
    if (!record.launch && record.rank < 0 && record.local < 0 &&
        (record.usable_gpus >= 0 || !(record.facts & FACT_MASK)))
        record.facts |= FACT_ALONE;
    /* The runs of an ensemble are one job, also where each had a launcher to itself. */
    if (line->ensemble) {
        record.job = line->ensemble;
        record.launch = record.facts & FACT_SCHEDULED ? NULL : line->task_runner;
        record.rank = record.local = record.local_size = record.world_size = UNKNOWN;
        record.facts |= FACT_ALONE | FACT_RUN;
    }
    struct record_end *end = record_end_of(&record);
    for (enum limit_reason reason = 0; end && line->auto_reason && reason < LIMIT_REASON_COUNT;
         reason++)
        if (text_same(line->auto_reason, report_limit_reason(reason)))
            end->auto_reason = reason;
    if (end && !end->use_count && !end->status &&
        (record.gpu_count || (record.facts & FACT_OBSERVED && record.node_gpus > 0))) {
        record.facts |= FACT_NEVER_WORKED;
        record.gpus += record.gpu_count; /* where the end lies */
        record.gpu_count = 0;
    }
    if (record.gpu_count && record.facts & (FACT_OBSERVED | FACT_LEFT) &&
        !(record.facts & FACT_NOT_REDIRECTED))
        record.facts |= habits_of(&record, line->visible, line->uuid);
    return record;
}

struct record record_of_report(struct arena *arena, const struct report *report, int node_cpus)
{
    const struct node *node = report->node;
    const struct rank *rank = &report->placement->rank;
    struct record_gpu *gpus = arena_alloc(arena, report->gpus.count, sizeof *gpus);
    for (int i = 0; i < report->gpus.count; i++) {
        const struct gpu *gpu = report->gpus.gpus[i];
        gpus[i] = (struct record_gpu){record_identity(gpu->uuid, gpu->index), gpu->index};
    }
    struct report_words words = report_words(report);
    struct reported line = {
        .plain = {.job = node->job,
                  .launch = node->launch,
                  .program = node->names.program,
                  .host = node->names.host,
                  .affinity = number_set_format(arena, &report->affinity),
                  .config = node->config.named_file,
                  .overrides = config_cure_target(arena, &node->config, NULL).overrides,
                  .gpus = gpus,
                  .rank = rank->world,
                  .local = rank->local,
                  .local_size = rank->local_size,
                  .world_size = rank->world_size,
                  .pid = report->pid,
                  .node_cpus = node_cpus,
                  .gpu_count = (short)report->gpus.count,
                  .node_gpus = (short)node->set.granted.count,
                  .usable_gpus = (short)report_usable_gpus(report)},
        .words = {[FIELD_ENABLE] = words.enable,
                  [FIELD_METHOD] = words.method,
                  [FIELD_POLICY] = words.policy,
                  [FIELD_CONTEXT] = words.context,
                  [FIELD_MPS] = words.mps},
        .launcher = rank->launcher,
        .visible = report->visible,
        .uuid = report->gpus.count ? report->gpus.gpus[0]->uuid : NULL};
    for (int i = 0; i < report->diagnostics->count && i < REPORTED_MOST_WORDS; i++)
        line.codes[line.code_count++] = report->diagnostics->items[i].code;
    for (enum key key = 0; key < KEY_COUNT; key++)
        line.settings[line.setting_count++] = (struct reported_setting){
            setting_table[key].key, settings_keyword(&node->config.settings, key)};
    return record_of(&line);
}
