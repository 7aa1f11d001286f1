/* DLPack. */
#include <ferrule/dlpack.h>

#include "api/tensor_handle.h"
#include "tensor/dlpack_layout.h"

/* -1 for a type that version 1.0 lacks. */
static int code_of(frl_dtype dtype)
{
    static const int codes[] = {[CLASS_FLOAT] = DL_FLOAT,
                                [CLASS_SIGNED] = DL_INT,
                                [CLASS_UNSIGNED] = DL_UINT,
                                [CLASS_BOOL] = DL_BOOL,
                                [CLASS_OTHER] = DL_COMPLEX};

    if (dtype == FRL_BFLOAT16)
        return DL_BFLOAT;
    return dtype > FRL_BFLOAT16 || dtype == FRL_STRING ? -1 : codes[dtype_class(dtype)];
}

static void release_import(void *context)
{
    struct DLManagedTensorVersioned *managed = context;

    if (managed->deleter)
        managed->deleter(managed);
}

static frl_status check_device(frl_device device, const struct DLManagedTensorVersioned *managed)
{
    frl_device_info info = FRL_SIZED(frl_device_info);

    FRL_CHECK(managed->tensor.device_type == DL_CUDA, FRL_UNSUPPORTED,
              "DLPack's device type %d is not supported", managed->tensor.device_type);
    FRL_TRY(frl_device_get_info(device, &info));
    FRL_CHECK(info.type == FRL_DEVICE_CUDA && info.ordinal == managed->tensor.device_id,
              FRL_INVALID_ARGUMENT, "the tensor is on cuda:%d, but the device given is %s",
              managed->tensor.device_id, info.name);
    return FRL_OK;
}

frl_status frl_tensor_from_dlpack(frl_device device, struct DLManagedTensorVersioned *managed,
                                  frl_tensor *out)
{
    frl_dtype dtype = FRL_BFLOAT16;

    FRL_REQUIRE(managed);
    FRL_CHECK(managed->major == DL_MAJOR, FRL_UNSUPPORTED, "DLPack version %u is not supported",
              managed->major);
    while (dtype != FRL_UNDEFINED &&
           (code_of(dtype) != managed->tensor.code || dtype_bits(dtype) != managed->tensor.bits))
        dtype--;
    FRL_CHECK(dtype != FRL_UNDEFINED && managed->tensor.lanes == 1, FRL_UNSUPPORTED,
              "DLPack's type %d, of %d bits and %d lanes, is not supported", managed->tensor.code,
              managed->tensor.bits, managed->tensor.lanes);
    frl_import_options options = {.size = sizeof options,
                                  .strides = managed->tensor.strides,
                                  .release = release_import,
                                  .release_context = managed,
                                  .read_only = managed->flags & DL_READ_ONLY};
    if (managed->tensor.device_type != DL_CPU && managed->tensor.device_type != DL_CUDA_HOST) {
        FRL_TRY(check_device(device, managed));
        options.device = device;
    }
    return frl_tensor_import(
        dtype, managed->tensor.shape, (size_t)managed->tensor.rank,
        (void *)((uintptr_t)managed->tensor.data + managed->tensor.byte_offset), &options, out);
}

/* A consumer lets a GPU's tensor go as soon as it has queued its last kernel. */
static void delete_export(struct DLManagedTensorVersioned *managed)
{
    struct tensor *tensor = managed->manager;

    if (tensor->space)
        tensor->space->reclaim(tensor->space, ((struct dlpack_export *)managed)->on_any_stream);
    object_drop(tensor);
    memory_free(managed);
}

frl_status frl_tensor_to_dlpack(frl_tensor tensor, struct DLManagedTensorVersioned **out)
{
    FRL_PINNED(tensor) *own = NULL;
    struct dlpack_export *export = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&tensor_kind, tensor.id, &own));
    FRL_CHECK(own->kind == FRL_KIND_DENSE && code_of(own->view.dtype) >= 0, FRL_UNSUPPORTED,
              "DLPack cannot hold %s", tensor_format(own).text);
    FRL_TRY(MEMORY_NEW(export, 1));
    export->managed = (struct DLManagedTensorVersioned){
        .major = DL_MAJOR,
        .manager = object_retain(own),
        .deleter = delete_export,
        .flags = own->read_only ? DL_READ_ONLY : 0,
        .tensor = {.data = own->view.data,
                   .device_type = own->space ? DL_CUDA : DL_CPU,
                   .device_id = own->space ? own->space->ordinal : 0,
                   .rank = own->view.shape.rank,
                   .code = (uint8_t)code_of(own->view.dtype),
                   .bits = (uint8_t)dtype_bits(own->view.dtype),
                   .lanes = 1,
                   .shape = own->view.shape.dims,
                   .strides = own->layout.strides},
    };
    *out = &export->managed;
    return FRL_OK;
}
