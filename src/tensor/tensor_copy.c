/* Copying tensors between layouts and memory spaces. */
#include "tensor/tensor.h"

struct address_range tensor_address_range(const struct tensor *tensor)
{
    const struct shape *shape = &tensor->view.shape;
    int64_t size = (int64_t)frl_dtype_size(tensor->view.dtype);
    uintptr_t data = (uintptr_t)tensor->view.data;
    struct address_range range = {data, data + (uintptr_t)size};

    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 0)
            return (struct address_range){0, 0};
        int64_t reach = (shape->dims[axis] - 1) * tensor->layout.strides[axis] * size;
        *(reach < 0 ? &range.first : &range.end) += (uintptr_t)reach;
    }
    return range;
}

bool tensor_overlaps(const struct tensor *a, const struct tensor *b)
{
    if (!tensor_is_dense(a) || !tensor_is_dense(b) || !space_equal(a->space, b->space))
        return false;
    return ranges_meet(tensor_address_range(a), tensor_address_range(b));
}

static frl_status copy_within_space(struct tensor *destination, const struct tensor *source)
{
    struct walk walk = walk_of_copy(&source->view.shape, &destination->layout, &source->layout);
    size_t size = frl_dtype_size(source->view.dtype);
    struct space *space = destination->space;

    if (space)
        return space->copy(space, &walk, size, destination->view.data, source->view.data);
    walk_copy(&walk, size, destination->view.data, source->view.data, NULL);
    return tensor_own_strings(destination);
}

static frl_status copy_by_way_of(struct space *space, struct tensor *destination,
                                 const struct tensor *source)
{
    FRL_AUTO(tensor) *between = NULL;

    FRL_TRY(tensor_clone(source, space, &between));
    return tensor_assign(destination, between);
}

frl_status tensor_assign(struct tensor *destination, const struct tensor *source)
{
    size_t bytes = view_bytes(&source->view);

    if (bytes == 0)
        return FRL_OK;
    if (tensor_overlaps(destination, source))
        return copy_by_way_of(source->space, destination, source);
    if (space_equal(destination->space, source->space))
        return copy_within_space(destination, source);
    if (!source->plain)
        return copy_by_way_of(source->space, destination, source);
    if (destination->space && source->space)
        return copy_by_way_of(NULL, destination, source);
    if (!destination->plain)
        return copy_by_way_of(destination->space, destination, source);
    struct space *space = source->space ? source->space : destination->space;
    return space->transfer(space, source->space ? DEVICE_TO_HOST : HOST_TO_DEVICE,
                           destination->view.data, source->view.data, bytes);
}

frl_status tensor_clone(const struct tensor *source, struct space *space, struct tensor **out)
{
    FRL_AUTO(tensor) *copy = NULL;

    if (source->kind == FRL_KIND_ABSENT)
        return tensor_create_absent(out);
    if (kind_has_maps(source->kind)) {
        FRL_TRY(tensor_create_sequence(source->view.dtype, MAP_PARTS, &copy));
        copy->kind = source->kind;
        for (size_t i = 0; i < MAP_PARTS; i++)
            copy->items[i] = object_retain(source->items[i]);
    } else if (source->kind == FRL_KIND_SEQUENCE) {
        FRL_TRY(tensor_create_sequence(source->view.dtype, source->item_count, &copy));
        for (size_t i = 0; i < source->item_count; i++)
            FRL_TRY(tensor_clone(source->items[i], NULL, &copy->items[i]));
    } else {
        FRL_TRY(tensor_create_in(source->kind == FRL_KIND_STRING ? NULL : space, source->view.dtype,
                                 &source->view.shape, &copy));
        FRL_TRY(tensor_assign(copy, source));
    }
    *out = FRL_MOVE(copy);
    return FRL_OK;
}

frl_status tensor_make_plain(struct tensor *source, struct space *space, struct tensor **out)
{
    if (!source->plain || !space_equal(source->space, space))
        return tensor_clone(source, space, out);
    *out = object_retain(source);
    return FRL_OK;
}
