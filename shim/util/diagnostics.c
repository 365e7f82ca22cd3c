#include "diagnostics.h"

#include "file.h"

#include <string.h>
#include <unistd.h>

void diagnostics_add(struct diagnostics *diagnostics, struct diagnostic diagnostic)
{
    if (diagnostic.level == LEVEL_ERROR && diagnostics_failed(diagnostics))
        return;
    for (int i = 0; diagnostic.level != LEVEL_ERROR && i < diagnostics->count; i++)
        if (text_same(diagnostics->items[i].cause, diagnostic.cause))
            return;
    diagnostic.cause = arena_strdup(&diagnostics->storage, diagnostic.cause);
    diagnostic.cure = cure_copy(&diagnostics->storage, diagnostic.cure);
    if (diagnostic.level == LEVEL_ERROR)
        diagnostics->error = diagnostic;
    else
        ARENA_PUSH(&diagnostics->storage, diagnostics->items, diagnostics->count, diagnostic);
}

void diagnostics_note(struct diagnostics *diagnostics, const char *code, const char *cause,
                      const char *cure)
{
    diagnostics_add(diagnostics, (struct diagnostic){LEVEL_NOTE, SCOPE_RANK, code, .cause = cause,
                                                     .cure.advice = cure});
}

void diagnostics_warn(struct diagnostics *diagnostics, enum diagnostic_scope scope,
                      const char *code, const char *cause, const char *cure)
{
    diagnostics_prescribe(diagnostics, scope, code, cause, (struct cure){.advice = cure});
}

void diagnostics_prescribe(struct diagnostics *diagnostics, enum diagnostic_scope scope,
                           const char *code, const char *cause, struct cure cure)
{
    diagnostics_add(diagnostics,
                    (struct diagnostic){LEVEL_WARNING, scope, code, cause, .cure = cure});
}

void diagnostics_advise(struct diagnostics *diagnostics, enum diagnostic_scope scope,
                        const char *code, const char *cause, struct cure cure)
{
    diagnostics_add(diagnostics,
                    (struct diagnostic){LEVEL_ADVICE, scope, code, cause, .cure = cure});
}

bool diagnostics_fail(struct diagnostics *diagnostics, const char *code, const char *cause,
                      const char *cure)
{
    diagnostics_add(diagnostics, (struct diagnostic){LEVEL_ERROR, SCOPE_RANK, code, .cause = cause,
                                                     .cure.advice = cure});
    return false;
}

bool diagnostics_failed(const struct diagnostics *diagnostics)
{
    return diagnostics->error.code != NULL;
}

void diagnostics_forgive(struct diagnostics *diagnostics)
{
    struct diagnostic error = diagnostics->error;
    diagnostics->error = (struct diagnostic){0};
    if (error.code)
        diagnostics_prescribe(diagnostics, SCOPE_NODE, error.code, error.cause, error.cure);
}

void diagnostics_merge(struct diagnostics *diagnostics, const struct diagnostics *from)
{
    for (int i = 0; i < from->count; i++)
        diagnostics_add(diagnostics, from->items[i]);
    if (diagnostics_failed(from))
        diagnostics_add(diagnostics, from->error);
}

void diagnostics_free(struct diagnostics *diagnostics)
{
    arena_free(&diagnostics->storage);
    *diagnostics = (struct diagnostics){0};
}

static const char *text_at(struct arena *arena, const struct diagnostic *diagnostic,
                           const struct cure_target *target)
{
    const char *cure = cure_sentence(arena, &diagnostic->cure, target);
    return cure ? arena_printf(arena, "%s; %s", diagnostic->cause, cure) : diagnostic->cause;
}

const char *diagnostic_text(struct arena *arena, const struct diagnostic *diagnostic)
{
    return text_at(arena, diagnostic, NULL);
}

const char *diagnostic_mark(struct arena *arena, const struct diagnostic *diagnostic)
{
    /* The origin that starts a cause may be a flag there and a variable here. */
    const char *rest = strchr(diagnostic->cause, ':');
    return diagnostic->scope == SCOPE_GPU_RANKS
               ? diagnostic->code
               : arena_printf(arena, "%llx", text_hash(rest ? rest : diagnostic->cause));
}

bool diagnostic_is_fatal(const struct diagnostic *diagnostic, const char *strict)
{
    return diagnostic->level == LEVEL_ERROR || (diagnostic->level == LEVEL_WARNING && strict);
}

const char *diagnostic_line(struct arena *arena, const struct diagnostic *diagnostic,
                            const struct print_options *options)
{
    return arena_printf(arena, "%s: %s: %s\n", options->speaker,
                        diagnostic->level == LEVEL_ERROR ? "error" : "warning",
                        text_at(arena, diagnostic, options->target));
}

static void print_one(struct diagnostic *diagnostic, const struct print_options *options)
{
    diagnostic->is_left_to_peer = options->is_ours && !options->is_ours(diagnostic, options->data);
    if (diagnostic->is_left_to_peer)
        return;
    struct arena arena = {0};
    file_write(STDERR_FILENO, diagnostic_line(&arena, diagnostic, options));
    arena_free(&arena);
}

bool diagnostics_print(struct diagnostics *diagnostics, const struct print_options *options)
{
    for (int i = 0; i < diagnostics->count; i++) {
        struct diagnostic *item = &diagnostics->items[i];
        if (item->is_printed || item->level == LEVEL_NOTE)
            continue;
        item->is_printed = true;
        if (diagnostic_is_fatal(item, options->strict) && !diagnostics_failed(diagnostics))
            diagnostics_fail(
                diagnostics, item->code, item->cause,
                arena_printf(&diagnostics->storage, "%s (an error because of %s)",
                             cure_sentence(&diagnostics->storage, &item->cure, options->target),
                             options->strict));
        else
            print_one(item, options);
    }
    if (diagnostics_failed(diagnostics))
        print_one(&diagnostics->error, options);
    return !diagnostics_failed(diagnostics);
}
