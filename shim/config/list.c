#include "list.h"

#include "util/text.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

struct scanner {
    struct arena *arena;
    const char *at;
    struct list *list;
    int entry_start;
    const char *problem;
    bool takes_colons; /* for commas */
};

static bool refuse(struct scanner *scanner, const char *problem)
{
    scanner->problem = problem;
    return false;
}

static bool take(struct scanner *scanner, const char *word)
{
    const char *at = text_skip_spaces(scanner->at);
    if (!text_starts_alike(at, word, strlen(word)))
        return false;
    scanner->at = at + strlen(word);
    return true;
}

static bool take_number(struct scanner *scanner, int *number)
{
    scanner->at = text_skip_spaces(scanner->at);
    return text_take_number(&scanner->at, number) ||
           refuse(scanner, text_is_digit(*scanner->at) ? "a number is too large"
                                                       : "a number is missing or misspelt");
}

static bool take_range(struct scanner *scanner, int *first, int *last)
{
    if (!take_number(scanner, first))
        return false;
    *last = *first;
    if (*text_skip_spaces(scanner->at) == '-' && take(scanner, "-") && !take_number(scanner, last))
        return false;
    return *first <= *last || refuse(scanner, "a range runs backwards");
}

static bool has_room(struct scanner *scanner, int used, long long more)
{
    return used + more <= LIST_LIMIT || refuse(scanner, "it expands past 65,536 entries");
}

static bool add_numbers(struct scanner *scanner, int first, int last)
{
    struct list *list = scanner->list;
    if (!has_room(scanner, list->item_count, (long long)last - first + 1))
        return false;
    if (!scanner->arena)
        list->item_count += last - first + 1;
    for (int i = 0; scanner->arena && i <= last - first; i++)
        ARENA_PUSH(scanner->arena, list->items, list->item_count,
                   (struct list_item){first + i, NULL});
    return true;
}

/* Makes the next `length` bytes an item. *copy is its text, or NULL when only checking. */
static bool add_name(struct scanner *scanner, size_t length, char **copy)
{
    *copy = scanner->arena ? arena_strndup(scanner->arena, scanner->at, length) : NULL;
    scanner->at += length;
    if (!add_numbers(scanner, 0, 0))
        return false;
    if (scanner->arena)
        scanner->list->items[scanner->list->item_count - 1].name = *copy;
    return true;
}

/* Closes the items since the last entry as `count` entries of equal size. */
static bool end_entries(struct scanner *scanner, int count)
{
    struct list *list = scanner->list;
    int size = (list->item_count - scanner->entry_start) / count;
    if (!has_room(scanner, list->entry_count, count))
        return false;
    if (!scanner->arena)
        list->entry_count += count;
    for (int i = 0; scanner->arena && i < count; i++)
        ARENA_PUSH(scanner->arena, list->entries, list->entry_count,
                   (struct list_entry){scanner->entry_start + i * size, size});
    scanner->entry_start = list->item_count;
    return true;
}

static bool scan_range(struct scanner *scanner)
{
    int first = 0, last = 0;
    return take_range(scanner, &first, &last) && add_numbers(scanner, first, last);
}

static bool scan_map_entry(struct scanner *scanner)
{
    if (take(scanner, "none"))
        return end_entries(scanner, 1);
    if (!scan_range(scanner))
        return false;
    int entries = scanner->list->item_count - scanner->entry_start;
    for (int number = 0; entries == 1 && take(scanner, "+");)
        if (!take_number(scanner, &number) || !add_numbers(scanner, number, number))
            return false;
    return end_entries(scanner, entries);
}

static bool scan_device(struct scanner *scanner)
{
    char *name = NULL;
    if (!text_starts_alike(scanner->at, "GPU-", 4) && !text_starts_alike(scanner->at, "MIG-", 4))
        return scan_range(scanner);
    size_t length = strspn(scanner->at, LETTERS DIGITS "-/");
    return length > 4 ? add_name(scanner, length, &name) : refuse(scanner, "a UUID is cut short");
}

static bool scan_rank(struct scanner *scanner)
{
    int count = 0;
    if (!take(scanner, "last"))
        return scan_range(scanner);
    if (!take(scanner, ":") || !take_number(scanner, &count))
        return refuse(scanner, "'last' needs a colon and a count");
    if (count > scanner->list->last)
        scanner->list->last = count;
    return has_room(scanner, 0, count);
}

static bool scan_card(struct scanner *scanner)
{
    char *name = NULL;
    if (text_is_digit(*scanner->at))
        return refuse(scanner, "colons separate ranks, so leave out the port");
    size_t length = strspn(scanner->at, LETTERS DIGITS "_-.");
    return length ? add_name(scanner, length, &name) : refuse(scanner, "a name is missing");
}

static void drop_quotes(char *text)
{
    char quote = '\0', *kept = text;
    for (; *text; text++) {
        if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
        else
            *kept++ = *text;
    }
    *kept = '\0';
}

static bool scan_assignment(struct scanner *scanner)
{
    const char *name = scanner->at + (*scanner->at == '"' || *scanner->at == '\'');
    size_t name_length = list_variable_length(name);
    if (!name_length || name[name_length] != '=')
        return refuse(scanner, "an item is not NAME=value, with no spaces around the =");
    if (strncmp(name, "CUDA_VISIBLE_DEVICES=", name_length + 1) == 0)
        return refuse(scanner, "CUDA_VISIBLE_DEVICES is set through 'devices' and 'map'");

    const char *end = scanner->at;
    for (; *end && !text_is_space(*end); end++)
        if ((*end == '"' || *end == '\'') && !(end = strchr(end + 1, *end)))
            return refuse(scanner, "a quote is not closed");
    if (end[-1] == ',')
        end--;

    char *assignment = NULL;
    if (!add_name(scanner, end - scanner->at, &assignment))
        return false;
    if (assignment)
        drop_quotes(assignment);
    return true;
}

static bool scan_items(struct scanner *scanner, bool (*scan_item)(struct scanner *), bool per_rank)
{
    for (;;) {
        scanner->at = text_skip_spaces(scanner->at);
        if (!scan_item(scanner))
            return false;
        const char *item_end = scanner->at;
        if (per_rank && take(scanner, ":")) {
            if (!end_entries(scanner, 1))
                return false;
            continue;
        }
        bool separated = take(scanner, ",") || (scanner->takes_colons && take(scanner, ":")) ||
                         text_is_space(*item_end);
        if (!*text_skip_spaces(scanner->at))
            return !per_rank || end_entries(scanner, 1);
        if (!separated)
            return refuse(scanner, "an item is followed by something other than a comma");
    }
}

const char *list_parse(struct arena *arena, enum list_syntax syntax, const char *text,
                       struct list *list)
{
    static bool (*const scanners[])(struct scanner *) = {
        [LIST_MAP] = scan_map_entry,       [LIST_DEVICES] = scan_device,
        [LIST_RANKS] = scan_rank,          [LIST_NUMBERS_PER_RANK] = scan_range,
        [LIST_NAMES_PER_RANK] = scan_card, [LIST_ASSIGNMENTS] = scan_assignment,
    };
    struct scanner scanner = {
        arena, text, list, list->item_count, NULL, syntax == LIST_MAP || syntax == LIST_DEVICES};
    scan_items(&scanner, scanners[syntax],
               syntax == LIST_NUMBERS_PER_RANK || syntax == LIST_NAMES_PER_RANK);
    return scanner.problem;
}

struct number_set list_numbers(struct arena *arena, const struct list *list,
                               struct list_entry entry)
{
    struct number_set numbers = {0};
    for (int i = 0; i < entry.count; i++)
        number_set_add(arena, &numbers, list->items[entry.first + i].number);
    number_set_sort(&numbers);
    return numbers;
}

size_t list_variable_length(const char *text)
{
    return text_is_digit(*text) ? 0 : strspn(text, LETTERS DIGITS "_");
}
