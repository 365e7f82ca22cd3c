#include "paper_board.h"

#include <string.h>

struct column {
    const char *name;
    bool *slots;
    int slot_count, holders, free_slot;
};

struct paper_board {
    struct board board;
    struct arena *arena;
    struct column *columns;
    int count;
};

static struct column *column_of(struct paper_board *paper, const char *name)
{
    for (int i = 0; i < paper->count; i++)
        if (strcmp(paper->columns[i].name, name) == 0)
            return &paper->columns[i];
    ARENA_PUSH(paper->arena, paper->columns, paper->count,
               (struct column){.name = arena_strndup(paper->arena, name, strlen(name))});
    return &paper->columns[paper->count - 1];
}

static int count_holders(struct board *board, const char *name, int *free_slot)
{
    const struct column *column = column_of((struct paper_board *)board, name);
    *free_slot = column->free_slot;
    return column->holders;
}

static enum slot_result take_slot(struct board *board, const char *name, int slot)
{
    struct paper_board *paper = (struct paper_board *)board;
    struct column *column = column_of(paper, name);
    while (column->slot_count <= slot + 1)
        ARENA_PUSH(paper->arena, column->slots, column->slot_count, false);
    if (column->slots[slot])
        return SLOT_IN_USE;
    column->slots[slot] = true;
    column->holders++;
    while (column->slots[column->free_slot])
        column->free_slot++;
    return SLOT_TAKEN_NOW;
}

struct board *paper_board_new(struct arena *arena)
{
    struct paper_board *paper = arena_alloc(arena, 1, sizeof *paper);
    *paper = (struct paper_board){.board = {count_holders, take_slot}, .arena = arena};
    return &paper->board;
}
