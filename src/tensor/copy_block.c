/* The copiers of blocks. Transpositions go through registers, as rounds of the perfect shuffle: on
 * n elements, a round moves element i to 2i modulo n - 1, whatever the lengths of the axes. */
#include "tensor/copy_block.h"

#include <stdlib.h>

#ifdef FERRULE_SANITIZED
#define SPECIALIZED static inline
#define UNROLLED
#else
#define SPECIALIZED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#endif

typedef uint8_t lanes_1 __attribute__((vector_size(COPY_VECTOR)));
typedef uint16_t lanes_2 __attribute__((vector_size(COPY_VECTOR)));
typedef float lanes_4 __attribute__((vector_size(COPY_VECTOR)));
typedef uint64_t lanes_8 __attribute__((vector_size(COPY_VECTOR)));
typedef lanes_4 chunk;

enum {
    MOST_WAYS = 4,
    LINE_BYTES = 64
};

/* Lists of lanes: those of two vectors in turn, and every other one. */
#define ZIP_2(i, n) (i), (i) + (n)
#define ZIP_4(i, n) ZIP_2(i, n), ZIP_2((i) + 1, n)
#define ZIP_8(i, n) ZIP_4(i, n), ZIP_4((i) + 2, n)
#define ZIP_16(i, n) ZIP_8(i, n), ZIP_8((i) + 4, n)
#define SKIP_2(i) (i), (i) + 2
#define SKIP_4(i) SKIP_2(i), SKIP_2((i) + 4)
#define SKIP_8(i) SKIP_4(i), SKIP_4((i) + 8)
#define SKIP_16(i) SKIP_8(i), SKIP_8((i) + 16)
#define PICK(type, a, b, ...) ((chunk)__builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__))

/* The low or the high halves of two vectors, interleaved. */
SPECIALIZED chunk zip(chunk a, chunk b, bool high, int64_t size)
{
    if (size == 1)
        return high ? PICK(lanes_1, a, b, ZIP_16(8, 16)) : PICK(lanes_1, a, b, ZIP_16(0, 16));
    if (size == 2)
        return high ? PICK(lanes_2, a, b, ZIP_8(4, 8)) : PICK(lanes_2, a, b, ZIP_8(0, 8));
    if (size == 4)
        return high ? PICK(lanes_4, a, b, ZIP_4(2, 4)) : PICK(lanes_4, a, b, ZIP_4(0, 4));
    return high ? PICK(lanes_8, a, b, ZIP_2(1, 2)) : PICK(lanes_8, a, b, ZIP_2(0, 2));
}

/* The even or the odd elements of two vectors. */
SPECIALIZED chunk unzip(chunk a, chunk b, bool odd, int64_t size)
{
    if (size == 1)
        return odd ? PICK(lanes_1, a, b, SKIP_16(1)) : PICK(lanes_1, a, b, SKIP_16(0));
    if (size == 2)
        return odd ? PICK(lanes_2, a, b, SKIP_8(1)) : PICK(lanes_2, a, b, SKIP_8(0));
    if (size == 4)
        return odd ? PICK(lanes_4, a, b, SKIP_4(1)) : PICK(lanes_4, a, b, SKIP_4(0));
    return zip(a, b, odd, size);
}

/* Multiplies each element's place by `factor`, a power of two; or with `back`, divides it. */
SPECIALIZED void shuffle(chunk *chunks, int64_t count, int64_t factor, bool back, int64_t size)
{
    const int64_t half = count / 2;

    UNROLLED
    for (int round = 0; round < __builtin_ctzll((uint64_t)factor); round++) {
        chunk next[COPY_VECTOR];

        UNROLLED
        for (int64_t i = 0; i < count; i++)
            next[i] = back ? unzip(chunks[i % half * 2], chunks[i % half * 2 + 1], i >= half, size)
                           : zip(chunks[i / 2], chunks[i / 2 + half], i % 2, size);
        UNROLLED
        for (int64_t i = 0; i < count; i++)
            chunks[i] = next[i];
    }
}

/* `count` vectors, in runs of `run` neighbours that are `stride` apart. */
SPECIALIZED void load(chunk *chunks, int64_t count, const char *from, int64_t run, int64_t stride)
{
    UNROLLED
    for (int64_t i = 0; i < count; i++)
        memcpy(&chunks[i], from + i / run * stride + i % run * COPY_VECTOR, COPY_VECTOR);
}

SPECIALIZED void store(const chunk *chunks, int64_t count, char *to, int64_t run, int64_t stride)
{
    UNROLLED
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i / run * stride + i % run * COPY_VECTOR, &chunks[i], COPY_VECTOR);
}

/* Steps through 0 .. count - 1, for step <= count. The last step overlaps the one before. */
SPECIALIZED int64_t advance(int64_t at, int64_t step, int64_t count)
{
    if (__builtin_expect(at + 2 * step <= count, 1))
        return at + step;
    return at + step < count ? count - step : count;
}

/* A tile's lines are too short for the hardware to see them coming. A square asks for one line
 * further down the rows, and neighbouring squares take turns, so that each line is asked for once.
 */
SPECIALIZED void prefetch(const char *square, int64_t row_stride, int64_t column_stride,
                          int64_t stagger, int64_t size)
{
    const int64_t ahead = column_stride == size ? (COPY_VECTOR / size + stagger) * row_stride
                                                : LINE_BYTES + stagger * column_stride;

    __builtin_prefetch((const void *)((uintptr_t)square + (uintptr_t)ahead));
}

/* One of the two axes is contiguous on each side. */
SPECIALIZED void transpose(struct copy_block block, char *to, const char *from, int64_t size)
{
    const struct copy_axis rows = block.rows, columns = block.columns;
    const int64_t side = COPY_VECTOR / size, to_stride = rows.to + columns.to - size,
                  from_stride = rows.from + columns.from - size;

    for (int64_t row = 0; row < rows.count; row = advance(row, side, rows.count)) {
        for (int64_t column = 0; column < columns.count;
             column = advance(column, side, columns.count)) {
            const char *source = from + row * rows.from + column * columns.from;
            char *target = to + row * rows.to + column * columns.to;
            const int64_t stagger = (row + column) >> __builtin_ctzll((uint64_t)side) & (side - 1);
            chunk chunks[COPY_VECTOR];

            prefetch(source, rows.from, columns.from, stagger, size);
            prefetch(target, rows.to, columns.to, stagger, size);
            load(chunks, side, source, 1, from_stride);
            shuffle(chunks, side, side, false, size);
            store(chunks, side, target, 1, to_stride);
        }
    }
}

/* A few contiguous rows become one in which their elements take turns. */
SPECIALIZED void merge(struct copy_block block, char *to, const char *from, int64_t size,
                       int64_t ways)
{
    const bool is_odd = ways % 2;
    const int64_t run = is_odd ? 2 : 1, length = run * COPY_VECTOR / size;

    for (int64_t column = 0; column < block.columns.count;
         column = advance(column, length, block.columns.count)) {
        chunk chunks[COPY_VECTOR];

        load(chunks, run * ways, from + column * size, run, block.rows.from);
        shuffle(chunks, run * ways, is_odd ? length : ways, is_odd, size);
        store(chunks, run * ways, to + column * ways * size, 1, COPY_VECTOR);
    }
}

/* The inverse of merge. */
SPECIALIZED void split(struct copy_block block, char *to, const char *from, int64_t size,
                       int64_t ways)
{
    const bool is_odd = ways % 2;
    const int64_t run = is_odd ? 2 : 1, length = run * COPY_VECTOR / size;

    for (int64_t column = 0; column < block.columns.count;
         column = advance(column, length, block.columns.count)) {
        chunk chunks[COPY_VECTOR];

        load(chunks, run * ways, from + column * ways * size, 1, COPY_VECTOR);
        shuffle(chunks, run * ways, is_odd ? length : ways, !is_odd, size);
        store(chunks, run * ways, to + column * size, run, block.rows.to);
    }
}

/* Each row is one element, repeated to fill a vector or more. */
SPECIALIZED void fill(struct copy_block block, char *to, const char *from, int64_t size)
{
    for (int64_t row = 0; row < block.rows.count; row++) {
        chunk pattern = {0};

        memcpy(&pattern, from + row * block.rows.from, (size_t)size);
        UNROLLED
        for (int round = 0; round < __builtin_ctzll((uint64_t)(COPY_VECTOR / size)); round++)
            pattern = zip(pattern, pattern, false, size);
        char *line = to + row * block.rows.to;
        const int64_t last = block.columns.count * size - COPY_VECTOR;

        for (int64_t at = 0; at < last; at += COPY_VECTOR)
            store(&pattern, 1, line + at, 1, 0);
        store(&pattern, 1, line + last, 1, 0);
    }
}

SPECIALIZED void copy_line(char *restrict to, const char *restrict from, struct copy_axis axis,
                           int64_t size)
{
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < axis.count; i++)
        copy_run(to + i * axis.to, from + i * axis.from, size);
}

SPECIALIZED void elements(struct copy_block block, char *to, const char *from, int64_t size)
{
    for (int64_t row = 0; row < block.rows.count; row++)
        copy_line(to + row * block.rows.to, from + row * block.rows.from, block.columns, size);
}

SPECIALIZED void runs(struct copy_block block, char *to, const char *from)
{
    for (int64_t row = 0; row < block.rows.count; row++)
        copy_run(to + row * block.rows.to, from + row * block.rows.from,
                 block.columns.count * block.size);
}

#define COPIER(name, plane_copier, ...)                                                         \
    static void name(const struct copy_block *given, char *to, const char *from)                \
    {                                                                                           \
        const struct copy_block block = *given;                                                 \
                                                                                                \
        for (int64_t plane = 0; plane < block.planes.count; plane++)                            \
            plane_copier(block, to + plane * block.planes.to, from + plane * block.planes.from, \
                         ##__VA_ARGS__);                                                        \
    }

#define COPIERS_OF_SIZE(size)               \
    COPIER(elements_##size, elements, size) \
    COPIER(fill_##size, fill, size)         \
    COPIER(transpose_##size, transpose, size)

#define COPIERS_OF_WAYS(size, ways)                     \
    COPIER(merge_##size##_by_##ways, merge, size, ways) \
    COPIER(split_##size##_by_##ways, split, size, ways)

COPIER(copy_runs, runs)
COPIER(copy_any, elements, block.size)
COPIERS_OF_SIZE(1)
COPIERS_OF_SIZE(2)
COPIERS_OF_SIZE(4)
COPIERS_OF_SIZE(8)
COPIERS_OF_WAYS(1, 2)
COPIERS_OF_WAYS(1, 3)
COPIERS_OF_WAYS(1, 4)
COPIERS_OF_WAYS(2, 2)
COPIERS_OF_WAYS(2, 3)
COPIERS_OF_WAYS(2, 4)
COPIERS_OF_WAYS(4, 2)
COPIERS_OF_WAYS(4, 3)

/* By the element's size. Merges and splits are by their ways, where those fill no vector. */
static const struct copiers {
    block_copier elements, fill, transpose, merge[MOST_WAYS + 1], split[MOST_WAYS + 1];
} copiers[] = {
    [1] = {.elements = elements_1,
           .fill = fill_1,
           .transpose = transpose_1,
           .merge = {[2] = merge_1_by_2, merge_1_by_3, merge_1_by_4},
           .split = {[2] = split_1_by_2, split_1_by_3, split_1_by_4}},
    [2] = {.elements = elements_2,
           .fill = fill_2,
           .transpose = transpose_2,
           .merge = {[2] = merge_2_by_2, merge_2_by_3, merge_2_by_4},
           .split = {[2] = split_2_by_2, split_2_by_3, split_2_by_4}},
    [4] = {.elements = elements_4,
           .fill = fill_4,
           .transpose = transpose_4,
           .merge = {[2] = merge_4_by_2, merge_4_by_3},
           .split = {[2] = split_4_by_2, split_4_by_3}},
    [8] = {.elements = elements_8, .fill = fill_8, .transpose = transpose_8},
};

block_copier copier_for(const struct copy_block *block)
{
    const struct copy_axis rows = block->rows, columns = block->columns;
    const int64_t size = block->size, row_bytes = columns.count * size;

    if (columns.to == size && columns.from == size)
        return copy_runs;
    if (size > (int64_t)sizeof(uint64_t) || !copiers[size].elements)
        return copy_any;
    const struct copiers *sized = &copiers[size];
    const bool merges = rows.to == size && columns.from == size,
               splits = rows.from == size && columns.to == size && llabs(columns.from) > size;

    if (columns.to == size && columns.from == 0 && row_bytes >= COPY_VECTOR)
        return sized->fill;
    if ((merges || splits) && rows.count * size >= COPY_VECTOR && row_bytes >= COPY_VECTOR)
        return sized->transpose;
    if (rows.count <= MOST_WAYS && row_bytes >= 2 * (int64_t)COPY_VECTOR) {
        if (merges && columns.to == rows.count * size && sized->merge[rows.count])
            return sized->merge[rows.count];
        if (splits && columns.from == rows.count * size && sized->split[rows.count])
            return sized->split[rows.count];
    }
    return sized->elements;
}
