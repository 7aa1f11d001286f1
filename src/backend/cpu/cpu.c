/* Choosing the instruction set. */
#include "backend/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "backend/cpu/lowerings.h"
#include "base/text.h"

enum feature {
    AVX2 = 1 << 0,
    AVX2_VNNI = 1 << 1,
    AVX512 = 1 << 2,
    AVX512_VNNI = 1 << 3,
    AVX512_BF16 = 1 << 4,
    DOT_PRODUCT = 1 << 5,
    ZEN = 1 << 6 /* 3 or later */
};

static unsigned features(void)
{
#if defined(__x86_64__)
    /* Older compilers have no name for AVX-VNNI: it is this bit of leaf 7, subleaf 1. */
    const unsigned vnni_bit = 1 << 4;
    unsigned eax = 0, others[3];

    __builtin_cpu_init();
    const bool halves =
        __get_cpuid(1, &eax, &others[0], &others[1], &others[2]) && others[1] & bit_F16C;

    const unsigned family = (eax >> 8 & 0xF) + (eax >> 20 & 0xFF), zen_3 = 0x19;

    eax = 0;
    __get_cpuid_count(7, 1, &eax, &others[0], &others[1], &others[2]);
    return (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && halves ? AVX2 : 0U) |
           (__builtin_cpu_is("amd") && family >= zen_3 ? ZEN : 0U) |
           (eax & vnni_bit ? AVX2_VNNI : 0U) |
           (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512dq")
                ? AVX512
                : 0U) |
           (__builtin_cpu_supports("avx512vnni") ? AVX512_VNNI : 0U) |
           (__builtin_cpu_supports("avx512bf16") ? AVX512_BF16 : 0U);
#elif defined(__aarch64__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? DOT_PRODUCT : 0;
#else
    return 0;
#endif
}

/* Of two claims on a node, the more special comes first. */
static const struct lowering_row *const tables[] = {cpu_attention_rows,   cpu_integer_rows,
                                                    cpu_conv_rows,        cpu_product_rows,
                                                    cpu_recurrent_rows,   cpu_reduce_rows,
                                                    cpu_classical_rows,   cpu_movement_rows,
                                                    cpu_elementwise_rows, NULL};

#define CPU_BACKEND(name, isa, float32, integer, ...)                            \
    {                                                                            \
        {.type = FRL_DEVICE_CPU,                                                 \
         .description = (name),                                                  \
         .precisions = 1U << FRL_PRECISION_FP32 | 1U << FRL_PRECISION_BF16,      \
         .tables = tables,                                                       \
         .plan_copy = cpu_plan_copy},                                            \
            isa, &cpu_kernels_##float32, &integer_kernels_##integer, __VA_ARGS__ \
    }

/* Slowest first. */
static const struct choice {
    unsigned needs;
    struct cpu_backend cpu;
} choices[] = {
    {0, CPU_BACKEND("portable", ISA_PORTABLE, portable, portable, &bfloat16_kernels_portable)},
#if defined(__x86_64__)
    {AVX2, CPU_BACKEND("avx2", ISA_AVX2, avx2, avx2, NULL)},
    {AVX2 | ZEN, CPU_BACKEND("avx2-zen", ISA_AVX2, avx2, avx2, NULL, true)},
    {AVX2 | AVX2_VNNI, CPU_BACKEND("avx2-vnni", ISA_AVX2, avx2, avx2_vnni, NULL)},
    {AVX2 | AVX512, CPU_BACKEND("avx512", ISA_AVX512, avx512, avx512, NULL)},
    {AVX2 | AVX512 | AVX512_VNNI,
     CPU_BACKEND("avx512-vnni", ISA_AVX512, avx512, avx512_vnni, NULL)},
    {AVX2 | AVX512 | AVX512_VNNI | AVX512_BF16,
     CPU_BACKEND("avx512-bf16", ISA_AVX512, avx512, avx512_vnni, &bfloat16_kernels_avx512)},
    {AVX2 | AVX512 | AVX512_VNNI | AVX512_BF16 | ZEN,
     CPU_BACKEND("avx512-zen", ISA_AVX512, avx512, avx512_vnni, &bfloat16_kernels_avx512, true)},
#elif defined(__aarch64__)
    {0, CPU_BACKEND("neon", ISA_NEON, neon, neon, NULL)},
    {DOT_PRODUCT, CPU_BACKEND("neon-dotprod", ISA_NEON, neon, neon_dotprod, NULL)},
#endif
};

const struct cpu_backend *cpu_backend_usable(size_t index)
{
    /* Asking is slow in a virtual machine. The top bit says that it has been asked. */
    static _Atomic unsigned known;

    if (!known)
        known = features() | 1U << 31;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (!(choices[i].needs & ~known) && index-- == 0)
            return &choices[i].cpu;
    }
    return NULL;
}

frl_status cpu_backend_select(const struct backend **out)
{
    const char *wanted = getenv("FERRULE_ISA");
    char names[128] = "";

    for (size_t i = 0; cpu_backend_usable(i); i++) {
        *out = &cpu_backend_usable(i)->backend;
        if (wanted && *wanted ? strcmp(wanted, (*out)->description) == 0
                              : !cpu_backend_usable(i + 1))
            return FRL_OK;
        text_append(names, sizeof names, "%s%s", i ? ", " : "", (*out)->description);
    }
    return FRL_FAIL(FRL_DEVICE_UNAVAILABLE, "FERRULE_ISA is \"%s\", but this CPU runs only: %s",
                    wanted, names);
}
