/* The compiled GPU kernels of each family, as data. */
#define IMAGE(family)                                                \
    __asm__(".pushsection .rodata\n"                                 \
            ".balign 64\n"                                           \
            ".globl gpu_" #family "_image\n"                         \
            ".hidden gpu_" #family "_image\n"                        \
            "gpu_" #family "_image:\n"                               \
            ".incbin \"" GPU_KERNEL_FOLDER "/" #family ".fatbin\"\n" \
            ".popsection")

IMAGE(arrays);
IMAGE(layers);
IMAGE(transformer);
