/* Everything that is known and decided about the process that we are in. decision.h fills it in. */
#ifndef GPUAFFINITY_DECISION_DATA_H
#define GPUAFFINITY_DECISION_DATA_H

#include "rank/role.h"
#include "report.h"
#include "util/environment.h"

struct decision {
    struct arena arena;
    struct diagnostics diagnostics;
    enum trigger trigger;
    struct role role;
    struct node node;
    struct placement placement; /* only its rank is valid before the commit */
    struct inherited_state inherited;
    struct number_set cpus;
    struct claim_store *store;
    struct inherited_state state; /* for the processes that this one starts */
};

#endif
