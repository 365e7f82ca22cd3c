#include "tune_flags.h"

#include "common/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANK_COUNTS = 64 };

#define PATTERN_EXAMPLE "'Performance: +([0-9.]+)'"

void tune_flags_refuse(const struct invocation *invocation, enum option option, const char *problem,
                       const char *cure)
{
    command_fail(invocation, STATUS_MISTAKE,
                 arena_printf(invocation->arena, "--%s %s %s", option_table[option].name,
                              text_quote(invocation->arena, invocation->options[option]), problem),
                 cure);
}

static struct number_set read_ranks(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct string_list words =
        string_list_split(arena, invocation->options[OPTION_RANK_LIST], ", ");
    struct number_set ranks = {0};
    for (int i = 0, number = 0; i < words.count; i++)
        if (text_to_number(words.items[i], &number) && number > 0)
            number_set_add(arena, &ranks, number);
    if (!ranks.count || ranks.count < words.count || ranks.count > MOST_RANK_COUNTS)
        tune_flags_refuse(invocation, OPTION_RANK_LIST, "is no list of numbers of ranks",
                          arena_printf(arena, "give up to %d numbers above 0, as in --ranks 4,8,16",
                                       MOST_RANK_COUNTS));
    number_set_sort(&ranks);
    return ranks;
}

/* The C library would take Perl's \d for the letter d, and so waste a trial. */
static bool has_perl_digit(const char *pattern)
{
    for (const char *at = pattern; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (at[1] == 'd')
            return true;
    return false;
}

static regex_t *read_pattern(const struct invocation *invocation, enum option option)
{
    regex_t *pattern = arena_alloc(invocation->arena, 1, sizeof *pattern);
    int error = regcomp(pattern, invocation->options[option], REG_EXTENDED);
    char reason[100];
    regerror(error, pattern, reason, sizeof reason);
    if (error)
        tune_flags_refuse(invocation, option,
                          arena_printf(invocation->arena, "does not compile: %s", reason),
                          "write it as for 'grep -E', such as " PATTERN_EXAMPLE);
    if (has_perl_digit(invocation->options[option]))
        tune_flags_refuse(invocation, option, "has \\d, which only Perl's kind of pattern knows",
                          "write [0-9], as in " PATTERN_EXAMPLE);
    if (!pattern->re_nsub)
        tune_flags_refuse(invocation, option, "has no group",
                          "put parentheses around the number, as in " PATTERN_EXAMPLE);
    return pattern;
}

/* 0 for no unit of time. */
static int seconds_in(const char *unit)
{
    return text_matches_any("[sS] sec secs second seconds", unit)   ? 1
           : text_matches_any("[mM] min mins minute minutes", unit) ? 60
           : text_matches_any("[hH] hr hrs hour hours", unit)       ? 3600
                                                                    : 0;
}

/* Such as 10m, 1.5 h or 1h30m. */
static double read_budget(const struct invocation *invocation)
{
    static const char cure[] = "write it as in 90s, 10m or 1h30m";
    double seconds = 0;
    for (const char *at = text_skip_spaces(invocation->options[OPTION_BUDGET]); *at;) {
        char *end = NULL;
        double number = text_is_digit(*at) || *at == '.' ? strtod(at, &end) : 0;
        at = text_skip_spaces(end ? end : at);
        size_t length = strcspn(at, " .0123456789");
        int unit = seconds_in(arena_strndup(invocation->arena, at, length));
        if (!end || !unit)
            tune_flags_refuse(invocation, OPTION_BUDGET, length ? "is no time" : "has no unit",
                              cure);
        seconds += number * unit;
        at = text_skip_spaces(at + length);
    }
    if (seconds <= 0)
        tune_flags_refuse(invocation, OPTION_BUDGET, "leaves no time for a trial", cure);
    return seconds;
}

struct tune_flags tune_flags_read(const struct invocation *invocation)
{
    const char *const *options = invocation->options;
    if (options[OPTION_METRIC] && options[OPTION_TIME])
        command_fail(invocation, STATUS_MISTAKE, "--metric and --time are both given",
                     "keep --metric if larger is better, and --time if smaller is");
    enum option judge = options[OPTION_METRIC] ? OPTION_METRIC
                        : options[OPTION_TIME] ? OPTION_TIME
                                               : OPTION_COUNT;
    return (struct tune_flags){
        options[OPTION_RANK_LIST] ? read_ranks(invocation) : (struct number_set){0}, judge,
        judge == OPTION_COUNT ? NULL : read_pattern(invocation, judge),
        options[OPTION_BUDGET] ? read_budget(invocation) : INFINITY};
}
