/* Tensor handles. Each names its predictor by id, so one that is never destroyed keeps no model. */
#include <string.h>

#include "compat/paddle/arrays.h"
#include "compat/paddle/predictor.h"

struct pd_tensor {
    struct object object;
    PD_Predictor *predictor;
    size_t index;
    bool is_input;
    frl_dtype dtype;
    char name[];
};

static const struct handle_kind tensor_kind = {.name = "tensor", .tag = TAG_PADDLE_TENSOR};

frl_status pd_tensor_create(PD_Predictor *predictor, bool is_input, const char *name, uint64_t *out)
{
    FRL_AUTO(loaded) *loaded = NULL;
    frl_value_info info;
    size_t index = 0;

    FRL_TRY(pd_loaded_of(predictor, &loaded));
    FRL_TRY(pd_find_port(loaded, is_input, name, &index));
    FRL_TRY(pd_describe(loaded, is_input, index, &info));
    FRL_AUTO(pd_tensor) *tensor = memory_zeroed(1, sizeof *tensor + strlen(name) + 1);

    if (!tensor)
        return FRL_OUT_OF_MEMORY;
    *tensor = (struct pd_tensor){
        .predictor = predictor, .index = index, .is_input = is_input, .dtype = info.dtype};
    object_init(&tensor->object, object_free);
    memcpy(tensor->name, name, strlen(name) + 1);
    return handle_create(&tensor_kind, tensor, out);
}

void PD_TensorDestroy(PD_Tensor *tensor)
{
    REPORT(handle_release(&tensor_kind, id_of(tensor)));
}

const char *PD_TensorGetName(PD_Tensor *tensor)
{
    FRL_PINNED(pd_tensor) *own = NULL;

    return REPORT(handle_pin(&tensor_kind, id_of(tensor), &own)) ? own->name : "";
}

PD_DataType PD_TensorGetDataType(PD_Tensor *tensor)
{
    FRL_PINNED(pd_tensor) *own = NULL;

    return REPORT(handle_pin(&tensor_kind, id_of(tensor), &own)) ? pd_type_of(own->dtype)
                                                                 : PD_DATA_UNK;
}

/* A tensor and its predictor's mutex, for a scope. */
struct use {
    struct pd_tensor *tensor;
    struct pd_predictor *predictor;
    struct mutex *mutex;
    struct slot *slot;
    struct slot *feed; /* the same, or NULL for an output */
};

static void use_end(struct use *use)
{
    if (use->mutex)
        mutex_unlock(&use->mutex);
    handle_unpin(use->predictor);
    handle_unpin(use->tensor);
}

#define USE_SCOPE(name) __attribute__((cleanup(use_end))) struct use name = {0}

static frl_status use_begin(PD_Tensor *tensor, struct use *use)
{
    FRL_TRY(handle_pin(&tensor_kind, id_of(tensor), &use->tensor));
    FRL_TRY(handle_pin(&pd_predictor_kind, id_of(use->tensor->predictor), &use->predictor),
            "\"%s\"", use->tensor->name);
    use->mutex = mutex_lock(&use->predictor->mutex);
    use->slot = (use->tensor->is_input ? use->predictor->feeds : use->predictor->results) +
                use->tensor->index;
    use->feed = use->tensor->is_input ? use->slot : NULL;
    return FRL_OK;
}

static frl_status use_input(PD_Tensor *tensor, struct use *use)
{
    FRL_TRY(use_begin(tensor, use));
    FRL_CHECK(use->feed, FRL_INVALID_ARGUMENT, "\"%s\" is an output, and cannot be set",
              use->tensor->name);
    return FRL_OK;
}

static frl_status check_type(const struct use *use, frl_dtype dtype)
{
    FRL_CHECK(dtype == use->tensor->dtype, FRL_INVALID_ARGUMENT, "\"%s\" is %s, not %s",
              use->tensor->name, frl_dtype_name(use->tensor->dtype), frl_dtype_name(dtype));
    return FRL_OK;
}

static frl_status set_shape(const struct use *use, size_t rank, const int32_t *shape)
{
    use->slot->is_shaped = false;
    FRL_CHECK(rank <= MOST_AXES && (shape || rank == 0), FRL_INVALID_ARGUMENT,
              "`shape` must be from 0 to %d numbers", MOST_AXES);
    for (size_t axis = 0; axis < rank; axis++) {
        FRL_CHECK(shape[axis] >= 0, FRL_INVALID_ARGUMENT, "\"%s\" cannot have a size of %" PRId32,
                  use->tensor->name, shape[axis]);
        use->slot->shape[axis] = shape[axis];
    }
    use->slot->rank = rank;
    use->slot->is_shaped = true;
    return FRL_OK;
}

static frl_status reshape(PD_Tensor *tensor, size_t rank, const int32_t *shape)
{
    USE_SCOPE(use);

    FRL_TRY(use_input(tensor, &use));
    return set_shape(&use, rank, shape);
}

void PD_TensorReshape(PD_Tensor *tensor, size_t rank, int32_t *shape)
{
    REPORT(reshape(tensor, rank, shape));
}

static frl_status check_place(PD_PlaceType place)
{
    FRL_CHECK(place == PD_PLACE_CPU, FRL_UNSUPPORTED,
              "a tensor's data is on the host. Use PD_PLACE_CPU");
    return FRL_OK;
}

/* Under a lock, so that a fork does not find a loan's size with the slot's own buffer. */
static void forget_data(struct slot *slot)
{
    LOCK_SCOPE(slot);

    slot->written = 0;
    slot->lent = NULL;
}

static frl_status share(PD_Tensor *tensor, frl_dtype dtype, void *data, size_t rank,
                        const int32_t *shape, PD_PlaceType place)
{
    USE_SCOPE(use);

    FRL_TRY(use_begin(tensor, &use));
    forget_data(use.slot);
    FRL_TRY(check_type(&use, dtype));
    FRL_TRY(check_place(place));
    FRL_TRY(set_shape(&use, rank, shape));
    const size_t bytes = slot_bytes(use.slot, dtype);

    FRL_CHECK(bytes <= PTRDIFF_MAX, FRL_INVALID_ARGUMENT, "no memory has that shape");
    FRL_CHECK(data || bytes == 0, FRL_INVALID_ARGUMENT, "`data` is NULL");
    /* A fork must not find the new size with the old memory. */
    LOCK_SCOPE(use.slot);

    use.slot->lent = data;
    use.slot->written = bytes;
    return FRL_OK;
}

void PD_FerruleShareData(PD_Tensor *tensor, PD_DataType type, void *data, size_t rank,
                         const int32_t *shape, PD_PlaceType place)
{
    REPORT(share(tensor, pd_dtype_of(type), data, rank, shape, place));
}

/* It ends a loan. */
static frl_status make_room(const struct use *use, frl_dtype dtype, size_t *bytes)
{
    struct slot *feed = use->feed;

    forget_data(feed);
    *bytes = slot_bytes(feed, dtype);
    FRL_TRY(check_type(use, dtype));
    FRL_CHECK(feed->is_shaped, FRL_INVALID_ARGUMENT, "\"%s\" has no shape. Reshape it first",
              use->tensor->name);
    if (feed->buffer && *bytes <= feed->capacity)
        return FRL_OK;
    memory_free(FRL_MOVE(feed->buffer));
    feed->capacity = *bytes;
    return MEMORY_NEW(feed->buffer, *bytes);
}

static frl_status copy_in(PD_Tensor *tensor, frl_dtype dtype, const void *data)
{
    USE_SCOPE(use);
    size_t bytes = 0;

    FRL_TRY(use_input(tensor, &use));
    FRL_TRY(make_room(&use, dtype, &bytes));
    FRL_CHECK(data || bytes == 0, FRL_INVALID_ARGUMENT, "`data` is NULL");
    if (bytes > 0)
        memmove(use.feed->buffer, data, bytes);
    use.feed->written = bytes;
    return FRL_OK;
}

/* No elements and no axes, for an input that has no shape or an output with no run behind it. */
static frl_status describe(const struct use *use, frl_tensor_info *out)
{
    const struct slot *feed = use->feed;

    *out = (frl_tensor_info)FRL_SIZED(frl_tensor_info);
    if (!feed) {
        const frl_tensor output = use->predictor->outputs[use->tensor->index];

        return output.id ? frl_tensor_get_info(output, out) : FRL_OK;
    }
    const size_t bytes = slot_bytes(feed, use->tensor->dtype);

    out->rank = feed->is_shaped ? feed->rank : 0;
    out->shape = feed->shape;
    if (bytes <= feed->written) {
        out->dtype = use->tensor->dtype;
        out->count = bytes / frl_dtype_size(out->dtype);
        out->data = slot_data(feed);
    }
    return FRL_OK;
}

static frl_status find_data(const struct use *use, frl_dtype dtype, frl_tensor_info *out)
{
    FRL_TRY(check_type(use, dtype));
    FRL_TRY(describe(use, out));
    FRL_CHECK(out->dtype == dtype, FRL_INVALID_ARGUMENT, "\"%s\" has no data: %s",
              use->tensor->name,
              use->feed ? "it has not been set" : "there has been no run, or the last one failed");
    return FRL_OK;
}

static frl_status copy_out(PD_Tensor *tensor, frl_dtype dtype, void *data)
{
    USE_SCOPE(use);
    frl_tensor_info info;

    FRL_TRY(use_begin(tensor, &use));
    FRL_TRY(find_data(&use, dtype, &info));
    FRL_CHECK(data || info.count == 0, FRL_INVALID_ARGUMENT, "`data` is NULL");
    if (info.count > 0)
        memmove(data, info.data, info.count * frl_dtype_size(dtype));
    return FRL_OK;
}

static frl_status lend(PD_Tensor *tensor, frl_dtype dtype, PD_PlaceType *place, int32_t *size,
                       void **out)
{
    USE_SCOPE(use);
    frl_tensor_info info;

    FRL_CHECK(place && size, FRL_INVALID_ARGUMENT, "`place` or `size` is NULL");
    *place = PD_PLACE_CPU;
    *size = 0;
    FRL_TRY(use_begin(tensor, &use));
    FRL_TRY(find_data(&use, dtype, &info));
    FRL_CHECK(info.count <= INT32_MAX, FRL_UNSUPPORTED,
              "\"%s\" has more elements than `size` can count", use.tensor->name);
    *size = (int32_t)info.count;
    *out = info.data;
    return FRL_OK;
}

static frl_status lend_writable(PD_Tensor *tensor, frl_dtype dtype, PD_PlaceType place, void **out)
{
    USE_SCOPE(use);
    frl_tensor_info info;
    size_t bytes = 0;

    FRL_TRY(use_begin(tensor, &use));
    const bool needs_room =
        use.feed && !(use.feed->lent && slot_bytes(use.feed, dtype) <= use.feed->written);

    FRL_TRY(needs_room ? make_room(&use, dtype, &bytes) : FRL_OK);
    FRL_TRY(check_place(place));
    if (needs_room)
        use.feed->written = bytes;
    FRL_TRY(find_data(&use, dtype, &info));
    *out = info.data;
    return FRL_OK;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a type */
#define TYPED_CALLS(Name, type, dtype)                                               \
    void PD_TensorCopyFromCpu##Name(PD_Tensor *tensor, const type *data)             \
    {                                                                                \
        REPORT(copy_in(tensor, dtype, data));                                        \
    }                                                                                \
    void PD_TensorCopyToCpu##Name(PD_Tensor *tensor, type *data)                     \
    {                                                                                \
        REPORT(copy_out(tensor, dtype, data));                                       \
    }                                                                                \
    type *PD_TensorMutableData##Name(PD_Tensor *tensor, PD_PlaceType place)          \
    {                                                                                \
        void *data = NULL;                                                           \
        REPORT(lend_writable(tensor, dtype, place, &data));                          \
        return data;                                                                 \
    }                                                                                \
    type *PD_TensorData##Name(PD_Tensor *tensor, PD_PlaceType *place, int32_t *size) \
    {                                                                                \
        void *data = NULL;                                                           \
        REPORT(lend(tensor, dtype, place, size, &data));                             \
        return data;                                                                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

TYPED_CALLS(Float, float, FRL_FLOAT32)
TYPED_CALLS(Int64, int64_t, FRL_INT64)
TYPED_CALLS(Int32, int32_t, FRL_INT32)
TYPED_CALLS(Uint8, uint8_t, FRL_UINT8)
TYPED_CALLS(Int8, int8_t, FRL_INT8)

static frl_status copy_shape(PD_Tensor *tensor, PD_OneDimArrayInt32 **out)
{
    USE_SCOPE(use);
    frl_tensor_info info;

    FRL_TRY(use_begin(tensor, &use));
    FRL_TRY(describe(&use, &info));
    FRL_TRY(ARRAY_NEW(*out, info.rank));
    for (size_t axis = 0; axis < info.rank; axis++) {
        FRL_CHECK(info.shape[axis] <= INT32_MAX, FRL_UNSUPPORTED,
                  "\"%s\" has a size beyond 32 bits", use.tensor->name);
        (*out)->data[axis] = (int32_t)info.shape[axis];
    }
    return FRL_OK;
}

PD_OneDimArrayInt32 *PD_TensorGetShape(PD_Tensor *tensor)
{
    PD_OneDimArrayInt32 *shape = NULL;

    if (!REPORT(copy_shape(tensor, &shape)))
        PD_OneDimArrayInt32Destroy(FRL_MOVE(shape));
    return shape;
}

static frl_status set_lod(PD_Tensor *tensor, const PD_TwoDimArraySize *lod)
{
    USE_SCOPE(use);

    FRL_TRY(use_input(tensor, &use));
    use.feed->has_bad_offsets = true;
    PD_TwoDimArraySizeDestroy(FRL_MOVE(use.feed->offsets));
    if (lod && lod->size > 0) {
        FRL_TRY(offsets_check(lod), "the sequence offsets (LoD) of \"%s\"", use.tensor->name);
        FRL_TRY(offsets_copy(lod, lod->size, &use.feed->offsets));
    }
    use.feed->has_bad_offsets = false;
    return FRL_OK;
}

void PD_TensorSetLod(PD_Tensor *tensor, PD_TwoDimArraySize *lod)
{
    REPORT(set_lod(tensor, lod));
}

static frl_status get_lod(PD_Tensor *tensor, PD_TwoDimArraySize **out)
{
    USE_SCOPE(use);

    FRL_TRY(use_begin(tensor, &use));
    return offsets_copy(use.slot->offsets, use.slot->offsets ? use.slot->offsets->size : 0, out);
}

PD_TwoDimArraySize *PD_TensorGetLod(PD_Tensor *tensor)
{
    PD_TwoDimArraySize *lod = NULL;

    REPORT(get_lod(tensor, &lod));
    return lod;
}
