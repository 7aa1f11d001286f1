/* Tensors: the inputs and outputs of a model, on the host or on a device. */
#ifndef FERRULE_TENSOR_H
#define FERRULE_TENSOR_H

#include <ferrule/device.h>

typedef struct frl_tensor {
    uint64_t id;
} frl_tensor;

/* Numbered as in ONNX. Types of fewer than 8 bits take one byte an element, in its low bits. */
typedef enum frl_dtype {
    FRL_UNDEFINED = 0,
    FRL_FLOAT32 = 1,
    FRL_UINT8 = 2,
    FRL_INT8 = 3,
    FRL_UINT16 = 4,
    FRL_INT16 = 5,
    FRL_INT32 = 6,
    FRL_INT64 = 7,
    FRL_STRING = 8, /* elements are frl_string */
    FRL_BOOL = 9,
    FRL_FLOAT16 = 10,
    FRL_FLOAT64 = 11,
    FRL_UINT32 = 12,
    FRL_UINT64 = 13,
    FRL_COMPLEX64 = 14,
    FRL_COMPLEX128 = 15,
    FRL_BFLOAT16 = 16,
    FRL_FLOAT8_E4M3FN = 17,
    FRL_FLOAT8_E4M3FNUZ = 18,
    FRL_FLOAT8_E5M2 = 19,
    FRL_FLOAT8_E5M2FNUZ = 20,
    FRL_UINT4 = 21,
    FRL_INT4 = 22,
    FRL_FLOAT4_E2M1 = 23,
    FRL_FLOAT8_E8M0 = 24,
    FRL_UINT2 = 25,
    FRL_INT2 = 26,
    FRL_FLOAT6_E2M3 = 27,
    FRL_FLOAT6_E3M2 = 28
} frl_dtype;

/* "float32", "int64", ...; "undefined" for anything else. */
FRL_API const char *frl_dtype_name(frl_dtype dtype);
/* Bytes an element; 0 for an unknown type. */
FRL_API size_t frl_dtype_size(frl_dtype dtype);

/* UTF-8, not terminated. */
typedef struct frl_string {
    const char *data;
    size_t length;
} frl_string;

typedef enum frl_tensor_kind {
    FRL_KIND_DENSE = 0,
    FRL_KIND_STRING = 1,   /* dense, of FRL_STRING */
    FRL_KIND_SEQUENCE = 2, /* a list of tensors */
    FRL_KIND_ABSENT = 3,   /* an optional value that is not there */
    FRL_KIND_MAP = 4,      /* from keys to scalars; `dtype` is that of the values */
    FRL_KIND_MAP_SEQUENCE = 5
} frl_tensor_kind;

/* "dense", "string", "sequence", "absent", "map" or "map_sequence"; else "undefined". */
FRL_API const char *frl_tensor_kind_name(frl_tensor_kind kind);

/* Borrows row-major host `data`, which must outlive the handle and all that was given the handle:
 * calls, queued jobs, variables and DLPack exports. frl_tensor_import tells when that is. */
FRL_API frl_status frl_tensor_wrap(frl_dtype dtype, const int64_t *shape, size_t rank, void *data,
                                   frl_tensor *out);

typedef struct frl_import_options {
    size_t size;
    frl_device device;      /* where `data` lives */
    const int64_t *strides; /* in elements, zero and negative ones too; NULL: row-major */
    /* Called once, from any thread, when Ferrule no longer uses `data`. Not called if the import
     * fails. */
    void (*release)(void *context);
    void *release_context;
    bool read_only; /* refuse to write to it */
} frl_import_options;

/* The full form of frl_tensor_wrap. `shape` and the strides are copied. Host data need not be
 * aligned. */
FRL_API frl_status frl_tensor_import(frl_dtype dtype, const int64_t *shape, size_t rank, void *data,
                                     const frl_import_options *options, frl_tensor *out);

/* A new row-major tensor of zeros in the device's memory, counted against its limit. */
FRL_API frl_status frl_tensor_create(frl_device device, frl_dtype dtype, const int64_t *shape,
                                     size_t rank, frl_tensor *out);

/* A new host tensor of zeros that `device` can copy at full speed: page-locked for a GPU. */
FRL_API frl_status frl_tensor_create_staging(frl_device device, frl_dtype dtype,
                                             const int64_t *shape, size_t rank, frl_tensor *out);

/* A sequence of copies of `items`, which must be dense and of type `dtype`. */
FRL_API frl_status frl_tensor_create_sequence(frl_dtype dtype, const frl_tensor *items,
                                              size_t count, frl_tensor *out);

/* A map's entries, as two arrays. */
typedef struct frl_map {
    size_t count;
    const void *keys;
    const void *values;
} frl_map;

/* A map of copies of the entries, which never changes. `key_dtype` is FRL_INT64 or FRL_STRING. The
 * keys may come in any order, and of equal ones the last counts. */
FRL_API frl_status frl_tensor_create_map(frl_dtype key_dtype, frl_dtype dtype, const frl_map *map,
                                         frl_tensor *out);

/* A sequence of `count` such maps. */
FRL_API frl_status frl_tensor_create_map_sequence(frl_dtype key_dtype, frl_dtype dtype,
                                                  const frl_map *maps, size_t count,
                                                  frl_tensor *out);

/* For an optional input that is left out. */
FRL_API frl_status frl_tensor_create_absent(frl_tensor *out);

/* Runs and queued jobs that were given it keep its memory until they end. */
FRL_API frl_status frl_tensor_release(frl_tensor tensor);

/* Pointers in it are good until the tensor is released. */
typedef struct frl_tensor_info {
    size_t size;
    frl_tensor_kind kind;
    frl_dtype dtype;
    size_t rank;
    const int64_t *shape;
    const int64_t *strides; /* in elements */
    size_t count;           /* of elements, of a sequence's items, or of a map's entries */
    void *data;             /* a device address, for a tensor on a GPU */
    frl_device_type device_type;
    int32_t device_ordinal;
    bool read_only;
    /* FRL_UNDEFINED but for maps. It is aligned to lie past what older programs pad. */
    frl_dtype key_dtype __attribute__((aligned(8)));
} frl_tensor_info;

FRL_API frl_status frl_tensor_get_info(frl_tensor tensor, frl_tensor_info *out);

/* The first element's address, good until the tensor is released. */
FRL_API frl_status frl_tensor_data(frl_tensor tensor, void **out);

/* An item of a sequence, of tensors or of maps. It shares the item's memory, and outlives the
 * sequence. */
FRL_API frl_status frl_tensor_get_item(frl_tensor sequence, size_t index, frl_tensor *out);

/* The entries of map `index` of a sequence, or with index 0 of a map; good until the tensor is
 * released. Keys ascend, and strings do so by their bytes. Maps with equal keys may share them. */
FRL_API frl_status frl_tensor_get_map(frl_tensor tensor, size_t index, frl_map *out);

/* Copies between tensors of one type and shape, on any devices, and returns when it is done. */
FRL_API frl_status frl_tensor_copy(frl_tensor source, frl_tensor destination);

/* A new row-major host tensor with the elements as `dtype`. Floats round to nearest; a float that
 * becomes an integer is truncated and saturates; integers wrap. Not for strings or complex numbers.
 */
FRL_API frl_status frl_tensor_convert(frl_tensor source, frl_dtype dtype, frl_tensor *out);

#endif
