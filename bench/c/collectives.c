/* Ferrule's local transport against MPI's own collectives, in turns: mpirun -n 2 bench_collectives
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ferrule/ferrule.h>

enum {
    RANKS = 2,
    ROUNDS = 15
};

/* `count` floats from each rank. */
struct trial {
    frl_comm comm;
    bool reduces;
    int count;
    float *send, *receive;
    frl_tensor tensors[2];
};

static void check(frl_status status)
{
    if (status != FRL_OK) {
        fprintf(stderr, "%s\n", frl_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void call(const struct trial *t, bool by_mpi)
{
    const uint64_t counts[RANKS] = {(uint64_t)t->count, (uint64_t)t->count};

    if (by_mpi && t->reduces)
        MPI_Allreduce(t->send, t->receive, t->count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else if (by_mpi)
        MPI_Allgatherv(t->send, t->count, MPI_FLOAT, t->receive, (int[]){t->count, t->count},
                       (int[]){0, t->count}, MPI_FLOAT, MPI_COMM_WORLD);
    else if (t->reduces)
        check(frl_comm_all_reduce(t->comm, t->tensors[0], t->tensors[1], FRL_REDUCE_SUM,
                                  (frl_stream){0}));
    else
        check(frl_comm_all_gather_v(t->comm, t->tensors[0], t->tensors[1], counts, NULL,
                                    (frl_stream){0}));
}

static double seconds_each(const struct trial *t, bool by_mpi)
{
    const int calls = 2 + 5000000 / (t->count + 500),
              last = t->count * (t->reduces ? 1 : RANKS) - 1;

    t->receive[last] = 0;
    call(t, by_mpi);
    if (t->receive[last] != (t->reduces ? 3.0F : 2.0F))
        MPI_Abort(MPI_COMM_WORLD, 2);
    const double start = MPI_Wtime();

    for (int i = 0; i < calls; i++)
        call(t, by_mpi);
    return (MPI_Wtime() - start) / calls;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Prints a row, and returns the median ratio. */
static double compare(struct trial *t, int rank, const char *size)
{
    double figures[3][ROUNDS];

    t->send = malloc((size_t)t->count * (1 + RANKS) * sizeof(float));
    check(t->send ? FRL_OK : FRL_OUT_OF_MEMORY);
    t->receive = t->send + t->count;
    for (int i = 0; t->send && i < t->count; i++)
        t->send[i] = (float)rank + 1;
    check(frl_tensor_wrap(FRL_FLOAT32, (int64_t[]){t->count}, 1, t->send, &t->tensors[0]));
    check(frl_tensor_wrap(FRL_FLOAT32, (int64_t[]){t->count * (t->reduces ? 1L : RANKS)}, 1,
                          t->receive, &t->tensors[1]));
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn = round; turn < round + 2; turn++)
            figures[turn % 2][round] = seconds_each(t, turn % 2);
        figures[2][round] = figures[1][round] / figures[0][round];
    }
    for (int i = 0; i < 3; i++)
        qsort(figures[i], ROUNDS, sizeof(double), ascending);
    if (rank == 0)
        printf("| %s, %s | %.2f | %.2f | %.2f (%.2f-%.2f) |\n",
               t->reduces ? "all-reduce" : "all-gather-v", size, figures[0][ROUNDS / 2] * 1e6,
               figures[1][ROUNDS / 2] * 1e6, figures[2][ROUNDS / 2], figures[2][ROUNDS / 4],
               figures[2][3 * ROUNDS / 4]);
    frl_tensor_release(t->tensors[0]);
    frl_tensor_release(t->tensors[1]);
    free(t->send);
    return figures[2][ROUNDS / 2];
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int count;
    } sizes[] = {{"8 B", 2}, {"4 KiB", 1 << 10}, {"1 MiB", 1 << 18}, {"64 MiB", 1 << 24}};
    struct trial trial = {0};
    double logarithms = 0;
    frl_comm_id id;
    int rank = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    check(frl_comm_create_id(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    check(frl_comm_join(&id, rank, RANKS, NULL, &trial.comm));
    if (rank == 0)
        puts("\n| Two ranks, each sending | Ferrule, us | Open MPI, us | Ratio "
             "|\n|---|---|---|---|");
    for (int i = 0; i < 8; i++) {
        trial.reduces = i >= 4;
        trial.count = sizes[i % 4].count;
        logarithms += log(compare(&trial, rank, sizes[i % 4].name));
    }
    if (rank == 0)
        printf("| Geometric mean | | | %.2f |\n", exp(logarithms / 8));
    frl_comm_release(trial.comm);
    return MPI_Finalize();
}
