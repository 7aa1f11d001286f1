/* Tensors that no client sent: those of trial runs, and a sequence's first state. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "serve/models/settings.h"

frl_status sample_shape(const json_t *dims, int64_t rows, struct region *region,
                        frl_value_info *out)
{
    const size_t rank = json_array_size(dims) + (rows != 0);
    int64_t *shape = NULL;

    FRL_CHECK(rank <= MOST_AXES, FRL_BAD_MODEL, "it has more than %d axes", MOST_AXES);
    FRL_TRY(REGION_NEW(region, shape, MOST_AXES));
    out->rank = (int64_t)rank;
    out->shape = shape;
    if (rows != 0)
        *shape++ = rows;
    for (size_t axis = 0; axis < json_array_size(dims); axis++)
        shape[axis] = max64(json_integer_value(json_array_get(dims, axis)), -1);
    return FRL_OK;
}

frl_status sample_fit(const frl_value_info *port, const struct array *like, int64_t guess,
                      struct array *out)
{
    const size_t known = like ? like->rank : 0;

    *out = (struct array){port->dtype, .count = 1};
    for (size_t axis = 0; axis < (port->rank < 0 ? known : (size_t)port->rank); axis++) {
        const int64_t size = port->rank >= 0 && port->shape[axis] >= 0 ? port->shape[axis]
                             : axis < known                            ? like->shape[axis]
                             : axis == 0 && port->rank > 1             ? 1
                                                                       : guess;

        FRL_TRY(array_add_axis(out, size));
    }
    return FRL_OK;
}

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static frl_status make_from_file(const struct sample *sample, struct region *region,
                                 frl_tensor *out)
{
    struct stat status;
    char *bytes = NULL;

    if (stat(sample->path, &status) != 0)
        return error_from_errno(errno, "cannot read %s", sample->path);
    FRL_CHECK(S_ISREG(status.st_mode), FRL_BAD_MODEL, "%s is not a file", sample->path);
    __attribute__((cleanup(close_file))) FILE *file = fopen(sample->path, "rbe");
    const size_t size = (size_t)status.st_size, copies = (size_t)sample->copies;

    if (!file)
        return error_from_errno(errno, "cannot read %s", sample->path);
    bytes = region_alloc(region, copies, size);
    if (!bytes)
        return FRL_OUT_OF_MEMORY;
    FRL_CHECK(fread(bytes, 1, size, file) == size, FRL_IO_ERROR, "cannot read all of %s",
              sample->path);
    for (size_t i = 1; i < copies; i++)
        memcpy(bytes + i * size, bytes, size);
    FRL_TRY(tensor_from_bytes(&sample->array, bytes, copies * size, region, out), "%s",
            sample->path);
    return FRL_OK;
}

/* Noise lies from 0 to 1. In whole numbers it is 0 or 1, which most tables have rows for. */
frl_status sample_make(const struct sample *sample, struct region *region, frl_tensor *out)
{
    const struct array *array = &sample->array;
    const bool is_real = dtype_in(array->dtype, DTYPES_ANY_FLOAT);
    SCOPED_TENSOR floats = {0};
    float *data = NULL;

    if (sample->path)
        return make_from_file(sample, region, out);
    if (sample->kind == ZEROS || array->dtype == FRL_STRING)
        return frl_tensor_create((frl_device){0}, array->dtype, array->shape, array->rank, out);
    FRL_TRY(frl_tensor_create((frl_device){0}, FRL_FLOAT32, array->shape, array->rank, &floats));
    FRL_TRY(frl_tensor_data(floats, (void **)&data));
    for (size_t i = 0; i < array->count; i++) {
        const float noise = (float)(hash_bytes(&i, sizeof i) >> 40) * 0x1p-24F;

        data[i] = sample->kind == ONES ? 1 : is_real ? noise : (float)(noise < 0.5F);
    }
    return frl_tensor_convert(floats, array->dtype, out);
}
