/* The compiled GPU kernels, as data. */
__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        ".globl gpu_kernel_image\n"
        ".hidden gpu_kernel_image\n"
        "gpu_kernel_image:\n"
        ".incbin \"" GPU_KERNEL_FILE "\"\n"
        ".popsection");
