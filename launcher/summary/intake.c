#include "intake.h"

#include "findings/record_of.h"
#include "rank/job.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REPORT_START "{\"host\":"
#define ACCEPTED                                                                               \
    "give what jobs wrote with --report-file or report = json, as uncompressed UTF-8: lines, " \
    "alone or within a "                                                                       \
    "job's output, an array, or indented JSON"

enum {
    MOST_NAMED = 5,
    FIRST_CAPACITY = 1024,
    LONGEST_REPORT = 1024 * 1024, /* a thousand times the usual */
    BUFFER_SIZE = 4 * LONGEST_REPORT
};

enum skip {
    SKIP_TORN,
    SKIP_ALTERED,
    /* Of a whole file: */
    SKIP_UNREADABLE,
    SKIP_WITHOUT,
    SKIP_COUNT
};

static struct arena *storage;
static void *texts;

struct reading {
    report_reader *reader;
    struct intake intake;
    size_t capacity;
    char *buffer;
    const char *path;
    const char *owner; /* of the file, if that is to be its reports' user */
    long long line, skip_count;
    struct {
        long long count;
        struct text sources;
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

/* So that equal texts are one pointer, and outlast the line. */
static void intern_texts(struct record *record)
{
    const char **members[] = {&record->job,     &record->launch, &record->user,
                              &record->program, &record->host,   &record->affinity,
                              &record->account, &record->config, &record->overrides};
    for (int i = 0; i < COUNT_OF(members); i++)
        *members[i] = intern(*members[i]);
    for (enum platform part = 0; part < PLATFORM_COUNT; part++)
        record->platform[part] = intern(record->platform[part]);
}

static void skip(struct reading *reading, enum skip why)
{
    reading->skip_count++;
    if (reading->skipped[why].count++ >= MOST_NAMED)
        return;
    text_join(&reading->skipped[why].sources, ", ", text_printable(storage, reading->path));
    if (why < SKIP_UNREADABLE)
        text_printf(&reading->skipped[why].sources, ":%lld", reading->line);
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
    void *copy = malloc(size + 1);
    if (!copy)
        arena_run_out();
    record.user = reading->owner ? reading->owner : record.user;
    intern_texts(&record);
    record.gpus = memcpy(copy, record.gpus, size);
    if (end)
        record_end_of(&record)->command = arena_strdup(storage, end->command);
    intake->records[intake->count++] = record;
}

/* `end` if the text is not there. */
static const char *find(const char *from, const char *end, const char *text)
{
    const char *found = memmem(from, end - from, text, strlen(text));
    return found ? found : end;
}

static bool is_part_of_a_report(const char *from, const char *end)
{
    return find(from, end, "\"local_rank\":") < end;
}

/* Whether it is REPORT_START, or enough of that with nothing else on its line. */
static bool starts_like_a_report(const char *at, const char *end)
{
    size_t length = 0;
    while (at + length < end && REPORT_START[length] && at[length] == REPORT_START[length])
        length++;
    return length >= strlen("{\"h") &&
           (!REPORT_START[length] || at + length == end || strchr("\r\n", at[length]));
}

/* Offers the object that starts at `at` to Jansson, and returns where that stopped. */
static const char *read_object(struct reading *reading, const char *at, const char *end)
{
    struct reported line;
    size_t length = end - at;
    enum reading_result result = reading->reader(at, &length, &line);
    const char *stop = at + (length ? length : 1);
    if (result == REPORT_READ)
        keep(reading, record_of(&line));
    else if (result == REPORT_TORN &&
             (starts_like_a_report(at, end) || is_part_of_a_report(at, stop)))
        skip(reading, SKIP_TORN);
    else if (result == REPORT_ALTERED || is_part_of_a_report(at, stop))
        skip(reading, SKIP_ALTERED);
    return stop;
}

/* Reads what starts before `last`, and returns where to go on. Whatever is around or between the
 * objects, such as an array's brackets or a job's output, is passed over. */
static const char *read_objects(struct reading *reading, const char *at, const char *last,
                                const char *end)
{
    /* A report that was cut short is followed by the next, which is no part of it. */
    for (const char *next_report = at; at < last;) {
        if (next_report <= at)
            next_report = find(at + 1, end, REPORT_START);
        const char *stop = *at == '{' ? read_object(reading, at, next_report) : find(at, last, "{");
        if (*at != '{' && is_part_of_a_report(at, stop)) /* whose start is lost */
            skip(reading, SKIP_TORN);
        for (; (at = memchr(at, '\n', stop - at)); at++)
            reading->line++;
        at = stop;
    }
    return at;
}

/* Each report that is read or skipped raises this. */
static long long progress_of(const struct reading *reading)
{
    return (long long)reading->intake.count + reading->skip_count;
}

/* Returns 0 or an errno value. */
static int read_stream(struct reading *reading, FILE *stream)
{
    long long before = progress_of(reading);
    char *buffer = reading->buffer;
    reading->line = 1;
    for (size_t held = 0; !feof(stream);) {
        const char *end = buffer + held + fread(buffer + held, 1, BUFFER_SIZE - held, stream);
        if (ferror(stream))
            return errno;
        const char *rest =
            read_objects(reading, buffer, feof(stream) ? end : end - LONGEST_REPORT, end);
        memmove(buffer, rest, held = end - rest);
    }
    if (progress_of(reading) == before)
        skip(reading, SKIP_WITHOUT);
    return 0;
}

/* Whoever can write to a spool directory could name any user in a report. */
static const char *owner_of(int descriptor)
{
    static uid_t last_id; /* the name service is slow */
    static const char *last_name;
    struct stat file;
    if (fstat(descriptor, &file) != 0 || !file.st_uid || file.st_uid == geteuid())
        return NULL;
    struct arena scratch = {0};
    if (file.st_uid != last_id)
        last_name = intern(job_user_name(&scratch, last_id = file.st_uid));
    arena_free(&scratch);
    return last_name;
}

static int read_file(struct reading *reading, const char *path, bool is_in_directory)
{
    int descriptor =
        open(path, O_RDONLY | O_CLOEXEC | (is_in_directory ? O_NOFOLLOW | O_NONBLOCK : 0));
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (!stream)
        return errno;
    reading->owner = is_in_directory ? owner_of(descriptor) : NULL;
    int error = read_stream(reading, stream);
    reading->owner = NULL;
    fclose(stream);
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
            error = read_file(reading, entry->fts_path, !is_named);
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
        [SKIP_ALTERED] = {"altered", "report that another tool has rewritten",
                          "reports that another tool has rewritten", ACCEPTED},
        [SKIP_WITHOUT] = {"no-reports", "input with no JSON report", "inputs with no JSON report",
                          ACCEPTED},
        [SKIP_UNREADABLE] = {"unreadable-file", "file that cannot be read",
                             "files that cannot be read", "run this as a user who may read all"},
    };
    for (enum skip why = 0; why < SKIP_COUNT; why++) {
        long long count = reading->skipped[why].count;
        if (count)
            diagnostics_warn(diagnostics, SCOPE_RANK, kinds[why].code,
                             arena_printf(storage, "skipped %lld %s (%s%s)", count,
                                          count == 1 ? kinds[why].one : kinds[why].many,
                                          reading->skipped[why].sources.data,
                                          count > MOST_NAMED ? ", ..." : ""),
                             kinds[why].cure);
    }
}

struct intake intake_read(struct arena *arena, report_reader *reader, char *const *paths,
                          struct diagnostics *diagnostics)
{
    struct reading reading = {.reader = reader, .buffer = arena_alloc(arena, BUFFER_SIZE, 1)};
    storage = arena;
    for (enum skip why = 0; why < SKIP_COUNT; why++)
        reading.skipped[why].sources = text_new(arena);
    for (; *paths; paths++) {
        long long before = progress_of(&reading);
        bool is_input = strcmp(*paths, "-") == 0;
        reading.path = "standard input";
        int error = is_input ? read_stream(&reading, stdin) : read_path(&reading, *paths);
        reading.path = *paths;
        if (!error && progress_of(&reading) == before) /* an empty directory */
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
