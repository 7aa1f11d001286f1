/* The first include of a file *.isa.c, which the build compiles once for each instruction set. */
#ifndef FRL_BACKEND_CPU_KERNELS_ISA_CURRENT_H
#define FRL_BACKEND_CPU_KERNELS_ISA_CURRENT_H

#if defined(FOR_AVX512)
#define ISA_NAME(name) name##_avx512
#include "backend/cpu/kernels/isa/avx512.h"
#elif defined(FOR_AVX2)
#define ISA_NAME(name) name##_avx2
#include "backend/cpu/kernels/isa/avx2.h"
#elif defined(FOR_NEON)
#define ISA_NAME(name) name##_neon
#include "backend/cpu/kernels/isa/neon.h"
#else
#define ISA_NAME(name) name##_portable
#include "backend/cpu/kernels/isa/portable.h"
#endif

#endif
