/* GatherBlockQuantized: a Gather that dequantizes what it picks. */
#include "ops/quantize/codes.h"

struct gather_blocks_params {
    int64_t gather_axis, quantize_axis;
    int64_t block_size; /* 0 for the whole axis */
    int64_t bits;       /* of each code in uint8 data */
};

struct gather_blocks_job {
    const struct op_call *call;
    struct shape table; /* in codes, which uint8 data packs along the last axis */
    int gather_axis, quantize_axis;
    int64_t block_size;
    int bits;
    int per_byte;
};

static frl_status gather_blocks_parse(const struct node *node, struct region *region, void *params)
{
    struct gather_blocks_params *gather = params;

    *gather = (struct gather_blocks_params){.quantize_axis = 1, .block_size = 128, .bits = 4};
    FRL_TRY(attribute_int(node, "gather_axis", &gather->gather_axis));
    FRL_TRY(attribute_int(node, "quantize_axis", &gather->quantize_axis));
    FRL_TRY(attribute_int(node, "block_size", &gather->block_size));
    FRL_CHECK(gather->block_size >= 0, FRL_BAD_MODEL, "block_size is %" PRId64, gather->block_size);
    return attribute_int(node, "bits", &gather->bits);
}

static frl_status resolve(const struct op_call *call, struct gather_blocks_job *job)
{
    const struct gather_blocks_params *params = call->params;
    const struct view *data = &call->inputs[0];
    int64_t bits = data->dtype == FRL_UINT8 ? params->bits : 8;
    int last = data->shape.rank - 1;

    FRL_CHECK(bits == 2 || bits == 4 || bits == 8, FRL_UNSUPPORTED,
              "codes of %" PRId64 " bits are not supported", bits);
    *job = (struct gather_blocks_job){call, data->shape, .bits = (int)bits, 8 / (int)bits};
    FRL_TRY(shape_axis(params->gather_axis, last + 1, &job->gather_axis));
    FRL_TRY(shape_axis(params->quantize_axis, last + 1, &job->quantize_axis));
    FRL_CHECK(bits == 8 || job->quantize_axis == last, FRL_UNSUPPORTED,
              "packed codes are supported only with the last axis as quantize_axis");
    job->table.dims[last] *= job->per_byte;
    job->block_size =
        params->block_size ? params->block_size : max64(job->table.dims[job->quantize_axis], 1);
    return FRL_OK;
}

static frl_status check_scales(const struct gather_blocks_job *job)
{
    const struct view *scales = &job->call->inputs[2];
    const struct view *zeros = &job->call->inputs[3];
    struct shape wanted = job->table;
    int axis = job->quantize_axis;

    wanted.dims[axis] = ceil_div(wanted.dims[axis], job->block_size);
    FRL_TRY(argument_check_dtype(scales, DTYPES_SCALE, "a scale"));
    OP_CHECK(scales->shape.rank == wanted.rank && scales->shape.dims[axis] == wanted.dims[axis] &&
                 shape_broadcasts_to(&scales->shape, &wanted),
             "the scales are %s, but the data needs %s", shape_format(&scales->shape).text,
             shape_format(&wanted).text);
    wanted = scales->shape;
    wanted.dims[axis] = ceil_div(wanted.dims[axis], job->per_byte);
    OP_CHECK(zeros->dtype == FRL_UNDEFINED || shape_equal(&zeros->shape, &wanted),
             "the zero points are %s, but the scales need %s", shape_format(&zeros->shape).text,
             shape_format(&wanted).text);
    return FRL_OK;
}

static frl_status gather_blocks_shape(const struct op_call *call)
{
    const struct shape *indices = &call->inputs[1].shape;
    struct gather_blocks_job job;
    struct shape shape = {0};

    FRL_TRY(argument_check_dtype(&call->inputs[1], DTYPES_INDEX, "an index"));
    FRL_TRY(resolve(call, &job));
    FRL_TRY(check_scales(&job));
    for (int axis = 0; axis < job.table.rank; axis++) {
        if (axis != job.gather_axis)
            FRL_TRY(shape_append(&shape, job.table.dims[axis]));
        for (int i = 0; axis == job.gather_axis && i < indices->rank; i++)
            FRL_TRY(shape_append(&shape, indices->dims[i]));
    }
    call->outputs[0] = (struct view){call->inputs[2].dtype, shape, NULL};
    return FRL_OK;
}

/* Of the code at `index` in the table. */
static struct affine affine_at(const struct gather_blocks_job *job, int64_t index)
{
    const struct view *scales = &job->call->inputs[2];
    const struct view *zeros = &job->call->inputs[3];
    int64_t width = scales->shape.dims[scales->shape.rank - 1];
    int64_t at = 0;
    int64_t stride = 1;
    struct affine affine = {0};

    for (int axis = job->table.rank - 1; axis >= 0; axis--) {
        int64_t position = index % job->table.dims[axis];

        if (scales->shape.dims[axis] > 1)
            at += stride * (axis == job->quantize_axis ? position / job->block_size : position);
        stride *= scales->shape.dims[axis];
        index /= job->table.dims[axis];
    }
    codes_load(scales, at, 0, 1, &affine.scale);
    if (job->call->inputs[0].dtype != FRL_UINT8)
        codes_load(zeros, at, 0, 1, &affine.zero);
    else if (zeros->dtype == FRL_UNDEFINED)
        affine.zero = (float)(1 << (job->bits - 1));
    else
        affine.zero = (float)packed_code(
            zeros->data, at / width * round_up(width, job->per_byte) + at % width, job->bits);
    return affine;
}

/* Decodes the codes from `first` on that share a scale, at most `most`; gives their number. */
static int64_t decode_run(const struct gather_blocks_job *job, int64_t first, int64_t most,
                          float *out)
{
    const struct view *data = &job->call->inputs[0];
    struct affine affine = affine_at(job, first);
    int last = job->table.rank - 1;
    int64_t column = first % job->table.dims[last];
    int64_t block = job->quantize_axis == last ? job->block_size : 1;
    int64_t count = min64(most, min64(job->table.dims[last] - column, block - column % block));

    if (job->per_byte == 1)
        affine_decode(affine, data, first, 1, count, out);
    for (int64_t i = 0; job->per_byte > 1 && i < count; i++)
        out[i] =
            ((float)packed_code(data->data, first + i, job->bits) - affine.zero) * affine.scale;
    return count;
}

/* This operator defines an index out of range to give zeros. */
static void gather_slice(const void *context, int64_t slice, int worker)
{
    const struct gather_blocks_job *job = context;
    const struct view *indices = &job->call->inputs[1];
    const struct view *output = job->call->outputs;
    int64_t picks = shape_count(&indices->shape);
    int64_t length = job->table.dims[job->gather_axis];
    int64_t inner = shape_span(&job->table, job->gather_axis + 1, job->table.rank);
    int64_t index = element_get_int(indices->dtype, indices->data, slice % picks);
    int64_t size = (int64_t)frl_dtype_size(output->dtype);
    float values[RUN_LENGTH] = {0};

    index += index < 0 ? length : 0;
    for (int64_t done = 0, count = 0; done < inner; done += count) {
        count = min64(inner - done, RUN_LENGTH);
        if (index >= 0 && index < length)
            count = decode_run(job, (slice / picks * length + index) * inner + done, count, values);
        dtype_convert(output->dtype, (char *)output->data + (slice * inner + done) * size,
                      FRL_FLOAT32, values, count);
    }
}

static frl_status gather_blocks_run(const struct op_call *call)
{
    struct gather_blocks_job job;

    FRL_TRY(resolve(call, &job));
    pool_for(call->pool,
             shape_span(&job.table, 0, job.gather_axis) * shape_count(&call->inputs[1].shape),
             gather_slice, &job);
    return FRL_OK;
}

const struct op op_gather_block_quantized = {
    .name = "GatherBlockQuantized",
    .domain = MICROSOFT_DOMAIN,
    .min_inputs = 3,
    .max_inputs = 4,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NIBBLE | DTYPE_BIT(FRL_UINT8) | DTYPES_FLOAT8 | DTYPE_BIT(FRL_FLOAT4_E2M1),
    .same_type = INPUT_BIT(3),
    .params_size = sizeof(struct gather_blocks_params),
    .parse = gather_blocks_parse,
    .shape = gather_blocks_shape,
    .run = gather_blocks_run,
};
