/* ferrule batch: reading some rows of the input files, and running them. */
#include <stdlib.h>
#include <string.h>

#include "cli/arrays.h"
#include "cli/commands/batch.h"

static int open_input(struct table *table, struct session *session, const char *argument)
{
    frl_npy_info info = FRL_SIZED(frl_npy_info);
    const char *file = NULL;
    size_t index = 0;

    if (is_npz_file(argument))
        return fail("%s is an archive, and rows are read from .npy files. Unzip it, and give each "
                    "file as -i NAME=FILE.npy",
                    argument);
    TRY(split_input_argument(session, argument, &index, &file));
    const frl_value_info declared = session_input(session, index);
    frl_npy_reader *reader = &table->readers[index];

    if (reader->id || session->inputs[index].id)
        return misuse("the input \"%s\" is given twice", declared.name);
    TRY_FRL(frl_npy_reader_open(file, reader));
    TRY_FRL(frl_npy_reader_get_info(*reader, &info));
    if (info.rank == 0) {
        frl_npy_reader_release(*reader);
        reader->id = 0;
        TRY_FRL(frl_tensor_load_npy(file, &session->inputs[index]));
        return 0;
    }
    if (table->rows >= 0 && table->rows != info.shape[0])
        return fail("%s has %" PRId64 " rows, but the inputs before it have %" PRId64, file,
                    info.shape[0], table->rows);
    if (declared.rank == (int64_t)info.rank + 1)
        return fail("%s lacks an axis of the input \"%s\". Its first axis must be the rows", file,
                    declared.name);
    table->rows = info.shape[0];
    if (declared.rank > 0 && declared.shape[0] > 0)
        table->fixed_rows = declared.shape[0];
    return 0;
}

int table_open(const struct arguments *arguments, struct session *session, struct table *table)
{
    *table =
        (struct table){session, calloc(session->info.input_count + 1, sizeof *table->readers), -1};
    if (!table->readers)
        return fail("out of memory");
    for (size_t i = 0; i < arguments->inputs.count; i++)
        TRY(open_input(table, session, arguments->inputs.items[i]));
    for (size_t i = 0; i < session->info.input_count; i++) {
        const frl_value_info declared = session_input(session, i);

        if (table->readers[i].id || session->inputs[i].id)
            continue;
        if (!declared.optional)
            return fail("the input \"%s\" is missing. Give it with -i %s=FILE.npy", declared.name,
                        declared.name);
        TRY_FRL(frl_tensor_create_absent(&session->inputs[i]));
    }
    return table->rows >= 0 ? 0 : fail("no input has rows to split. Use `ferrule run`");
}

void table_close(struct table *table)
{
    for (size_t i = 0; table->readers && i < table->session->info.input_count; i++)
        frl_npy_reader_release(table->readers[i]);
    free(table->readers);
}

/* Replaces a tensor with one of `count` rows, by repeating its last; or with zeros if it has none.
 */
static int pad_rows(frl_tensor *tensor, int64_t count)
{
    SCOPED_TENSOR given = *tensor;
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    int64_t shape[MOST_AXES];
    char *padded = NULL;

    tensor->id = 0;
    TRY_FRL(frl_tensor_get_info(given, &info));
    if (info.dtype == FRL_STRING)
        return fail("the model takes only %" PRId64
                    " rows at a time, and strings cannot be padded to that",
                    count);
    memcpy(shape, info.shape, info.rank * sizeof *shape);
    shape[0] = count;
    TRY_FRL(frl_tensor_create((frl_device){0}, info.dtype, shape, info.rank, tensor));
    TRY_FRL(frl_tensor_data(*tensor, (void **)&padded));
    for (int64_t row = 0, rows = info.shape[0]; rows > 0 && row < count; row++) {
        const int64_t bytes = (int64_t)(info.count * frl_dtype_size(info.dtype)) / rows;

        memcpy(padded + row * bytes, (char *)info.data + (row < rows ? row : rows - 1) * bytes,
               (size_t)bytes);
    }
    return 0;
}

int table_run(const struct table *table, struct session *session, int64_t first, int64_t count,
              int64_t *run_rows)
{
    *run_rows = table->fixed_rows ? table->fixed_rows : count;
    for (size_t i = 0; i < session->info.input_count; i++) {
        if (!table->readers[i].id)
            continue;
        frl_tensor_release(session->inputs[i]);
        session->inputs[i].id = 0;
        TRY_FRL(frl_npy_reader_read(table->readers[i], (uint64_t)first, (uint64_t)count,
                                    &session->inputs[i]));
        if (count < *run_rows)
            TRY(pad_rows(&session->inputs[i], *run_rows));
    }
    if (session_try(session, NULL) != FRL_OK)
        return fail("rows %" PRId64 " to %" PRId64 ": %s", first, first + count - 1,
                    frl_last_error());
    return 0;
}
