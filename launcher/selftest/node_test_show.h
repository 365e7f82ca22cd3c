/* Prints a node's self-test. docs/selftest.md lists the JSON fields. */
#ifndef GPUAFFINITY_NODE_TEST_SHOW_H
#define GPUAFFINITY_NODE_TEST_SHOW_H

#include "result.h"
#include "util/text.h"

/* `reason` says why nothing could be tested, or is NULL. */
void node_test_show_text(struct text *text, const char *host, const struct node_test *test,
                         const struct node_test_result *result, const char *reason);
void node_test_show_json(struct text *text, const char *host, const struct node_test *test,
                         const struct node_test_result *result, const char *reason);

#endif
