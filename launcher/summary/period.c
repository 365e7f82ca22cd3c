#include "period.h"

#include "common/options.h"

#include <limits.h>
#include <string.h>
#include <time.h>

static bool read_age(const char *text, long long *moment)
{
    static const char units[] = "mhdw";
    static const int seconds[] = {60, 3600, 86400, 7 * 86400};
    int count = 0;
    const char *unit =
        text_take_number(&text, &count) && *text && !text[1] ? strchr(units, *text) : NULL;
    *moment = unit ? time(NULL) - (long long)count * seconds[unit - units] : 0;
    return unit;
}

static bool read_date(const char *text, long long *moment)
{
    static const char *const clocks[] = {"%H:%M:%S", "%H:%M"};
    struct tm parts = {.tm_isdst = -1}, checked;
    const char *rest = text_matches_any("[0-9][0-9][0-9][0-9]-*", text)
                           ? strptime(text, "%Y-%m-%d", &parts)
                           : NULL;
    for (int i = 0; rest && (*rest == 'T' || *rest == ' ') && i < COUNT_OF(clocks); i++) {
        const char *end = strptime(rest + 1, clocks[i], &parts);
        rest = end ? end : rest;
    }
    bool has_zone = rest && *rest;
    rest = has_zone ? strptime(rest, "%z", &parts) : rest;
    checked = parts;
    *moment = has_zone ? timegm(&checked) - parts.tm_gmtoff : mktime(&checked);
    return rest && !*rest && checked.tm_mon == parts.tm_mon; /* which refuses 30 February */
}

static long long moment_of(const struct invocation *invocation, enum option option,
                           long long fallback)
{
    const char *text = invocation->options[option];
    long long moment = 0;
    if (text && !read_age(text, &moment) && !read_date(text, &moment))
        command_fail(
            invocation, STATUS_MISTAKE,
            arena_printf(invocation->arena, "--%s %s is no date", option_table[option].name,
                         text_quote(invocation->arena, text)),
            "write it as in 2026-03-01 or 2026-03-01T14:30, or as 7d or 12h for that long ago");
    return text ? moment - RECORD_EPOCH : fallback;
}

struct period period_of(const struct invocation *invocation)
{
    struct period period = {moment_of(invocation, OPTION_SINCE, LLONG_MIN),
                            moment_of(invocation, OPTION_UNTIL, LLONG_MAX)};
    if (period.since >= period.until)
        command_fail(invocation, STATUS_MISTAKE, "--since is not before --until",
                     "a date means the start of that day, so name the day after the last");
    return period;
}

/* 0 if no line has a time. */
static long long end_of(struct records job)
{
    long long last = 0;
    for (const struct record *rank = job.items; rank < job.items + job.count; rank++) {
        long long time = record_end_of(rank) ? (long long)record_end_of(rank)->time : rank->time;
        last = time > last ? time : last;
    }
    return last;
}

void period_name_months(struct arena *arena, struct records all)
{
    struct string_list months = {0};
    for (struct records job; (job = jobs_next(&all)).count;) {
        struct tm parts;
        char name[16];
        time_t end = end_of(job) + RECORD_EPOCH;
        strftime(name, sizeof name, "%Y-%m", localtime_r(&end, &parts));
        int position = 0;
        while (position < months.count && strcmp(months.items[position], name) != 0)
            position++;
        if (position == months.count)
            string_list_add(arena, &months, arena_strdup(arena, name));
        for (size_t i = 0; end != RECORD_EPOCH && i < job.count; i++)
            job.items[i].month = months.items[position];
    }
}

struct records period_keep_jobs(struct period period, struct records all)
{
    struct records kept = {all.items, 0};
    if (period.since == LLONG_MIN && period.until == LLONG_MAX)
        return all;
    for (struct records job; (job = jobs_next(&all)).count;) {
        long long last = end_of(job);
        if (last && last >= period.since && last < period.until) {
            memmove(kept.items + kept.count, job.items, job.count * sizeof *job.items);
            kept.count += job.count;
        }
    }
    return kept;
}
