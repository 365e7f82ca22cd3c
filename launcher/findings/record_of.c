#include "record_of.h"

unsigned record_fact(enum record_field field, const char *word)
{
    static const struct {
        enum record_field field;
        unsigned fact;
        const char *word;
    } rows[] = {
        {FIELD_EVENT, FACT_LATER_LINE, "moved"},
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
        {FIELD_CODE, FACT_FAR, "far"},
        {FIELD_CODE, FACT_UNCONFIRMED, "unconfirmed"},
        {FIELD_CODE, FACT_MOVED, "moved"},
        {FIELD_CODE, FACT_LEFT, "own-choice"},
        {FIELD_CODE, FACT_CONTEXT_WITHHELD, "exclusive-mode"},
        {FIELD_CODE, FACT_NOT_REDIRECTED, "unlike-gpus"},
        {FIELD_CODE, FACT_NOT_REDIRECTED, "opens-all"},
        {FIELD_CODE, FACT_MPS_FAILED, "mps-failed"},
        {FIELD_CODE, FACT_LIST_TOO_LATE, "list-too-late"},
        {FIELD_CODE, FACT_CONTEXT_WITHHELD, "script-guess"},
        {FIELD_CODE, FACT_OWN_LIST, "own-list"},
        {FIELD_CODE, FACT_BIND_FAILED, "bind-failed"},
        {FIELD_CODE, FACT_BIND_FAILED, "no-locality"},
        {FIELD_CODE, FACT_BIND_FAILED, "openmp-places"},
    };
    for (int i = 0; word && i < COUNT_OF(rows); i++)
        if (rows[i].field == field && strcmp(rows[i].word, word) == 0)
            return rows[i].fact;
    return 0;
}

unsigned record_setting_fact(const char *key, const char *word)
{
    static const struct {
        const char *key, *word;
        unsigned fact;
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

static unsigned habits_of(const struct record *record, const char *visible, const char *uuid)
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

void record_complete(struct record *record, const char *visible, const char *uuid)
{
    if (record->facts & FACT_LATER_LINE && record->facts & (FACT_MASK | FACT_SELECT) &&
        !(record->facts & FACT_LEFT))
        record->facts |= FACT_MOVED;
    if (record->facts & FACT_MOVED)
        record->facts |= FACT_LEFT;
    if (record->gpu_count && record->facts & (FACT_OBSERVED | FACT_LEFT) &&
        !(record->facts & FACT_NOT_REDIRECTED))
        record->facts |= habits_of(record, visible, uuid);
}

struct record record_of_report(struct arena *arena, const struct report *report, int node_cpus)
{
    const struct node *node = report->node;
    const struct placement *placement = report->placement;
    const struct rank *rank = &placement->rank;
    struct record_gpu *gpus = arena_alloc(arena, report->gpus.count, sizeof *gpus);
    for (int i = 0; i < report->gpus.count; i++) {
        const struct gpu *gpu = report->gpus.gpus[i];
        gpus[i] = (struct record_gpu){record_identity(gpu->uuid, gpu->index), gpu->index};
    }
    unsigned facts = record_fact(FIELD_MPS, report_mps_word(placement->mps));
    if (report->gpus.count && placement->method != METHOD_NONE)
        facts |= record_fact(FIELD_METHOD, setting_table[KEY_METHOD].words[placement->method]) |
                 record_fact(FIELD_POLICY, policy_name(placement->choice.policy));
    for (int i = 0; i < report->diagnostics->count; i++)
        facts |= record_fact(FIELD_CODE, report->diagnostics->items[i].code);
    for (enum key key = 0; key < KEY_COUNT; key++)
        facts |= record_setting_fact(setting_table[key].key,
                                     settings_keyword(&node->config.settings, key));
    return (struct record){.program = node->names.program,
                           .host = node->names.host,
                           .affinity = number_set_format(arena, &report->affinity),
                           .config = node->config.named_file,
                           .overrides = config_cure_place(arena, &node->config, NULL).overrides,
                           .gpus = gpus,
                           .rank = rank->world,
                           .local = rank->local,
                           .local_size = rank->local_size,
                           .world_size = rank->world_size,
                           .pid = report->pid,
                           .node_cpus = node_cpus,
                           .facts = facts,
                           .gpu_count = (short)report->gpus.count,
                           .node_gpus = (short)node->set.usable.count,
                           .usable_gpus = (short)report_usable_gpus(report)};
}
