/* The public functions of tensors. */
#include "api/tensor_handle.h"

#include <string.h>

#include "api/device.h"
#include "api/hosting.h"
#include "base/sized.h"
#include "base/threads/float_state.h"
#include "tensor/compare.h"
#include "tensor/maps.h"

const struct handle_kind tensor_kind = {.name = "tensor", .tag = TAG_TENSOR};

static frl_status check_dtype(frl_dtype dtype)
{
    FRL_CHECK(dtype_is_valid(dtype), FRL_INVALID_ARGUMENT, "%d is not an element type", dtype);
    return FRL_OK;
}

static frl_status read_type(frl_dtype dtype, const int64_t *shape, size_t rank, struct view *out)
{
    FRL_TRY(check_dtype(dtype));
    FRL_CHECK(shape || rank == 0, FRL_INVALID_ARGUMENT, "`shape` is NULL, but the rank is %zu",
              rank);
    *out = (struct view){.dtype = dtype};
    return shape_from_dims(shape, rank, &out->shape);
}

static frl_status read_strides(const struct shape *shape, const int64_t *strides,
                               struct layout *out)
{
    *out = layout_row_major(shape);
    for (int axis = 0; strides && axis < shape->rank; axis++) {
        if (shape->dims[axis] <= 1)
            continue;
        int64_t longest = MAX_ELEMENTS / (shape->dims[axis] - 1);
        FRL_CHECK(strides[axis] >= -longest && strides[axis] <= longest, FRL_INVALID_ARGUMENT,
                  "the stride of axis %d, %" PRId64 ", is too large", axis, strides[axis]);
        out->strides[axis] = strides[axis];
    }
    return FRL_OK;
}

static frl_status adopt_device_memory(frl_device handle, struct tensor *tensor)
{
    FRL_AUTO(device) *device = NULL;

    FRL_TRY(device_retain(handle, &device));
    struct space *space = device_space(device);
    if (!space)
        return FRL_OK;
    FRL_CHECK(tensor->view.dtype != FRL_STRING &&
                  (uintptr_t)tensor->view.data % frl_dtype_size(tensor->view.dtype) == 0,
              FRL_INVALID_ARGUMENT, "data on a GPU must be numbers, aligned to their size");
    if (view_bytes(&tensor->view) > 0)
        FRL_TRY(space->adopt(space, tensor->view.data));
    tensor->owner = object_retain(space);
    tensor->space = space;
    return FRL_OK;
}

frl_status frl_tensor_import(frl_dtype dtype, const int64_t *shape, size_t rank, void *data,
                             const frl_import_options *options, frl_tensor *out)
{
    FRL_AUTO(tensor) *tensor = NULL;
    frl_import_options own;
    struct layout layout;
    struct view view;

    FRL_REQUIRE(out);
    FRL_TRY(sized_read(options, &own, sizeof own));
    FRL_TRY(read_type(dtype, shape, rank, &view));
    FRL_TRY(read_strides(&view.shape, own.strides, &layout));
    FRL_CHECK(data || view_bytes(&view) == 0, FRL_INVALID_ARGUMENT,
              "`data` is NULL, but the tensor is not empty");
    /* Kernels may then do arithmetic on an empty tensor's address. */
    static max_align_t nothing;
    view.data = data ? data : &nothing;
    FRL_TRY(tensor_borrow(&view, &layout, NULL, &tensor));
    if (own.device.id != 0)
        FRL_TRY(adopt_device_memory(own.device, tensor));
    tensor->read_only = own.read_only;
    FRL_TRY(handle_create(&tensor_kind, tensor, &out->id));
    tensor->release = own.release;
    tensor->release_context = own.release_context;
    return FRL_OK;
}

frl_status frl_tensor_wrap(frl_dtype dtype, const int64_t *shape, size_t rank, void *data,
                           frl_tensor *out)
{
    return frl_tensor_import(dtype, shape, rank, data, NULL, out);
}

static frl_status create_zeros(frl_device handle, bool staging, const struct view *type,
                               frl_tensor *out)
{
    FRL_AUTO(device) *device = NULL;
    FRL_AUTO(tensor) *tensor = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(device_retain_existing(handle, &device));
    BUDGET_SCOPE(device ? device->budget : NULL);
    FRL_TRY((staging ? tensor_create_staging : tensor_create_in)(
        device ? device_space(device) : NULL, type->dtype, &type->shape, &tensor));
    if (tensor->space)
        FRL_TRY(tensor->space->clear(tensor->space, tensor->view.data, view_bytes(type)));
    else
        memset(tensor->view.data, 0, view_bytes(type));
    return handle_create(&tensor_kind, tensor, &out->id);
}

frl_status frl_tensor_create(frl_device device, frl_dtype dtype, const int64_t *shape, size_t rank,
                             frl_tensor *out)
{
    struct view type;

    FRL_TRY(read_type(dtype, shape, rank, &type));
    return create_zeros(device, false, &type, out);
}

frl_status frl_tensor_create_staging(frl_device device, frl_dtype dtype, const int64_t *shape,
                                     size_t rank, frl_tensor *out)
{
    struct view type;

    FRL_TRY(read_type(dtype, shape, rank, &type));
    return create_zeros(device, true, &type, out);
}

frl_status frl_tensor_create_sequence(frl_dtype dtype, const frl_tensor *items, size_t count,
                                      frl_tensor *out)
{
    FRL_AUTO(tensor) *sequence = NULL;

    FRL_REQUIRE(out);
    FRL_CHECK(items || count == 0, FRL_INVALID_ARGUMENT, "`items` is NULL, but the count is %zu",
              count);
    FRL_TRY(check_dtype(dtype));
    FRL_TRY(tensor_create_sequence(dtype, count, &sequence));
    for (size_t i = 0; i < count; i++) {
        FRL_PINNED(tensor) *item = NULL;

        FRL_TRY(handle_pin(&tensor_kind, items[i].id, &item), "item %zu", i);
        FRL_CHECK(tensor_is_dense(item) && item->view.dtype == dtype, FRL_INVALID_ARGUMENT,
                  "item %zu is %s, not a tensor of %s", i, tensor_format(item).text,
                  frl_dtype_name(dtype));
        FRL_TRY(tensor_clone(item, NULL, &sequence->items[i]));
    }
    return handle_create(&tensor_kind, sequence, &out->id);
}

static frl_status create_maps(struct maps_layout layout, const frl_map *maps, frl_tensor *out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    FRL_TRY(check_dtype(layout.dtype));
    FRL_CHECK(layout.key_dtype == FRL_INT64 || layout.key_dtype == FRL_STRING, FRL_INVALID_ARGUMENT,
              "a map's keys are int64 or strings, not %s", frl_dtype_name(layout.key_dtype));
    for (int64_t i = 0; i < layout.map_count; i++)
        FRL_CHECK((maps[i].keys && maps[i].values) || maps[i].count == 0, FRL_INVALID_ARGUMENT,
                  "map %" PRId64 " has entries, but its keys or values are NULL", i);
    FRL_TRY(maps_from_entries(layout, maps, &tensor));
    return handle_create(&tensor_kind, tensor, &out->id);
}

frl_status frl_tensor_create_map(frl_dtype key_dtype, frl_dtype dtype, const frl_map *map,
                                 frl_tensor *out)
{
    FRL_REQUIRE(map);
    FRL_REQUIRE(out);
    return create_maps((struct maps_layout){FRL_KIND_MAP, key_dtype, dtype, .map_count = 1}, map,
                       out);
}

frl_status frl_tensor_create_map_sequence(frl_dtype key_dtype, frl_dtype dtype, const frl_map *maps,
                                          size_t count, frl_tensor *out)
{
    FRL_REQUIRE(out);
    FRL_CHECK(maps || count == 0, FRL_INVALID_ARGUMENT, "`maps` is NULL, but the count is %zu",
              count);
    FRL_CHECK(count <= MAX_ELEMENTS, FRL_INVALID_ARGUMENT, "a sequence of %zu is too long", count);
    return create_maps(
        (struct maps_layout){FRL_KIND_MAP_SEQUENCE, key_dtype, dtype, .map_count = (int64_t)count},
        maps, out);
}

frl_status frl_tensor_create_absent(frl_tensor *out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(tensor_create_absent(&tensor));
    return handle_create(&tensor_kind, tensor, &out->id);
}

frl_status frl_tensor_release(frl_tensor tensor)
{
    return handle_release(&tensor_kind, tensor.id);
}

static size_t count_of(const struct tensor *tensor)
{
    if (tensor->kind == FRL_KIND_MAP)
        return maps_entries(tensor, 0).count;
    if (tensor->kind == FRL_KIND_MAP_SEQUENCE)
        return maps_count(tensor);
    return tensor_is_dense(tensor) ? (size_t)shape_count(&tensor->view.shape) : tensor->item_count;
}

frl_status frl_tensor_get_info(frl_tensor tensor, frl_tensor_info *out)
{
    FRL_PINNED(tensor) *own = NULL;

    FRL_TRY(handle_pin(&tensor_kind, tensor.id, &own));
    frl_tensor_info info = {
        .kind = own->kind,
        .dtype = own->view.dtype,
        .rank = (size_t)own->view.shape.rank,
        .shape = own->view.shape.dims,
        .strides = own->layout.strides,
        .count = count_of(own),
        .data = own->view.data,
        .device_type = own->space ? own->space->type : FRL_DEVICE_CPU,
        .device_ordinal = own->space ? own->space->ordinal : 0,
        .read_only = own->read_only,
        .key_dtype = tensor_key_dtype(own),
    };
    return sized_write(&info, sizeof info, out);
}

frl_status frl_tensor_data(frl_tensor tensor, void **out)
{
    FRL_PINNED(tensor) *own = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&tensor_kind, tensor.id, &own));
    FRL_CHECK(tensor_is_dense(own), FRL_INVALID_ARGUMENT, "%s has no data of its own",
              tensor_format(own).text);
    *out = own->view.data;
    return FRL_OK;
}

frl_status tensor_share(frl_tensor tensor, frl_tensor *out)
{
    FRL_PINNED(tensor) *own = NULL;
    FRL_AUTO(tensor) *alias = NULL;

    FRL_TRY(handle_pin(&tensor_kind, tensor.id, &own));
    FRL_CHECK(own->kind == FRL_KIND_DENSE, FRL_INVALID_ARGUMENT, "%s is not a tensor of numbers",
              tensor_format(own).text);
    FRL_TRY(tensor_borrow(&own->view, &own->layout, &own->object, &alias));
    alias->space = own->space;
    alias->read_only = own->read_only;
    return handle_create(&tensor_kind, alias, &out->id);
}

frl_status frl_tensor_get_item(frl_tensor sequence, size_t index, frl_tensor *out)
{
    FRL_PINNED(tensor) *own = NULL;
    FRL_AUTO(tensor) *alias = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&tensor_kind, sequence.id, &own));
    FRL_CHECK(!tensor_is_dense(own) && own->kind != FRL_KIND_MAP && index < count_of(own),
              FRL_INVALID_ARGUMENT, "%s has no item %zu", tensor_format(own).text, index);
    if (own->kind == FRL_KIND_MAP_SEQUENCE) {
        FRL_TRY(maps_select(own, index, &alias));
    } else {
        FRL_TRY(tensor_borrow(&own->items[index]->view, NULL, &own->items[index]->object, &alias));
        /* Strings written through the alias would belong to it, and go before the sequence. */
        alias->read_only = alias->kind == FRL_KIND_STRING;
    }
    return handle_create(&tensor_kind, alias, &out->id);
}

frl_status frl_tensor_get_map(frl_tensor tensor, size_t index, frl_map *out)
{
    FRL_PINNED(tensor) *own = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&tensor_kind, tensor.id, &own));
    FRL_CHECK(kind_has_maps(own->kind) && index < maps_count(own), FRL_INVALID_ARGUMENT,
              "%s has no map %zu", tensor_format(own).text, index);
    *out = maps_entries(own, index);
    return FRL_OK;
}

frl_status tensor_check_writable(const struct tensor *destination, const struct tensor *source)
{
    const struct shape *shape = &destination->view.shape;

    FRL_CHECK(tensor_is_dense(destination) && tensor_is_dense(source) &&
                  destination->view.dtype == source->view.dtype &&
                  shape_equal(shape, &source->view.shape),
              FRL_INVALID_ARGUMENT, "%s cannot be written into %s", tensor_format(source).text,
              tensor_format(destination).text);
    FRL_CHECK(!destination->read_only, FRL_INVALID_ARGUMENT,
              "the tensor to be written is read-only");
    for (int axis = 0; axis < shape->rank && shape_count(shape) > 0; axis++) {
        FRL_CHECK(shape->dims[axis] == 1 || destination->layout.strides[axis] != 0,
                  FRL_INVALID_ARGUMENT,
                  "the tensor to be written repeats its elements along axis %d", axis);
    }
    return FRL_OK;
}

frl_status frl_tensor_copy(frl_tensor source, frl_tensor destination)
{
    FRL_PINNED(tensor) *from = NULL;
    FRL_PINNED(tensor) *to = NULL;

    FRL_TRY(handle_pin(&tensor_kind, source.id, &from));
    FRL_TRY(handle_pin(&tensor_kind, destination.id, &to));
    FRL_TRY(tensor_check_writable(to, from));
    return tensor_assign(to, from);
}

frl_status frl_tensor_convert(frl_tensor source, frl_dtype dtype, frl_tensor *out)
{
    FLOAT_STATE_SCOPE;
    FRL_PINNED(tensor) *own = NULL;
    FRL_AUTO(tensor) *plain = NULL;
    FRL_AUTO(tensor) *result = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&tensor_kind, source.id, &own));
    FRL_CHECK(own->kind == FRL_KIND_DENSE && dtype_is_real(own->view.dtype) && dtype_is_real(dtype),
              FRL_INVALID_ARGUMENT, "%s cannot be converted to %s", tensor_format(own).text,
              frl_dtype_name(dtype));
    FRL_TRY(tensor_make_plain(own, NULL, &plain));
    FRL_TRY(tensor_create(dtype, &own->view.shape, &result));
    dtype_convert(dtype, result->view.data, plain->view.dtype, plain->view.data,
                  shape_count(&own->view.shape));
    return handle_create(&tensor_kind, result, &out->id);
}

static bool can_compare(frl_dtype a, frl_dtype b)
{
    return a == b || (dtype_is_real(a) && dtype_is_real(b));
}

frl_status frl_tensor_compare(frl_tensor actual, frl_tensor expected, double tolerance,
                              frl_comparison *out)
{
    FRL_PINNED(tensor) *a = NULL;
    FRL_PINNED(tensor) *b = NULL;
    FRL_AUTO(tensor) *plain_a = NULL;
    FRL_AUTO(tensor) *plain_b = NULL;

    FRL_CHECK(tolerance >= 0, FRL_INVALID_ARGUMENT, "a tolerance must be 0 or more");
    FRL_TRY(handle_pin(&tensor_kind, actual.id, &a));
    FRL_TRY(handle_pin(&tensor_kind, expected.id, &b));
    FRL_CHECK(tensor_is_dense(a) && tensor_is_dense(b) &&
                  can_compare(a->view.dtype, b->view.dtype) &&
                  shape_equal(&a->view.shape, &b->view.shape),
              FRL_INVALID_ARGUMENT, "it is %s, and %s was expected", tensor_format(a).text,
              tensor_format(b).text);
    FRL_TRY(tensor_make_plain(a, NULL, &plain_a));
    FRL_TRY(tensor_make_plain(b, NULL, &plain_b));
    if (tolerance == 0)
        tolerance = dtype_is_coarse(a->view.dtype) || dtype_is_coarse(b->view.dtype)
                        ? COARSE_TOLERANCE
                        : FINE_TOLERANCE;
    const frl_comparison result = views_compare(&plain_a->view, &plain_b->view, tolerance, 0);

    return sized_write(&result, sizeof result, out);
}
