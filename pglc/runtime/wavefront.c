/* pglc_wavefront, as a pipeline. Workers claim rows in order, and each follows the row above it.
 *
 * Row r publishes r * columns + (tiles done) in lane r % size. Rows finish in order and at most `size`
 * are under way, so a lane is reused only when its row is complete, and its number only ever grows. */
#include "team.h"

enum { DISMISSAL_POLL_NS = 10000000 };

typedef struct grid {
    pglc_tile_task task;
    void *context;
    pglc_team team;
    int64_t rows, columns, spin_ns;
    bool sets_errno;
    _Alignas(64) _Atomic int64_t next_row;
    int64_t callers_idle_ns;
} grid;

static pglc_counter *progress_of(const grid *job, int64_t row)
{
    return &pglc_member_of(job->team.lanes, row % job->team.size)->progress;
}

static bool is_dismissed(const grid *job) { return atomic_load_explicit(job->team.dismissed, memory_order_relaxed); }

static void run_tile(const grid *job, int64_t row, int64_t column, int64_t worker)
{
    pglc_hand_over(job->sets_errno);
    job->task(job->context, row, column, worker);
    pglc_counter_publish(progress_of(job, row), row * job->columns + column + 1);
}

static void run_row(grid *job, int64_t row, int64_t worker)
{
    int64_t start_above = (row - 1) * job->columns, done_above = row ? 0 : job->columns, idle_ns = 0;
    for (int64_t column = 0; column < job->columns && !is_dismissed(job);)
        if (column < done_above)
            run_tile(job, row, column++, worker);
        else
            done_above = pglc_counter_wait_timed(progress_of(job, row - 1), start_above + column + 1, job->spin_ns,
                                                 DISMISSAL_POLL_NS, &idle_ns) - start_above;
    if (worker == 0 && idle_ns)
        job->callers_idle_ns += idle_ns;
}

static void finish_alone(const grid *job)
{
    for (int64_t row = 0; row < job->rows; row++) {
        int64_t done = atomic_load(&progress_of(job, row)->value) - row * job->columns;
        for (int64_t column = pglc_max(done, 0); column < job->columns; column++)
            run_tile(job, row, column, 0);
    }
}

static void work(void *argument, int64_t worker)
{
    grid *job = argument;
    for (int64_t row; !is_dismissed(job) && (row = atomic_fetch_add(&job->next_row, 1)) < job->rows;)
        run_row(job, row, worker);
}

void pglc_wavefront(pglc_call *call, pglc_tile_task task, void *context, int64_t rows, int64_t columns, double cycles)
{
    pglc_call_state *state = pglc_state_of(call);
    grid job = { .task = task, .context = context, .rows = rows, .columns = columns, .sets_errno = state->sets_errno };
    int64_t limit = pglc_min(rows, columns);
    /* A stage with no CPU stalls every stage behind it. */
    if (state->settings.device != PGLC_DEVICE_CPU)
        limit = pglc_min(limit, state->settings.cpus);
    job.team = pglc_hire_team(call, limit, pglc_whole(cycles, 0));
    if (job.team.size > 1) {
        job.spin_ns = pglc_team_spin_ns(call, job.team);
        for (int64_t row = 0; row < job.team.size; row++)
            atomic_store_explicit(&progress_of(&job, row)->value, 0, memory_order_relaxed);
        pglc_run_team(call, job.team, work, &job);
        state->idle_ns += job.callers_idle_ns;
        if (is_dismissed(&job))
            finish_alone(&job);
    } else if (columns > 0) {
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++) {
                pglc_hand_over(job.sets_errno);
                task(context, row, column, 0);
            }
    }
    pglc_hand_over(job.sets_errno);
}
