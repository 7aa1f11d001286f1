/* Ascend's media interface on Ferrule: scalar types. */
#ifndef FERRULE_COMPAT_ACL_HI_DVPP_TYPE_H
#define FERRULE_COMPAT_ACL_HI_DVPP_TYPE_H

#include <stddef.h>
#include <stdint.h>

#define HI_DVPP_API __attribute__((visibility("default")))

#define HI_SUCCESS 0
#define HI_FAILURE (-1)
#define HI_NULL 0L

typedef unsigned char hi_u8;
typedef signed char hi_s8;
typedef unsigned short hi_u16;
typedef short hi_s16;
typedef unsigned int hi_u32;
typedef int hi_s32;
typedef unsigned long long hi_u64;
typedef long long hi_s64;
typedef char hi_char;
typedef float hi_float;
typedef double hi_double;
typedef void hi_void;

typedef enum {
    HI_FALSE,
    HI_TRUE
} hi_bool;

#endif
