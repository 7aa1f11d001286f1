/* A block of a product, for whoever has defined ELEMENT, TYPED(name) and MULTIPLY_ADD(a, b, c). */

typedef ELEMENT TYPED(vec) __attribute__((vector_size(sizeof(vec))));

#define PER_VECTOR ((int)(sizeof(vec) / sizeof(ELEMENT)))
#define PANEL_WIDTH (WIDE_VECTORS * PER_VECTOR)

static void TYPED(pack)(const struct wide_block *block)
{
    const struct wide_block b = *block;
    ELEMENT *panel = b.panel;

    for (int64_t i = 0; i < b.depth; i++, panel += PANEL_WIDTH) {
        const ELEMENT *row = (const ELEMENT *)b.right + i * b.right_depth_stride;

        if (b.columns == PANEL_WIDTH && b.right_column_stride == 1) {
            memcpy(panel, row, sizeof(vec[WIDE_VECTORS]));
            continue;
        }
        memset(panel, 0, sizeof(vec[WIDE_VECTORS]));
        for (int64_t column = 0; column < b.columns; column++)
            panel[column] = row[column * b.right_column_stride];
    }
}

/* `rows` is a constant, so that the sums stay in registers. */
VECTOR_INLINE void TYPED(tile)(const struct wide_block *b, int64_t first, int rows)
{
    const ELEMENT *left = (const ELEMENT *)b->left + first * b->left_row_stride;
    const TYPED(vec) *panel = b->panel;
    TYPED(vec) sums[WIDE_ROWS * WIDE_VECTORS] = {0};

    for (int64_t i = 0; i < b->depth; i++, panel += WIDE_VECTORS) {
        UNROLLED
        for (int row = 0; row < rows; row++) {
            const TYPED(vec) factor =
                left[row * b->left_row_stride + i * b->left_depth_stride] - (TYPED(vec)){0};

            UNROLLED
            for (int v = 0; v < WIDE_VECTORS; v++)
                sums[row * WIDE_VECTORS + v] =
                    MULTIPLY_ADD(factor, panel[v], sums[row * WIDE_VECTORS + v]);
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++) {
        ELEMENT *output = (ELEMENT *)b->output + (first + row) * b->output_stride;

        UNROLLED
        for (int v = 0; v < WIDE_VECTORS; v++) {
            /* Stored as the floats that have the same bits. */
            const int64_t floats =
                (b->columns - v * PER_VECTOR) * (int64_t)(sizeof(ELEMENT) / sizeof(float));
            TYPED(vec) sum = sums[row * WIDE_VECTORS + v];

            if (floats <= 0)
                break;
            float *place = (void *)(output + v * PER_VECTOR);

            if (b->resumes)
                sum += (TYPED(vec))vec_load_up_to(place, floats);
            vec_store_up_to(place, floats, (vec)sum);
        }
    }
}

static void TYPED(multiply)(const struct wide_block *block)
{
    const struct wide_block b = *block;
    int64_t row = 0;

    TYPED(pack)(block);
    for (; row + WIDE_ROWS <= b.rows; row += WIDE_ROWS)
        TYPED(tile)(&b, row, WIDE_ROWS);
    for (; row < b.rows; row++)
        TYPED(tile)(&b, row, 1);
}

#undef PER_VECTOR
#undef PANEL_WIDTH
#undef ELEMENT
#undef TYPED
#undef MULTIPLY_ADD
