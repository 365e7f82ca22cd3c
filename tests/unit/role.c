#include "unit.h"

#include "rank/role.h"

static const struct rank rank_1 = {.launcher = "hydra", .local = 1, .world = 5},
                         rank_2 = {.launcher = "hydra", .local = 2, .world = 2}, no_rank = {0};

/* Rank 1 narrowed the list "4,5" to "5". */
#define WRITER \
    .host = "n1", .launcher = "hydra", .local = 1, .world = 5, .original = "4,5", .written = "5"
static const struct inherited_state
    by_library = {WRITER},
    by_run = {WRITER, .by_run = true}, in_job_7 = {WRITER, .job = {"7", "0"}},
    before_script = {WRITER, .by_run = true, .script_assigns = true, .hides_gpus = true},
    hiding_nothing = {WRITER, .by_run = true, .script_assigns = true},
    by_serial_run = {.host = "n1", .by_run = true, .original = "4,5", .written = "5"},
    elsewhere = {.host = "n2", .original = "4,5", .written = "5"};

/* Unless a row says otherwise, the process is at a CUDA call on n1 and finds the list "5". */
static const struct {
    const char *title;
    struct process_facts facts;
    struct expected_role {
        enum role_kind kind;
        const char *visible;
        bool follows_run;
        enum list_owner owner;
    } expected;
} cases[] = {
    {"a rank", {.rank = &rank_1}, {ROLE_RANK, "5", false, OWNER_NOBODY}},
    {"no rank", {.rank = &no_rank}, {ROLE_BYSTANDER, "5", false, OWNER_NOBODY}},
    {"no rank, with bad settings",
     {.rank = &no_rank, .has_bad_settings = true},
     {ROLE_BYSTANDER, "5", false, OWNER_NOBODY}},
    {"no rank, at MPI",
     {.rank = &no_rank, .trigger = TRIGGER_MPI},
     {ROLE_RANK, "5", false, OWNER_NOBODY}},
    {"no rank, asked to claim",
     {.rank = &no_rank, .asks_for_claim = true},
     {ROLE_RANK, "5", false, OWNER_NOBODY}},
    {"a launcher",
     {.rank = &rank_1, .is_launcher = true},
     {ROLE_BYSTANDER, "5", false, OWNER_NOBODY}},
    {"a program named like a launcher, at MPI",
     {.rank = &rank_1, .is_launcher = true, .trigger = TRIGGER_MPI},
     {ROLE_RANK, "5", false, OWNER_NOBODY}},
    {"disabled", {.rank = &rank_1, .is_disabled = true}, {ROLE_NONE, "5", false, OWNER_NOBODY}},
    {"disabled by a broken file",
     {.rank = &rank_1, .is_disabled = true, .has_bad_settings = true},
     {ROLE_RANK, "5", false, OWNER_NOBODY}},
    {"too late",
     {.rank = &rank_1, .driver_has_started = true},
     {ROLE_TOO_LATE, "5", false, OWNER_NOBODY}},
    {"a child", {.rank = &rank_1, .state = &by_library}, {ROLE_CHILD, "5", false, OWNER_NOBODY}},
    {"a child without rank variables",
     {.rank = &no_rank, .state = &by_run},
     {ROLE_CHILD, "5", false, OWNER_NOBODY}},
    {"a child with its own list",
     {.rank = &rank_1, .state = &by_library, .visible = "4"},
     {ROLE_NONE, "4", false, OWNER_NOBODY}},
    {"a disabled child",
     {.rank = &rank_1, .state = &by_library, .is_disabled = true},
     {ROLE_NONE, "5", false, OWNER_NOBODY}},
    {"after run", {.rank = &rank_1, .state = &by_run}, {ROLE_RANK, "4,5", true, OWNER_NOBODY}},
    {"after run with no launcher",
     {.rank = &no_rank, .state = &by_serial_run},
     {ROLE_RANK, "4,5", true, OWNER_NOBODY}},
    {"after run, with a new list",
     {.rank = &rank_1, .state = &by_run, .visible = "4"},
     {ROLE_RANK, "4", true, OWNER_NOBODY}},
    {"after run, disabled",
     {.rank = &rank_1, .state = &by_run, .is_disabled = true},
     {ROLE_NONE, "4,5", true, OWNER_NOBODY}},
    {"after run, too late",
     {.rank = &rank_1, .state = &by_run, .driver_has_started = true},
     {ROLE_CHILD, "5", true, OWNER_NOBODY}},
    {"an inner rank",
     {.rank = &rank_2, .state = &by_library},
     {ROLE_RANK, "4,5", false, OWNER_NOBODY}},
    {"an inner rank with the same numbers",
     {.rank = &rank_1, .state = &by_library, .launcher_is_below_writer = true},
     {ROLE_RANK, "4,5", false, OWNER_NOBODY}},
    {"another job",
     {.rank = &rank_2, .state = &in_job_7, .job.id = "8"},
     {ROLE_RANK, "5", false, OWNER_NOBODY}},
    {"another step",
     {.rank = &rank_2, .state = &in_job_7, .job = {"7", "1"}},
     {ROLE_RANK, "5", false, OWNER_NOBODY}},
    {"the same job, whose writer has gone",
     {.rank = &rank_2, .state = &in_job_7, .job = {"7", "0"}, .writer_has_ended = true},
     {ROLE_RANK, "4,5", false, OWNER_NOBODY}},
    {"no job, and the writer has gone",
     {.rank = &rank_2, .state = &by_library, .writer_has_ended = true},
     {ROLE_RANK, "5", false, OWNER_NOBODY}},
    {"after run and a script that assigns",
     {.rank = &rank_1, .state = &before_script},
     {ROLE_RANK, "5", true, OWNER_SCRIPT}},
    {"the same, where run hid no GPU",
     {.rank = &rank_1, .state = &hiding_nothing},
     {ROLE_RANK, "4,5", true, OWNER_NOBODY}},
    {"an inner rank behind such a script",
     {.rank = &rank_2, .state = &before_script},
     {ROLE_RANK, "5", false, OWNER_NOBODY}},
    {"a program that set the list itself",
     {.rank = &rank_1, .state = &by_run, .program_set_list = true},
     {ROLE_RANK, "5", true, OWNER_PROGRAM}},
    {"observed",
     {.rank = &no_rank, .only_observes = true, .has_bad_settings = true},
     {ROLE_OBSERVED, "5", false, OWNER_NOBODY}},
    {"observed after run",
     {.rank = &rank_1, .state = &by_run, .only_observes = true},
     {ROLE_OBSERVED, "4,5", true, OWNER_NOBODY}},
    {"a worker of an only rank's open pool",
     {.rank = &(struct rank){.local_size = UNKNOWN}, .state = &by_library, .pool_is_open = true},
     {ROLE_RANK, "4,5", false, OWNER_NOBODY}},
    {"state from another host",
     {.rank = &rank_2, .state = &elsewhere},
     {ROLE_RANK, "5", false, OWNER_NOBODY}},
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
                      role.follows_run == expected.follows_run && role.owner == expected.owner,
                  "%s: kind %d, list %s, follows run %d", cases[_i].title, role.kind, role.visible,
                  role.follows_run);
}
