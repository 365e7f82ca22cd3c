/* Command lines as people would type them. */
#ifndef GPUAFFINITY_SHELL_WORDS_H
#define GPUAFFINITY_SHELL_WORDS_H

#include "util/string_list.h"

/* Each word is quoted if a shell would read it otherwise. */
const char *shell_words_join(struct arena *arena, struct string_list words);

/* The same, but a very long line is cut short. NULL for no words. */
const char *shell_words_abridge(struct arena *arena, struct string_list words);

#endif
