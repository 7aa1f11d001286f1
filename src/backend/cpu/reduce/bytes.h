/* The kernels that find extremes among elements of one byte. */
#ifndef FRL_BACKEND_CPU_REDUCE_BYTES_H
#define FRL_BACKEND_CPU_REDUCE_BYTES_H

#include "backend/cpu/reduce/keys.h"
#include "backend/cpu/reduce/totals.h"

struct byte_kernels {
    total_kernel uint8, int8; /* only TOTAL_MAXIMUM and TOTAL_MINIMUM, in their own type */
    struct key_kernel keys;   /* without `sift` */
};

ISA_TABLES(byte_kernels)

#endif
