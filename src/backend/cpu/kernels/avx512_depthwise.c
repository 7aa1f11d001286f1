/* Depthwise convolution of bytes for AVX-512 with VNNI. Unpacking four rows into words shuffles the
 * channels, and packing the sums into bytes undoes just that, so no lane is ever permuted. */
#include "backend/cpu/kernels/isa/avx512.h"

#include "backend/cpu/integer/depthwise/stacked.h"

enum {
    QUARTERS = STACKED_CHANNELS / LANES
};

struct finisher {
    __m512i offsets[QUARTERS];
    const float *scales, *biases;
    __m512 high;
    __m512i lowest_step, lowest_code;
    __mmask64 channels;
};

/* A row in the padding is read under an empty mask, at an address that is mapped: else that is
 * slow. */
VECTOR_INLINE void stack_pixels(const struct stacked_run *run, const uint8_t *const *rows,
                                __m512i *words, __mmask64 channels, int count)
{
    const __m512i flip = _mm512_set1_epi8((char)run->flip),
                  zero = _mm512_set1_epi8((char)run->zero);
    uintptr_t addresses[WORD_BYTES], steps[WORD_BYTES];
    __mmask64 masks[WORD_BYTES];
    __m512i bytes[WORD_BYTES];

    UNROLLED
    for (int i = 0; i < count; i++) {
        addresses[i] = rows[i] ? (uintptr_t)rows[i] : (uintptr_t)run->weights;
        steps[i] = rows[i] ? (uintptr_t)run->pixel_bytes : 0;
        masks[i] = rows[i] ? channels : 0;
    }
    for (int64_t x = 0; x < run->length; x++, words += QUARTERS) {
        if (x < run->first_inside || x >= run->end_inside) {
            words[0] = words[1] = words[2] = words[3] = _mm512_xor_si512(zero, flip);
            continue;
        }
        UNROLLED
        for (int i = 0; i < count; i++) {
            bytes[i] = _mm512_xor_si512(
                _mm512_mask_loadu_epi8(zero, masks[i], (void *)addresses[i]), flip);
            addresses[i] += steps[i];
        }
        const __m512i top = bytes[0], second = bytes[1], third = bytes[2], last = bytes[count - 1];
        const __m512i upper[] = {_mm512_unpacklo_epi8(top, second),
                                 _mm512_unpackhi_epi8(top, second)},
                      lower[] = {_mm512_unpacklo_epi8(third, last),
                                 _mm512_unpackhi_epi8(third, last)};

        words[0] = _mm512_unpacklo_epi16(upper[0], lower[0]);
        words[1] = _mm512_unpackhi_epi16(upper[0], lower[0]);
        words[2] = _mm512_unpacklo_epi16(upper[1], lower[1]);
        words[3] = _mm512_unpackhi_epi16(upper[1], lower[1]);
    }
}

/* Packing saturates what is too low, and NaN. */
VECTOR_INLINE void finish_pixel(const struct finisher *f, __m512i *sums, uint8_t *output)
{
    UNROLLED
    for (int q = 0; q < QUARTERS; q++) {
        const vec steps = (vec)_mm512_cvtepi32_ps(sums[q]) * vec_load(f->scales + q * LANES) +
                          vec_load(f->biases + q * LANES);

        sums[q] = _mm512_cvtps_epi32(vec_min(f->high, steps));
    }
    const __m512i packed = _mm512_packus_epi16(
        _mm512_subs_epi16(_mm512_packs_epi32(sums[0], sums[1]), f->lowest_step),
        _mm512_subs_epi16(_mm512_packs_epi32(sums[2], sums[3]), f->lowest_step));

    _mm512_mask_storeu_epi8(output, f->channels, _mm512_add_epi8(packed, f->lowest_code));
}

/* `pixels` is a constant. */
VECTOR_INLINE void convolve_pixels(const struct stacked_run *run, const struct finisher *f,
                                   const __m512i *words, uint8_t *output, int pixels)
{
    const int64_t step = run->stride * QUARTERS;
    const __m512i *weights = (const __m512i *)run->weights;
    __m512i sums[STACKED_PIXELS][QUARTERS];

    UNROLLED
    for (int i = 0; i < pixels * QUARTERS; i++)
        sums[i / QUARTERS][i % QUARTERS] = f->offsets[i % QUARTERS];
    for (int64_t tap = 0; tap < run->taps; tap++, weights += QUARTERS) {
        const __m512i *inputs = words + run->tap_offsets[tap] * QUARTERS;

        UNROLLED
        for (int q = 0; q < QUARTERS; q++) {
            const __m512i factors = _mm512_loadu_si512(weights + q);

            UNROLLED
            for (int x = 0; x < pixels; x++) {
                __m512i sum = sums[x][q];

                __asm__("vpdpbusd %2, %1, %0"
                        : "+v"(sum)
                        : "v"(inputs[x * step + q]), "v"(factors));
                sums[x][q] = sum;
            }
        }
    }
    UNROLLED
    for (int x = 0; x < pixels; x++)
        finish_pixel(f, sums[x], output + x * run->pixel_bytes);
}

void stacked_depthwise_avx512(const struct stacked_run *given)
{
    const struct stacked_run run = *given;
    const int32_t lowest = (int32_t)__builtin_rintf(run.low < run.high ? run.low : run.high);
    struct finisher f = {.scales = run.lists->scales,
                         .biases = run.lists->biases,
                         .high = _mm512_set1_ps(run.high),
                         .lowest_step = _mm512_set1_epi16((int16_t)lowest),
                         .lowest_code = _mm512_set1_epi8((char)(lowest + run.output_zero)),
                         .channels = UINT64_MAX >> (STACKED_CHANNELS - run.channels)};
    __m512i *words = run.words;
    int64_t x = 0;

    for (int64_t row = 0; row < run.height; row += WORD_BYTES) {
        __m512i *line = words + row / WORD_BYTES * run.length * QUARTERS;

        if (row + WORD_BYTES <= run.height)
            stack_pixels(&run, run.rows + row, line, f.channels, WORD_BYTES);
        else
            stack_pixels(&run, run.rows + row, line, f.channels, WORD_BYTES - 1);
    }
    UNROLLED
    for (int q = 0; q < QUARTERS; q++)
        f.offsets[q] = _mm512_loadu_si512(run.lists->offsets + q * LANES);
    for (; x + STACKED_PIXELS <= run.outputs; x += STACKED_PIXELS)
        convolve_pixels(&run, &f, words + x * run.stride * QUARTERS,
                        run.output + x * run.pixel_bytes, STACKED_PIXELS);
    for (; x < run.outputs; x++)
        convolve_pixels(&run, &f, words + x * run.stride * QUARTERS,
                        run.output + x * run.pixel_bytes, 1);
}
