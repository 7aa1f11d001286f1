/* The packer of a product's panels. */
#include "backend/cpu/kernels/isa/vector.h"

enum {
    PACK_AHEAD = 6
};

/* Four rows of four columns, whose elements run along the depth. */
VECTOR_INLINE void pack_transposed_quad(const float *source, int64_t stride, float *panel,
                                        int64_t width)
{
    typedef float quad __attribute__((vector_size(4 * sizeof(float))));
    quad lines[4];

    UNROLLED
    for (int i = 0; i < 4; i++)
        memcpy(&lines[i], source + i * stride, sizeof(quad));
    quad low[] = {__builtin_shufflevector(lines[0], lines[1], 0, 4, 1, 5),
                  __builtin_shufflevector(lines[2], lines[3], 0, 4, 1, 5)};
    quad high[] = {__builtin_shufflevector(lines[0], lines[1], 2, 6, 3, 7),
                   __builtin_shufflevector(lines[2], lines[3], 2, 6, 3, 7)};

    lines[0] = __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5);
    lines[1] = __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7);
    lines[2] = __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5);
    lines[3] = __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7);
    UNROLLED
    for (int i = 0; i < 4; i++)
        memcpy(panel + i * width, &lines[i], sizeof(quad));
}

static void pack_strided(const struct matrix matrix, float *panel, int64_t width)
{
    const int64_t quad_depth = matrix.depth_stride == 1 ? matrix.depth & -4 : 0;
    const int64_t quad_columns = matrix.columns & -4;

    for (int64_t i = 0; i < matrix.depth; i++) {
        if (matrix.columns < width)
            vec_store(panel + (i + 1) * width - LANES, vec_set(0));
        for (int64_t column = i < quad_depth ? quad_columns : 0; column < matrix.columns; column++)
            panel[i * width + column] =
                matrix.data[i * matrix.depth_stride + column * matrix.column_stride];
    }
    for (int64_t column = 0; column < quad_columns; column += 4) {
        for (int64_t i = 0; i < quad_depth; i += 4)
            pack_transposed_quad(matrix.data + column * matrix.column_stride + i,
                                 matrix.column_stride, panel + i * width + column, width);
    }
}

static void pack_panel(const struct matrix *source, float *panel)
{
    const struct matrix matrix = *source;
    const int64_t width = round_up(matrix.columns, LANES);

    if (matrix.column_stride != 1) {
        pack_strided(matrix, panel, width);
        return;
    }
    for (int64_t i = 0; i < matrix.depth; i++, panel += width) {
        const float *row = matrix.data + i * matrix.depth_stride;

        for (int64_t column = 0; column < width; column += LANES) {
            /* The rows are too far apart for the hardware to see what comes next. */
            if (i + PACK_AHEAD < matrix.depth)
                __builtin_prefetch(row + PACK_AHEAD * matrix.depth_stride + column);
            vec_store(panel + column, vec_load_up_to(row + column, matrix.columns - column));
        }
    }
}
