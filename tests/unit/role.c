#include "unit.h"

#include "rank/role.h"

static const struct rank rank_1 = {.launcher = "hydra", .local = 1, .world = 5},
                         rank_2 = {.launcher = "hydra", .local = 2, .world = 2}, no_rank = {0};

/* Rank 1 narrowed the list "4,5" to "5". */
#define WRITER \
    .host = "n1", .launcher = "hydra", .local = 1, .world = 5, .original = "4,5", .written = "5"
static const struct inherited_state by_library = {WRITER}, by_run = {WRITER, .by_run = true},
                                    in_job_7 = {WRITER, .job = {"7", "0"}},
                                    masked_by_run = {WRITER, .by_run = true, .hides_gpus = true},
                                    by_serial_run = {.host = "n1",
                                                     .by_run = true,
                                                     .original = "4,5",
                                                     .written = "5"},
                                    elsewhere = {.host = "n2", .original = "4,5", .written = "5"};

/* Unless a row says otherwise, the process is at a CUDA call on n1 and finds the list "5". */
static const struct {
    const char *title;
    struct process_facts facts;
    struct expected_role {
        enum role_kind kind;
        const char *visible;
        bool follows_run;
        bool has_own_list;
    } expected;
} cases[] = {
    {"a rank", {.rank = &rank_1}, {ROLE_RANK, "5", false, false}},
    {"no rank", {.rank = &no_rank}, {ROLE_BYSTANDER, "5", false, false}},
    {"no rank, with bad settings",
     {.rank = &no_rank, .has_bad_settings = true},
     {ROLE_BYSTANDER, "5", false, false}},
    {"no rank, at MPI", {.rank = &no_rank, .trigger = TRIGGER_MPI}, {ROLE_RANK, "5", false, false}},
    {"no rank, asked to claim",
     {.rank = &no_rank, .asks_for_claim = true},
     {ROLE_RANK, "5", false, false}},
    {"a launcher", {.rank = &rank_1, .is_launcher = true}, {ROLE_BYSTANDER, "5", false, false}},
    {"a program named like a launcher, at MPI",
     {.rank = &rank_1, .is_launcher = true, .trigger = TRIGGER_MPI},
     {ROLE_RANK, "5", false, false}},
    {"disabled", {.rank = &rank_1, .is_disabled = true}, {ROLE_NONE, "5", false, false}},
    {"disabled by a broken file",
     {.rank = &rank_1, .is_disabled = true, .has_bad_settings = true},
     {ROLE_RANK, "5", false, false}},
    {"too late", {.rank = &rank_1, .driver_has_started = true}, {ROLE_TOO_LATE, "5", false, false}},
    {"a child", {.rank = &rank_1, .state = &by_library}, {ROLE_CHILD, "5", false, false}},
    {"a child without rank variables",
     {.rank = &no_rank, .state = &by_run},
     {ROLE_CHILD, "5", false, false}},
    {"a child with its own list",
     {.rank = &rank_1, .state = &by_library, .visible = "4"},
     {ROLE_NONE, "4", false, false}},
    {"a disabled child",
     {.rank = &rank_1, .state = &by_library, .is_disabled = true},
     {ROLE_NONE, "5", false, false}},
    {"after run", {.rank = &rank_1, .state = &by_run}, {ROLE_RANK, "4,5", true, false}},
    {"after run with no launcher",
     {.rank = &no_rank, .state = &by_serial_run},
     {ROLE_RANK, "4,5", true, false}},
    {"after run, with a new list",
     {.rank = &rank_1, .state = &by_run, .visible = "4"},
     {ROLE_RANK, "4", true, false}},
    {"after run, disabled",
     {.rank = &rank_1, .state = &by_run, .is_disabled = true},
     {ROLE_NONE, "4,5", true, false}},
    {"disabled, after a run that hid GPUs",
     {.rank = &rank_1, .state = &masked_by_run, .is_disabled = true},
     {ROLE_NONE, "5", true, false}},
    {"after run, too late",
     {.rank = &rank_1, .state = &by_run, .driver_has_started = true},
     {ROLE_CHILD, "5", true, false}},
    {"an inner rank", {.rank = &rank_2, .state = &by_library}, {ROLE_RANK, "4,5", false, false}},
    {"an inner rank with the same numbers",
     {.rank = &rank_1, .state = &by_library, .launcher_is_below_writer = true},
     {ROLE_RANK, "4,5", false, false}},
    {"another job",
     {.rank = &rank_2, .state = &in_job_7, .job.id = "8"},
     {ROLE_RANK, "5", false, false}},
    {"another step",
     {.rank = &rank_2, .state = &in_job_7, .job = {"7", "1"}},
     {ROLE_RANK, "5", false, false}},
    {"the same job, whose writer has gone",
     {.rank = &rank_2, .state = &in_job_7, .job = {"7", "0"}, .writer_has_ended = true},
     {ROLE_RANK, "4,5", false, false}},
    {"no job, and the writer has gone",
     {.rank = &rank_2, .state = &by_library, .writer_has_ended = true},
     {ROLE_RANK, "5", false, false}},
    {"a program that set the list itself",
     {.rank = &rank_1, .state = &by_run, .program_set_list = true},
     {ROLE_RANK, "5", true, true}},
    {"observed",
     {.rank = &no_rank, .only_observes = true, .has_bad_settings = true},
     {ROLE_OBSERVED, "5", false, false}},
    {"observed after run",
     {.rank = &rank_1, .state = &by_run, .only_observes = true},
     {ROLE_OBSERVED, "4,5", true, false}},
    {"a worker of an only rank's open pool",
     {.rank = &(struct rank){.local_size = UNKNOWN}, .state = &by_library, .pool_is_open = true},
     {ROLE_RANK, "4,5", false, false}},
    {"a task whose runner has ended",
     {.rank = &(struct rank){.local_size = UNKNOWN},
      .state = &by_library,
      .pool_is_open = true,
      .writer_has_ended = true,
      .shares_session = true},
     {ROLE_RANK, "4,5", false, false}},
    {"a job that such a runner has submitted to an unknown scheduler",
     {.rank = &(struct rank){.local_size = UNKNOWN},
      .state = &by_library,
      .pool_is_open = true,
      .writer_has_ended = true,
      .asks_for_claim = true},
     {ROLE_RANK, "5", false, false}},
    {"a rank on another host, of a launcher in a pool's script",
     {.rank = &rank_2,
      .state =
          &(struct inherited_state){
              .host = "n2", .original = "4,5", .written = "5", .opens_pool = true}},
     {ROLE_RANK, "4,5", false, false}},
    {"state from another host",
     {.rank = &rank_2, .state = &elsewhere},
     {ROLE_RANK, "5", false, false}},
};

UNIT_EACH(roles, COUNT_OF(cases))
{
    static const struct inherited_state none = {0};
    struct process_facts facts = cases[_i].facts;
    facts.host = "n1";
    facts.visible = facts.visible ? facts.visible : "5";
    facts.state = facts.state ? facts.state : &none;
    struct role role = role_of(&facts);
    struct expected_role expected = cases[_i].expected;
    ck_assert_msg(role.kind == expected.kind && text_same(role.visible, expected.visible) &&
                      role.follows_run == expected.follows_run &&
                      role.has_own_list == expected.has_own_list,
                  "%s: kind %d, list %s, follows run %d", cases[_i].title, role.kind, role.visible,
                  role.follows_run);
}

UNIT(only_the_list_that_the_writer_left_is_ours)
{
    struct process_facts facts = {.host = "n1", .rank = &rank_1, .state = &by_run, .visible = "5"};
    ck_assert_int_eq(role_list_owner(&facts), LIST_OF_GPUAFFINITY);
    facts.visible = "4";
    ck_assert_int_eq(role_list_owner(&facts), LIST_OF_JOB);
    facts.program_set_list = true;
    ck_assert_int_eq(role_list_owner(&facts), LIST_OF_PROGRAM);
}
