/* ferrule batch: one rank's work. It goes in rounds. In each, every rank runs up to a batch of the
 * next rows, all gather the results, and rank 0 appends those to the files. */
#include "cli/commands/batch.h"
#include "cli/outputs.h"
#include "cli/progress.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_BATCH = 32
};

/* An output's type, and its shape with the count of all rows. All are int64, to be broadcast. */
struct form {
    int64_t dtype, rank;
    int64_t shape[MOST_AXES];
};

struct result {
    struct form form;
    frl_npy_writer writer;
    char path[PATH_MAX];
};

struct job {
    const struct rank *rank;
    struct session session;
    struct table table;
    struct progress progress;
    struct result *results;
    uint64_t *rows, *counts; /* by rank, in this round */
};

static void job_close(struct job *job)
{
    progress_end(&job->progress);
    for (size_t i = 0; job->results && i < job->session.info.output_count; i++)
        frl_npy_writer_release(job->results[i].writer);
    free(job->results);
    free(job->rows);
    table_close(&job->table);
    session_close(&job->session);
}

/* A rank that fails has said why. Of the others, only the first says that it has. */
static int check_collective(struct job *job, frl_status status)
{
    if (status == FRL_OK)
        return 0;
    progress_end(&job->progress);
    return status == FRL_PEER_FAILED && job->rank->index > 0 ? 1 : fail("%s", frl_last_error());
}

static int open_results(struct job *job, const struct arguments *arguments)
{
    const size_t ranks = (size_t)job->rank->count;

    job->results = calloc(job->session.info.output_count + 1, sizeof *job->results);
    job->rows = calloc(2 * ranks, sizeof *job->rows);
    if (!job->results || !job->rows)
        return fail("out of memory");
    job->counts = job->rows + ranks;
    if (job->rank->index > 0)
        return 0;
    TRY(make_folders(arguments->output));
    for (size_t i = 0; i < job->session.info.output_count; i++) {
        TRY(output_path(&job->session, arguments, i, -1, job->results[i].path));
        TRY_FRL(frl_npy_writer_create(job->results[i].path, &job->results[i].writer));
    }
    return 0;
}

static int read_form(const struct job *job, size_t index, int64_t run_rows, struct form *out)
{
    const char *name = session_output(&job->session, index).name;
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    TRY_FRL(frl_tensor_get_info(job->session.outputs[index], &info));
    if (info.kind != FRL_KIND_DENSE)
        return fail("the output \"%s\" is not a tensor of numbers, and cannot be gathered. Use "
                    "`ferrule run`",
                    name);
    if (info.rank == 0 || info.shape[0] != run_rows)
        return fail("the output \"%s\" does not have a row for each of the %" PRId64
                    " that went in. Use `ferrule run`",
                    name, run_rows);
    *out = (struct form){info.dtype, (int64_t)info.rank, {job->table.rows}};
    memcpy(out->shape + 1, info.shape + 1, (info.rank - 1) * sizeof *out->shape);
    return 0;
}

/* Rank 0's first results set the forms, which a rank with no rows could not know. */
static int settle_form(struct job *job, size_t index, int64_t first, int64_t run_rows)
{
    SCOPED_TENSOR message = {0};
    struct form *form = &job->results[index].form, own = {0};

    if (run_rows >= 0)
        TRY(read_form(job, index, run_rows, &own));
    if (first == 0) {
        *form = own;
        TRY_FRL(frl_tensor_wrap(FRL_INT64, (int64_t[]){sizeof *form / sizeof(int64_t)}, 1, form,
                                &message));
        TRY(check_collective(job,
                             frl_comm_broadcast(job->rank->comm, message, 0, (frl_stream){0})));
    }
    if (form->shape[0] != job->table.rows)
        return fail("rank %d reads %" PRId64 " rows, but rank 0 reads %" PRId64
                    ". All need the same files",
                    job->rank->index, job->table.rows, form->shape[0]);
    if (run_rows >= 0 && memcmp(&own, form, sizeof own) != 0)
        return fail(
            "the rows of the output \"%s\" differ in shape, and cannot be gathered into one file",
            session_output(&job->session, index).name);
    return 0;
}

static int gather(struct job *job, size_t index, int64_t round_rows)
{
    SCOPED_TENSOR own = {0};
    SCOPED_TENSOR all = {0};
    const struct rank *rank = job->rank;
    struct form form = job->results[index].form;
    uint64_t row_length = 1;
    void *data = NULL;

    for (int64_t axis = 1; axis < form.rank; axis++)
        row_length *= (uint64_t)form.shape[axis];
    for (int i = 0; i < rank->count; i++)
        job->counts[i] = job->rows[i] * row_length;
    /* Without the rows that were padding. */
    if (job->counts[rank->index] > 0) {
        TRY_FRL(frl_tensor_data(job->session.outputs[index], &data));
        TRY_FRL(frl_tensor_wrap((frl_dtype)form.dtype,
                                (int64_t[]){(int64_t)job->counts[rank->index]}, 1, data, &own));
    }
    form.shape[0] = round_rows;
    TRY_FRL(frl_tensor_create((frl_device){0}, (frl_dtype)form.dtype, form.shape, (size_t)form.rank,
                              &all));
    TRY(check_collective(
        job, frl_comm_all_gather_v(rank->comm, own, all, job->counts, NULL, (frl_stream){0})));
    if (rank->index == 0)
        TRY_FRL(frl_npy_writer_write(job->results[index].writer, all));
    return 0;
}

static int run_round(struct job *job, int64_t first, int64_t round_rows)
{
    const struct rank *rank = job->rank;
    int64_t own_first = first, run_rows = -1;

    for (int i = 0; i < rank->count; i++) {
        job->rows[i] = (uint64_t)(round_rows / rank->count + (i < round_rows % rank->count));
        own_first += i < rank->index ? (int64_t)job->rows[i] : 0;
    }
    if (job->rows[rank->index] > 0 || rank->index == 0)
        TRY(table_run(&job->table, &job->session, own_first, (int64_t)job->rows[rank->index],
                      &run_rows));
    for (size_t i = 0; i < job->session.info.output_count; i++) {
        TRY(settle_form(job, i, first, run_rows));
        TRY(gather(job, i, round_rows));
    }
    return 0;
}

static int publish(const struct job *job, bool json)
{
    for (size_t i = 0; i < job->session.info.output_count; i++)
        TRY_FRL(frl_npy_writer_finish(job->results[i].writer));
    if (json)
        printf("{\"row_count\":%" PRId64 ",\"rank_count\":%d,\"outputs\":[", job->table.rows,
               job->rank->count);
    for (size_t i = 0; i < job->session.info.output_count; i++)
        print_output_file(session_output(&job->session, i).name, job->results[i].path, i == 0,
                          json);
    fputs(json ? "]}\n" : "", stdout);
    return 0;
}

int batch_work(const struct arguments *arguments, const struct rank *rank)
{
    __attribute__((cleanup(job_close))) struct job job = {rank};
    struct arguments own = *arguments;

    own.threads = rank->threads;
    TRY(session_open(&own, &job.session));
    TRY(table_open(arguments, &job.session, &job.table));
    TRY(open_results(&job, arguments));
    const int64_t total = job.table.rows;
    const int64_t batch = job.table.fixed_rows    ? job.table.fixed_rows
                          : arguments->batch_size ? arguments->batch_size
                                                  : DEFAULT_BATCH;

    if (rank->index == 0)
        job.progress = progress_start("rows", total);
    for (int64_t first = 0; first < total || first == 0; first += batch * rank->count) {
        const int64_t rows =
            total - first < batch * rank->count ? total - first : batch * rank->count;

        TRY(run_round(&job, first, rows));
        progress_show(&job.progress, first + rows);
    }
    progress_end(&job.progress);
    return rank->index == 0 ? publish(&job, arguments->json) : 0;
}
