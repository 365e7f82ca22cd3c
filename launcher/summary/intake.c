#include "intake.h"

#include "findings/record_of.h"
#include "input_form.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REPORT_START "{\"host\":"

enum { MOST_NAMED = 5, FIRST_CAPACITY = 1024 };

enum skip {
    SKIP_TORN,
    SKIP_LONG,
    SKIP_TEXT,
    SKIP_ALTERED,
    /* Of a whole file: */
    SKIP_UNREADABLE,
    SKIP_ENCODED,
    SKIP_WITHOUT,
    SKIP_COUNT
};

/* The reader's callback has no argument for these. */
static struct arena *storage;
static void *texts;

struct reading {
    record_reader *reader;
    struct intake intake;
    size_t capacity;
    char *buffer;
    const char *path;
    const char *decoder; /* for the first file that needs one */
    long long line, skip_count;
    struct {
        long long count;
        struct text places;
    } skipped[SKIP_COUNT];
};

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

static const char *intern(const char *text)
{
    const char **found = text ? tfind(text, &texts, by_text) : &text;
    return *(found ? found : (const char **)tsearch(arena_strdup(storage, text), &texts, by_text));
}

static const struct record_services services = {intern, record_fact, record_setting_fact,
                                                record_complete};

static void skip(struct reading *reading, enum skip why)
{
    reading->skip_count++;
    if (reading->skipped[why].count++ >= MOST_NAMED)
        return;
    text_join(&reading->skipped[why].places, ", ", text_printable(storage, reading->path));
    if (why < SKIP_UNREADABLE)
        text_printf(&reading->skipped[why].places, ":%lld", reading->line);
}

/* Millions of these would cost the arena more in headers than they hold. */
static void *small_block(size_t size)
{
    enum { CHUNK = 1024 * 1024, ALIGNMENT = _Alignof(struct record_end) };
    static char *next;
    static size_t left;
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!next || left < size)
        next = arena_alloc(storage, left = CHUNK, 1);
    left -= size;
    return (next += size) - size;
}

/* An arena would keep every outgrown copy of this one large array. */
static void keep(struct reading *reading, struct record record)
{
    struct intake *intake = &reading->intake;
    if (intake->count == reading->capacity) {
        reading->capacity = reading->capacity ? 2 * reading->capacity : FIRST_CAPACITY;
        struct record *grown = realloc(intake->records, reading->capacity * sizeof record);
        if (!grown)
            arena_run_out();
        intake->records = grown;
    }
    const struct record_end *end = record_end_of(&record);
    size_t size = record.gpu_count * sizeof *record.gpus +
                  (end ? sizeof *end + end->use_count * sizeof *end->uses : 0);
    record.gpus = memcpy(small_block(size), record.gpus, size);
    intake->records[intake->count++] = record;
}

static const char *find(const char *from, const char *end, const char *text)
{
    return memmem(from, end - from, text, strlen(text));
}

static bool ends_in_a_start(const char *line, const char *end)
{
    for (size_t length = strlen("{\"h"); length < strlen(REPORT_START); length++)
        if ((size_t)(end - line) >= length && memcmp(end - length, REPORT_START, length) == 0)
            return true;
    return false;
}

static void pick_reports(struct reading *reading, const char *line, const char *end)
{
    const char *start = find(line, end, REPORT_START), *lead = NULL;
    if (!start && find(line, end,
                       "\"local_rank\":")) /* another tool has reordered it, or its start is lost */
        start = memchr(line, '{', end - line);
    if (!start && (lead = find(line, end, "gpuaffinity: ")) && !find(lead, end, ": warning: ") &&
        !find(lead, end, ": error: ") &&
        (find(lead, end, ": GPU ") || find(lead, end, ": MIG") || find(lead, end, ": no GPU, ")))
        skip(reading, SKIP_TEXT);
    else if (ends_in_a_start(line, end - (end > line && end[-1] == '\r')))
        skip(reading, SKIP_TORN);
    /* A report that was cut short is followed by the next on the same line. */
    for (const char *next; start; start = next) {
        struct record record;
        next = find(start + 1, end, REPORT_START);
        enum record_result result =
            reading->reader(start, (next ? next : end) - start, &services, &record);
        if (result == RECORD_READ)
            keep(reading, record);
        else if (result == RECORD_ALTERED)
            skip(reading, SKIP_ALTERED);
        else if (result == RECORD_TORN || (*line != '{' && find(line, start, "\"local_rank\":")))
            skip(reading, SKIP_TORN);
    }
}

/* Each report that is read or skipped raises this. */
static long long progress_of(const struct reading *reading)
{
    return (long long)reading->intake.count + reading->skip_count;
}

/* Nothing that looks like a report is passed over in silence, whatever was made of it. */
static void read_line(struct reading *reading, const char *line, const char *end)
{
    long long before = progress_of(reading);
    pick_reports(reading, line, end);
    if (progress_of(reading) == before &&
        (find(line, end, "context_ready") ||
         (find(line, end, "local_size") && find(line, end, "nics"))))
        skip(reading, SKIP_ALTERED);
}

/* Returns 0 or an errno value. */
static int read_lines(struct reading *reading, int descriptor)
{
    size_t held = 0;
    bool is_too_long = false, is_first = true, is_document = false;
    struct document_scan scan = {0};
    reading->line = 1;
    for (ssize_t got;
         (got = read(descriptor, reading->buffer + held, INTAKE_LONGEST_LINE + 1 - held));) {
        if (got < 0)
            return errno;
        const char *decoder = is_first ? input_form_decoder(reading->buffer, got) : NULL;
        if (decoder) {
            reading->decoder = reading->decoder ? reading->decoder : decoder;
            skip(reading, SKIP_ENCODED);
            return 0;
        }
        is_document |= is_first && input_form_is_document(reading->buffer, got);
        is_first = false;
        if (is_document)
            input_form_to_lines(&scan, reading->buffer + held, got);
        char *line = reading->buffer, *end = line + held + got;
        for (char *from = line + held, *stop; (stop = memchr(from, '\n', end - from));
             from = line = stop + 1) {
            if (!is_too_long)
                read_line(reading, line, stop);
            is_too_long = false;
            reading->line++;
        }
        held = end - line;
        if (held > INTAKE_LONGEST_LINE) {
            if (!is_too_long)
                skip(reading, SKIP_LONG);
            is_too_long = true;
            held = 0;
        }
        memmove(reading->buffer, line, held);
    }
    if (!is_too_long)
        read_line(reading, reading->buffer, reading->buffer + held);
    return 0;
}

static int read_file(struct reading *reading, const char *path, int flags)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | flags);
    if (descriptor < 0)
        return errno;
    int error = read_lines(reading, descriptor);
    close(descriptor);
    return error;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Anyone may put things into a spool directory, so links and pipes in it are passed over. */
static int read_path(struct reading *reading, char *path)
{
    FTS *walk =
        fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    int error = walk ? 0 : errno;
    for (FTSENT *entry; !error && (entry = fts_read(walk));) {
        bool is_named = entry->fts_level == FTS_ROOTLEVEL,
             has_failed = entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS;
        reading->path = entry->fts_path;
        if (has_failed)
            error = entry->fts_errno;
        else if (is_named ? entry->fts_info != FTS_D && entry->fts_info != FTS_DP
                          : entry->fts_info == FTS_F)
            error = read_file(reading, entry->fts_path, is_named ? 0 : O_NOFOLLOW | O_NONBLOCK);
        if (error && !is_named) {
            skip(reading, SKIP_UNREADABLE);
            error = 0;
        }
    }
    if (walk)
        fts_close(walk);
    return error;
}

static void tell_of_skipped(const struct reading *reading, struct diagnostics *diagnostics)
{
    const struct {
        const char *code, *one, *many, *cure;
    } kinds[SKIP_COUNT] = {
        [SKIP_TORN] =
            {"torn", "torn report", "torn reports",
             "check for a full disk, or give each node a file with report-file = %h.json"},
        [SKIP_LONG] = {"long-line", "line of more than 1 MiB", "lines of more than 1 MiB",
                       "no report is that long"},
        [SKIP_TEXT] = {"text-report", "report in text", "reports in text",
                       "run the job with report = json"},
        [SKIP_ALTERED] = {"altered", "report that another tool has rewritten",
                          "reports that another tool has rewritten",
                          "use the file that the job wrote"},
        [SKIP_ENCODED] = {"encoded", "file that is compressed or not UTF-8",
                          "files that are compressed or not UTF-8",
                          reading->decoder
                              ? arena_printf(storage, "use '%s FILE | gpuaffinity summary -'",
                                             reading->decoder)
                              : NULL},
        [SKIP_WITHOUT] = {"no-reports", "input with no JSON report", "inputs with no JSON report",
                          "run the job with report = json"},
        [SKIP_UNREADABLE] = {"unreadable-file", "file that cannot be read",
                             "files that cannot be read", "run this as a user who may read all"},
    };
    for (enum skip why = 0; why < SKIP_COUNT; why++) {
        long long count = reading->skipped[why].count;
        if (count)
            diagnostics_warn(diagnostics, SCOPE_RANK, kinds[why].code,
                             arena_printf(storage, "skipped %lld %s (%s%s)", count,
                                          count == 1 ? kinds[why].one : kinds[why].many,
                                          reading->skipped[why].places.data,
                                          count > MOST_NAMED ? ", ..." : ""),
                             kinds[why].cure);
    }
}

struct intake intake_read(struct arena *arena, record_reader *reader, char *const *paths,
                          struct diagnostics *diagnostics)
{
    struct reading reading = {.reader = reader,
                              .buffer = arena_alloc(arena, INTAKE_LONGEST_LINE + 1, 1)};
    storage = arena;
    for (enum skip why = 0; why < SKIP_COUNT; why++)
        reading.skipped[why].places = text_new(arena);
    for (; *paths; paths++) {
        long long before = progress_of(&reading);
        bool is_input = strcmp(*paths, "-") == 0;
        reading.path = "standard input";
        int error = is_input ? read_lines(&reading, STDIN_FILENO) : read_path(&reading, *paths);
        reading.path = is_input ? reading.path : *paths;
        if (!error && progress_of(&reading) == before)
            skip(&reading, SKIP_WITHOUT);
        if (error)
            diagnostics_fail(
                diagnostics, "unreadable-file",
                arena_printf(arena, "cannot read %s: %s", text_quote(arena, *paths),
                             strerror(error)),
                "name a report, a job's output, a directory of them, or - for standard input");
    }
    tell_of_skipped(&reading, diagnostics);
    return reading.intake;
}
