/* The controller of `max-per-gpu = auto`, on made-up ensembles with noise and slow starts. */
#include "unit.h"

#include "queue/auto_limit.h"

enum { SEEDS = 20, MOST_RUNS = 64, START_MS = 2500 };

struct curve {
    const char *name;
    bool has_mps;
    double at[5];    /* the rate of 1, 2, 4, 8 and 12 or more runs */
    double busy;     /* with one */
    int least, most; /* of the limits that it may find. One too high costs nothing where the curve
                        is flat */
};

/* Measured on one H100, over 1.6 s each. */
static const struct curve curves[] = {
    {"OpenMM", false, {1, 0.68, 0.66, 0.66, 0.63}, 94, 1, 1},
    {"OpenMM with MPS", true, {1, 1.51, 2.09, 2.27, 2.42}, 94, 4, 20},
    {"linear layers", false, {1, 1.53, 2.23, 2.86, 2.85}, 24, 8, 16},
    {"linear layers with MPS", true, {1, 1.92, 3.07, 6.12, 8.64}, 24, 16, 32},
    {"small ResNet", false, {1, 1.92, 2.55, 2.54, 2.54}, 37, 4, 8},
    {"small ResNet with MPS", true, {1, 2.12, 3.81, 5.58, 5.62}, 37, 8, 20},
    {"large ResNet", false, {1, 0.92, 0.92, 0.92, 0.92}, 97, 1, 1},
    {"large ResNet with MPS", true, {1, 1.26, 1.39, 1.38, 1.42}, 97, 2, 6},
    {"products with MPS", true, {1, 0.99, 0.99, 1.00, 0.98}, 99, 1, 1},
    {"products and CPU work", true, {1, 2.00, 2.66, 2.69, 2.71}, 31, 4, 8},
    {"OpenMM, less busy", false, {1, 0.68, 0.66, 0.66, 0.63}, 84, 1, 1},
};
enum { OPENMM, LINEAR_MPS = 3, RESNET_MPS = 5, LARGE_MPS = 7, PRODUCTS };

static double rate_of(const struct curve *curve, int runs)
{
    static const int counts[] = {1, 2, 4, 8, 12};
    for (int i = 1; runs && i < COUNT_OF(counts); i++)
        if (runs <= counts[i])
            return curve->at[i - 1] + (curve->at[i] - curve->at[i - 1]) * (runs - counts[i - 1]) /
                                          (counts[i] - counts[i - 1]);
    return runs ? curve->at[COUNT_OF(counts) - 1] : 0;
}

struct ensemble_model {
    const struct curve *kinds[2]; /* each new run is of one of them */
    double weights[2];            /* of their rates */
    double noise, stranger;
    int cpus, start_ms, least_seconds;
    struct modelled_run {
        int kind;
        long long working_ms;
        double work_left;
    } runs[MOST_RUNS];
    int count, most_runs;
    long long now_ms;
    struct auto_limit state;
};

static struct ensemble_model model_of(int curve, int seed)
{
    unit_seed(seed);
    return (struct ensemble_model){
        {&curves[curve], &curves[curve]}, {1, 1}, 0.03, 0, 64, START_MS, 8, .now_ms = 1,
        .state = auto_limit_new()};
}

/* Returns the work done, in seconds of one run alone. */
static double step(struct ensemble_model *model)
{
    while (model->count < model->state.limit && model->now_ms > 1)
        model->runs[model->count++] = (struct modelled_run){
            unit_random(2), model->now_ms + model->start_ms + unit_random(model->start_ms),
            model->least_seconds + unit_random(model->least_seconds)};
    model->most_runs = model->count > model->most_runs ? model->count : model->most_runs;
    model->now_ms += AUTO_LIMIT_READING_MS;
    struct work_reading reading = {model->stranger,
                                   model->stranger > 0 ? 50 : 0,
                                   -1,
                                   model->count,
                                   model->cpus,
                                   model->kinds[0]->has_mps,
                                   model->count >= model->cpus && unit_random(20)};
    int working = 0;
    double done = 0;
    for (int i = 0; i < model->count; i++)
        working += model->runs[i].working_ms <= model->now_ms;
    for (int i = model->count - 1; i >= 0; i--) {
        struct modelled_run *run = &model->runs[i];
        if (run->working_ms > model->now_ms)
            continue;
        double speed = rate_of(model->kinds[run->kind], working) / working;
        reading.rate += speed * model->weights[run->kind];
        reading.busy = working > 1 ? 99 : model->kinds[run->kind]->busy;
        reading.sms = 90 * speed * working / rate_of(model->kinds[run->kind], 12);
        done += speed * AUTO_LIMIT_READING_MS / 1000;
        if ((run->work_left -= speed * AUTO_LIMIT_READING_MS / 1000) <= 0)
            *run = model->runs[--model->count];
    }
    reading.rate *= 1 + model->noise * (unit_random(2001) - 1000) / 1000;
    auto_limit_step(&model->state, reading, model->now_ms);
    return done;
}

static double run_for(struct ensemble_model *model, int seconds)
{
    double done = 0;
    for (int i = 0; i < seconds * 1000 / AUTO_LIMIT_READING_MS; i++)
        done += step(model);
    return done;
}

static double best_fixed(struct ensemble_model model, int seconds)
{
    double best = 0;
    for (int limit = 1; limit <= 16; limit *= 2) {
        struct ensemble_model fixed = model;
        double done = 0;
        for (int i = 0; i < seconds * 1000 / AUTO_LIMIT_READING_MS; i++) {
            fixed.state = (struct auto_limit){limit, .found = limit};
            done += step(&fixed);
        }
        best = done > best ? done : best;
    }
    return best;
}

/* Of what the best fixed limit gets done, over all seeds. */
static double part_of_best(struct ensemble_model model, int seconds)
{
    double ours = 0, best = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        struct ensemble_model trial = model;
        unit_seed(seed);
        best += best_fixed(model, seconds);
        ours += run_for(&trial, seconds);
    }
    return ours / best;
}

UNIT_EACH(auto_comes_near_the_best_limit_on_each_measured_curve, COUNT_OF(curves))
{
    ck_assert_double_ge(part_of_best(model_of(_i, 0), 1200), 0.9);
}

UNIT_EACH(auto_finds_the_knee_of_each_curve_while_runs_start_slowly, COUNT_OF(curves))
{
    int right = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        struct ensemble_model model = model_of(_i, seed);
        model.least_seconds = 60; /* among shorter runs, a further one fills the gaps */
        run_for(&model, 200);
        right += model.state.found >= curves[_i].least && model.state.found <= curves[_i].most;
    }
    ck_assert_msg(right >= SEEDS - 1, "%s: right in %d", curves[_i].name, right);
}

UNIT_EACH(auto_never_adds_a_run_without_mps_to_one_that_keeps_the_gpu_busy, SEEDS)
{
    struct ensemble_model model = model_of(OPENMM, _i);
    model.start_ms = 200;
    run_for(&model, 1000);
    ck_assert_int_eq(model.most_runs, 1);
    ck_assert_int_eq(model.state.reason, LIMIT_BUSY);
}

/* As on a real node, a reading now and then finds them less than full. */
UNIT_EACH(auto_stops_rising_when_the_cpus_are_full, SEEDS)
{
    struct ensemble_model model = model_of(LINEAR_MPS, _i);
    model.cpus = 4;
    run_for(&model, 200);
    ck_assert_int_eq(model.most_runs, 4);
}

/* Runs that began together end together, and the next ones take seconds to start. */
UNIT(auto_takes_no_pause_between_waves_of_runs_for_spare_cpus)
{
    struct ensemble_model model = model_of(LINEAR_MPS, 0);
    model.cpus = 4;
    model.least_seconds = 60;
    run_for(&model, 30);
    for (int i = 0; i < 20; i++)
        auto_limit_step(&model.state, (struct work_reading){1, 24, 10, i ? 4 : 3, 4, true, false},
                        model.now_ms += AUTO_LIMIT_READING_MS);
    ck_assert_int_eq(model.state.limit, 4);
}

UNIT(auto_does_well_on_unlike_runs)
{
    struct ensemble_model model = model_of(RESNET_MPS, 0);
    model.kinds[1] = &curves[LARGE_MPS];
    model.weights[1] = 3;
    ck_assert_double_ge(part_of_best(model, 1200), 0.85);
}

UNIT(auto_sees_small_runs_beside_a_strangers_large_load)
{
    struct ensemble_model model = model_of(RESNET_MPS, 0);
    model.stranger = 12;
    model.noise = 0.01;
    ck_assert_double_ge(part_of_best(model, 1200), 0.9);
}

UNIT(auto_copes_with_readings_that_are_a_third_off)
{
    struct ensemble_model model = model_of(RESNET_MPS, 0);
    model.noise = 0.33;
    ck_assert_double_ge(part_of_best(model, 1200), 0.85);
}

UNIT_EACH(auto_follows_runs_that_change_half_way, SEEDS)
{
    struct ensemble_model model = model_of(PRODUCTS, _i);
    model.weights[0] = model.weights[1] = 20;
    model.start_ms = 200;
    run_for(&model, 100);
    ck_assert_int_eq(model.state.found, 1);
    model.kinds[0] = model.kinds[1] = &curves[RESNET_MPS];
    model.weights[0] = model.weights[1] = 1;
    run_for(&model, 300);
    ck_assert_int_ge(model.state.found, 8);
    model.kinds[0] = model.kinds[1] = &curves[PRODUCTS];
    model.weights[0] = model.weights[1] = 20;
    run_for(&model, 1200);
    ck_assert_int_eq(model.state.found, 1);
}

UNIT(auto_stays_at_1_while_no_run_works)
{
    struct ensemble_model model = model_of(RESNET_MPS, 0);
    model.start_ms = 100000;
    model.stranger = 5;
    run_for(&model, 90);
    ck_assert_int_eq(model.most_runs, 1);
}

UNIT_EACH(auto_takes_at_once_as_many_runs_as_the_unused_sms_have_room_for, SEEDS)
{
    struct ensemble_model model = model_of(LINEAR_MPS, _i);
    while (model.state.limit == 1)
        step(&model);
    ck_assert_int_eq(model.state.limit, 19);
}

UNIT_EACH(a_run_is_seen_to_work_only_once_it_has_started_and_while_it_is_alone, SEEDS)
{
    struct ensemble_model model = model_of(RESNET_MPS, _i);
    model.stranger = _i % 2;
    bool was_seen = false;
    while (model.now_ms < 20000) {
        step(&model);
        if (auto_limit_sees_one_run_work(&model.state)) {
            ck_assert(model.count == 1 && model.runs[0].working_ms < model.now_ms);
            was_seen = true;
        }
    }
    ck_assert(was_seen);
}
