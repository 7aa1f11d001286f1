/* Making and freeing tensors. */
#include "tensor/tensor.h"

#include <string.h>

#include "base/text.h"

/* Elements of up to this size share the tensor's block. */
enum {
    INLINE_BYTES = 512
};

static void tensor_free(struct tensor *tensor)
{
    struct space *lender = (struct space *)tensor->owner;

    if (tensor->storage == STORAGE_HOST)
        memory_free(tensor->view.data);
    if (tensor->storage == STORAGE_DEVICE || tensor->storage == STORAGE_STAGING) {
        lender->free(lender, tensor->view.data, view_bytes(&tensor->view),
                     tensor->storage == STORAGE_STAGING);
    }
    if (tensor->release) {
        BUDGET_SCOPE(NULL);

        tensor->release(tensor->release_context);
    }
    for (size_t i = 0; i < tensor->item_count; i++)
        object_drop(tensor->items[i]);
    object_drop(tensor->owner);
    memory_free(tensor->characters);
    memory_free(tensor);
}

/* A release callback may drop another borrowed tensor, whose callback drops another, without end.
 * So those wait until the first has returned. */
static void tensor_destroy(struct object *object)
{
    static _Thread_local struct {
        struct tensor *waiting;
        bool busy;
    } releases;
    struct tensor *tensor = (struct tensor *)object;

    if (!tensor->release) {
        tensor_free(tensor);
        return;
    }
    tensor->next_to_release = releases.waiting;
    releases.waiting = tensor;
    if (releases.busy)
        return;
    for (releases.busy = true; releases.waiting; tensor_free(tensor)) {
        tensor = releases.waiting;
        releases.waiting = tensor->next_to_release;
    }
    releases.busy = false;
}

/* A row-major tensor with no elements yet, and `extra` bytes behind it, aligned to 16. */
static frl_status allocate(frl_dtype dtype, const struct shape *shape, size_t extra,
                           struct tensor **out)
{
    const size_t own = (size_t)round_up(sizeof(struct tensor), 16);

    FRL_TRY(shape_check(shape));
    struct tensor *tensor = memory_alloc(own + extra);
    if (!tensor)
        return FRL_OUT_OF_MEMORY;
    *tensor = (struct tensor){
        .kind = dtype == FRL_STRING ? FRL_KIND_STRING : FRL_KIND_DENSE,
        .view = {dtype, *shape, (char *)tensor + own},
        .layout = layout_row_major(shape),
        .plain = true,
        .storage = STORAGE_INLINE,
    };
    object_init(&tensor->object, tensor_destroy);
    *out = tensor;
    return FRL_OK;
}

static frl_status create_on_host(frl_dtype dtype, const struct shape *shape,
                                 void *(*allocate_elements)(size_t bytes), struct tensor **out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    FRL_TRY(shape_check(shape));
    size_t bytes = (size_t)shape_count(shape) * frl_dtype_size(dtype);
    FRL_TRY(allocate(dtype, shape, bytes <= INLINE_BYTES ? bytes : 0, &tensor));
    if (bytes > INLINE_BYTES) {
        tensor->storage = STORAGE_HOST;
        tensor->view.data = allocate_elements(bytes);
        if (!tensor->view.data)
            return FRL_OUT_OF_MEMORY;
    }
    if (dtype == FRL_STRING)
        memset(tensor->view.data, 0, bytes);
    *out = FRL_MOVE(tensor);
    return FRL_OK;
}

frl_status tensor_create(frl_dtype dtype, const struct shape *shape, struct tensor **out)
{
    return create_on_host(dtype, shape, memory_alloc, out);
}

frl_status tensor_create_passing(frl_dtype dtype, const struct shape *shape, struct tensor **out)
{
    return create_on_host(dtype, shape, memory_alloc_passing, out);
}

frl_status tensor_create_lasting(frl_dtype dtype, const struct shape *shape, struct tensor **out)
{
    return create_on_host(dtype, shape, memory_alloc_lasting, out);
}

static frl_status create_from_space(struct space *space, bool staging, frl_dtype dtype,
                                    const struct shape *shape, struct tensor **out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    if (!space)
        return tensor_create(dtype, shape, out);
    FRL_CHECK(dtype != FRL_STRING, FRL_UNSUPPORTED, "string tensors live in ordinary host memory");
    FRL_TRY(allocate(dtype, shape, 0, &tensor));
    FRL_TRY(space->allocate(space, view_bytes(&tensor->view), staging, &tensor->view.data));
    tensor->storage = staging ? STORAGE_STAGING : STORAGE_DEVICE;
    tensor->owner = object_retain(space);
    tensor->space = staging ? NULL : space;
    *out = FRL_MOVE(tensor);
    return FRL_OK;
}

frl_status tensor_create_in(struct space *space, frl_dtype dtype, const struct shape *shape,
                            struct tensor **out)
{
    return create_from_space(space, false, dtype, shape, out);
}

frl_status tensor_create_staging(struct space *space, frl_dtype dtype, const struct shape *shape,
                                 struct tensor **out)
{
    return create_from_space(space, true, dtype, shape, out);
}

frl_status tensor_borrow(const struct view *view, const struct layout *layout, struct object *owner,
                         struct tensor **out)
{
    size_t alignment = (size_t)clamp64((int64_t)frl_dtype_size(view->dtype), 1, 8);

    FRL_TRY(allocate(view->dtype, &view->shape, 0, out));
    struct tensor *tensor = *out;
    tensor->storage = STORAGE_BORROWED;
    tensor->view.data = view->data;
    tensor->owner = object_retain(owner);
    if (layout)
        tensor->layout = *layout;
    tensor->plain = (uintptr_t)view->data % alignment == 0 &&
                    layout_is_row_major(&view->shape, &tensor->layout);
    return FRL_OK;
}

frl_status tensor_create_sequence(frl_dtype dtype, size_t count, struct tensor **out)
{
    FRL_CHECK(count <= MAX_ELEMENTS, FRL_INVALID_ARGUMENT, "a sequence of %zu is too long", count);
    const size_t room = count > 1 ? (size_t)1 << (64 - __builtin_clzll(count - 1)) : count;

    FRL_TRY(allocate(dtype, &(struct shape){0}, room * sizeof(struct tensor *), out));
    (*out)->kind = FRL_KIND_SEQUENCE;
    (*out)->items = memset(FRL_MOVE((*out)->view.data), 0, count * sizeof(struct tensor *));
    (*out)->item_count = count;
    return FRL_OK;
}

frl_status tensor_create_absent(struct tensor **out)
{
    FRL_TRY(allocate(FRL_UNDEFINED, &(struct shape){0}, 0, out));
    (*out)->kind = FRL_KIND_ABSENT;
    (*out)->view.data = NULL;
    return FRL_OK;
}

frl_status tensor_own_strings(struct tensor *tensor)
{
    if (tensor->kind != FRL_KIND_STRING)
        return FRL_OK;
    frl_string *strings = tensor->view.data;
    int64_t count = shape_count(&tensor->view.shape);
    size_t total = 0;

    for (int64_t i = 0; i < count; i++) {
        if (__builtin_add_overflow(total, strings[i].length, &total))
            total = SIZE_MAX;
    }
    char *characters = memory_alloc(total);
    if (!characters) {
        memset(strings, 0, view_bytes(&tensor->view));
        return FRL_OUT_OF_MEMORY;
    }
    char *next = characters;
    for (int64_t i = 0; i < count; i++) {
        if (strings[i].length)
            memcpy(next, strings[i].data, strings[i].length);
        strings[i].data = next;
        next += strings[i].length;
    }
    memory_free(tensor->characters);
    tensor->characters = characters;
    return FRL_OK;
}

struct shape_text kind_format(frl_tensor_kind kind, frl_dtype key_dtype)
{
    struct shape_text result = {""};

    if (kind == FRL_KIND_SEQUENCE)
        return (struct shape_text){"a sequence of "};
    if (kind_has_maps(kind))
        text_append(result.text, sizeof result.text, "%s from %s to ",
                    kind == FRL_KIND_MAP ? "a map" : "a sequence of maps",
                    frl_dtype_name(key_dtype));
    return result;
}

struct shape_text tensor_format(const struct tensor *tensor)
{
    if (tensor_is_dense(tensor))
        return view_format(&tensor->view);
    if (tensor->kind == FRL_KIND_ABSENT)
        return (struct shape_text){"an absent value"};
    struct shape_text result = kind_format(tensor->kind, tensor_key_dtype(tensor));

    text_append(result.text, sizeof result.text, "%s", frl_dtype_name(tensor->view.dtype));
    return result;
}
