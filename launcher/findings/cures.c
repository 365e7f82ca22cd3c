#include "cures.h"

#include <search.h>
#include <stdint.h>

#define TELL_STAFF "leave that GPU out with 'devices', and show this to the node's administrators"
#define ASK_DOCTOR "gpuaffinity doctor"

/* The lines that switch an observed program on, with `more` after them. One with an order of its
 * own would leave the GPU on which MPI got its context. */
#define ENABLED(facts, more)                                                                   \
    ((facts)&FACT_OWN_ORDER && !((facts)&FACT_ASKS_MASK) ? "enable = yes\ncontext = lazy" more \
                                                         : "enable = yes" more)
#define SET(facts, line) \
    ((struct cure){.settings = (facts)&FACT_OBSERVED ? ENABLED(facts, "\n" line) : (line)})

static struct cure advise(const char *advice)
{
    return (struct cure){.advice = advice};
}

static bool has_own_list(fact_set facts)
{
    return facts & FACT_OWN_LIST || !(facts & (FACT_OBSERVED | FACT_MASK | FACT_SELECT));
}

static struct cure for_idle_gpus(const struct record *rank, struct circumstances node)
{
    fact_set facts = node.facts;
    if (has_own_list(facts))
        return advise("take the assignment to CUDA_VISIBLE_DEVICES out of the program");
    if (facts & FACT_PICKS_BY_NUMBER && !(facts & FACT_ASKS_MASK))
        return (struct cure){.settings = !(facts & FACT_CAN_FOLD)
                                             ? NULL /* a mask would refuse it */
                                         : facts & FACT_OBSERVED ? "enable = yes\nmethod = mask"
                                                                 : "method = mask",
                             .advice = CURE_PICK_BY_RANK};
    if (facts & FACT_OBSERVED && !(facts & FACT_NOT_REDIRECTED))
        return (struct cure){.settings = ENABLED(facts, "")};
    if (facts &
        (FACT_LEFT | FACT_NOT_REDIRECTED)) /* for device 0, where it could not be redirected */
        return SET(facts, "method = mask");
    if (facts & (FACT_MAP | FACT_CLAIMS))
        return SET(facts, "policy = local-rank");
    if (rank->gpu_count > 1)
        return SET(facts, "gpus-per-rank = 1");
    /* Older reports do not say whether `devices` has left GPUs out. */
    if (rank->usable_gpus < 0 && !node.has_rank_without_gpu)
        return SET(facts, "devices = all");
    return SET(facts, "policy = first-free"); /* which does not mind gaps in the local ranks */
}

static struct cure for_no_context(fact_set facts)
{
    if (facts & FACT_OBSERVED)
        return (struct cure){.settings = ENABLED(facts, ""),
                             .advice = facts & FACT_OWN_ORDER && !(facts & FACT_ASKS_MASK)
                                           ? "have the program pick its GPU before MPI starts"
                                           : NULL};
    if (facts & FACT_CONTEXT_WITHHELD && !has_own_list(facts))
        return SET(facts, "context = always");
    return advise(!has_own_list(facts) ? ASK_DOCTOR
                                       : "set CUDA_VISIBLE_DEVICES to one GPU before MPI starts");
}

static struct cure for_cores(enum finding finding, struct circumstances node)
{
    fact_set facts = node.facts;
    if (facts & FACT_BIND_FAILED)
        return advise(ASK_DOCTOR);
    if (finding == FOUND_SHARED_CORES && node.has_more_ranks_than_cpus)
        return advise("run fewer ranks on the node");
    if (facts & FACT_OBSERVED || !(facts & (FACT_CPUS_NEAR | FACT_CPUS_FILL)))
        return SET(facts, "cpus = near");
    if (finding == FOUND_FAR)
        return advise(facts & FACT_SCHEDULED
                          ? "ask the scheduler for cores near the job's GPUs"
                          : "start the job on cores near its GPUs, or with all cores");
    return facts & FACT_CPUS_FILL ? advise("run fewer ranks on the node")
                                  : SET(facts, "cpus = fill");
}

static struct cure for_room_left(fact_set facts)
{
    if (!(facts & FACT_ALONE))
        return (struct cure){SET(facts, "mps = auto").settings, "start more ranks on each GPU",
                             .needs_both = true, .is_tunable = true};
    return (struct cure){SET(facts, "max-per-gpu = auto\nmps = auto\nmps-share = auto").settings,
                         "start more runs at once, behind 'gpuaffinity run'", .needs_both = true};
}

struct cure cure_for(enum finding finding, const struct record *rank, struct circumstances node)
{
    fact_set facts = node.facts;
    /* Separate runs are placed only under a limit. */
    if (facts & FACT_RUN && facts & FACT_OBSERVED && !(facts & FACT_OWN_LIST) &&
        (finding == FOUND_IDLE_GPUS || finding == FOUND_SHARED_WITHOUT_MPS))
        return (struct cure){.settings = finding == FOUND_IDLE_GPUS
                                             ? "max-per-gpu = auto"
                                             : "max-per-gpu = auto\nmps = auto"};
    switch (finding) {
    case FOUND_IDLE_GPUS:
        return for_idle_gpus(rank, node);
    case FOUND_MOVED:
        return facts & (FACT_LIST_TOO_LATE | FACT_OWN_LIST | FACT_PICKS_BY_NUMBER)
                   ? SET(facts, "context = lazy")
                   : SET(facts, "method = mask");
    case FOUND_STRAY_CONTEXT:
        return advise("start the job with 'gpuaffinity run'");
    case FOUND_NO_CONTEXT:
        return for_no_context(facts);
    case FOUND_SHARED_WITHOUT_MPS:
        if (has_own_list(facts)) /* a daemon for the rank's own GPU would not serve that list */
            return advise("start the job script with 'gpuaffinity run --mps always'");
        return facts & FACT_MPS_FAILED ? advise(ASK_DOCTOR " --mps auto")
               : facts & (FACT_OWN_ORDER | FACT_NOT_REDIRECTED)
                   ? SET(facts, "mps = always") /* auto goes by our order */
                   : (struct cure){SET(facts, "mps = auto").settings,
                                   .is_tunable = !(facts & (FACT_RUN | FACT_ALONE))};
    case FOUND_FAILED:
        if (facts & FACT_LOCKED_OUT && !(facts & (FACT_MPS_ON | FACT_MPS_FAILED)))
            return (struct cure){"mps = always",
                                 .advice = "run on GPUs that are not in exclusive mode"};
        if (facts & FACT_RUN)
            return advise(
                "look at what those runs printed last, and at the job's limits of time and memory");
        return advise(
            "look at what that rank printed last, and at the job's limits of time and memory");
    case FOUND_UNEVEN:
        return advise("divide the work more evenly among the ranks, or ask for fewer GPUs");
    case FOUND_BARELY_USED:
        return advise("check that the program is built and told to use GPUs, or ask for fewer");
    case FOUND_UNUSED_GPUS:
        if (rank->facts & FACT_NEVER_WORKED)
            return advise("check that the program is built and told to use GPUs, and list the "
                          "ranks that need none in 'cpu-ranks'");
        return (struct cure){.advice = "ask the scheduler for fewer GPUs, or start more ranks",
                             .is_tunable = !(facts & (FACT_RUN | FACT_ALONE))};
    case FOUND_ROOM_LEFT:
        return for_room_left(facts);
    case FOUND_MISSING_RANKS:
        return advise("gpuaffinity run mpirun ...");
    case FOUND_WRONG_GPU:
        return facts & FACT_OBSERVED       ? (struct cure){.settings = "enable = yes"}
               : node.counts_fastest_first ? advise("export CUDA_DEVICE_ORDER=PCI_BUS_ID")
                                           : advise(TELL_STAFF);
    case FOUND_NO_IPC:
        return advise(node.is_bound_by_slurm
                          ? "give srun --gpu-bind=none, or --gres-flags=allow-task-sharing"
                          : "use 'devices' to keep the job on GPUs that reach each other");
    case FOUND_SLOW_LINK:
        return advise(
            "test again on an idle node with --cpus near --memory near; if it stays, " TELL_STAFF);
    case FOUND_RANK_FAILED:
        return advise(
            "see 'gpuaffinity doctor', and try a longer --timeout; if it stays, " TELL_STAFF);
    case FOUND_WRONG_BYTES:
        return advise(TELL_STAFF);
    default:
        return for_cores(finding, node);
    }
}

struct found found_at(enum finding finding, const struct record *rank)
{
    return (struct found){
        finding, cure_for(finding, rank, (struct circumstances){.facts = rank->facts}), rank};
}

static int by_program(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)((const struct record *)a)->program,
              right = (uintptr_t)((const struct record *)b)->program;
    return (left > right) - (left < right);
}

static void keep_it(void *record)
{
    (void)record;
}

void cures_share_habits(struct records records)
{
    void *firsts = NULL; /* the first record of each program that has a habit */
    for (struct record *each = records.items; each < records.items + records.count; each++) {
        struct record **first =
            each->facts & FACT_HABITS ? tsearch(each, &firsts, by_program) : NULL;
        if (first)
            (*first)->facts |= each->facts & FACT_HABITS;
    }
    for (struct record *each = records.items; firsts && each < records.items + records.count;
         each++) {
        struct record **first = tfind(each, &firsts, by_program);
        each->facts |= first ? (*first)->facts & FACT_HABITS : 0;
    }
    tdestroy(firsts, keep_it);
}
