#include "number_set.h"

#include "text.h"

#include <stdlib.h>

void number_set_add(struct arena *arena, struct number_set *numbers, int number)
{
    ARENA_PUSH(arena, numbers->items, numbers->count, number);
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

void number_set_sort(struct number_set *numbers)
{
    if (numbers->count < 2)
        return;
    qsort(numbers->items, numbers->count, sizeof(int), ascending);
    int kept = 1;
    for (int i = 1; i < numbers->count; i++)
        if (numbers->items[i] != numbers->items[kept - 1])
            numbers->items[kept++] = numbers->items[i];
    numbers->count = kept;
}

int number_set_count_below(const struct number_set *numbers, long long limit)
{
    int low = 0, high = numbers->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (numbers->items[middle] < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool number_set_contains(const struct number_set *numbers, int number)
{
    int position = number_set_count_below(numbers, number);
    return position < numbers->count && numbers->items[position] == number;
}

const char *number_set_format(struct arena *arena, const struct number_set *numbers)
{
    if (!numbers->count)
        return NULL;
    struct text text = text_new(arena);
    for (int i = 0; i < numbers->count; i++) {
        int first = numbers->items[i];
        while (i + 1 < numbers->count && numbers->items[i + 1] - 1 == numbers->items[i])
            i++;
        text_add(&text, text.length ? "," : "");
        text_json_number(&text, first);
        if (numbers->items[i] != first) {
            text_add(&text, "-");
            text_json_number(&text, numbers->items[i]);
        }
    }
    return text.data;
}
