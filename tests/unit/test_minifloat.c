/* The small floating-point formats, over all their values. */
#include <math.h>

#include "base/arithmetic.h"
#include "support/unit.h"
#include "tensor/dtype.h"
#include "tensor/minifloat.h"

static void every_value_survives_and_halfway_rounds_to_even(void **state)
{
    static const frl_dtype formats[] = {FRL_FLOAT16,         FRL_BFLOAT16,        FRL_FLOAT8_E4M3FN,
                                        FRL_FLOAT8_E4M3FNUZ, FRL_FLOAT8_E5M2,     FRL_FLOAT4_E2M1,
                                        FRL_FLOAT6_E2M3,     FRL_FLOAT8_E5M2FNUZ, FRL_FLOAT6_E3M2};

    for (const frl_dtype *format = formats; format < formats + COUNT_OF(formats); format++) {
        uint32_t sign = 1U << (dtype_bits(*format) - 1);

        for (uint32_t bits = 0; bits < 2 * sign; bits++) {
            double value = minifloat_decode(*format, bits);
            double next = (bits + 1) % sign ? minifloat_decode(*format, bits + 1) : NAN;

            if (!isnan(value))
                assert_int_equal(minifloat_encode(*format, value, false), bits);
            if (isfinite(value) && isfinite(next))
                assert_int_equal(minifloat_encode(*format, (value + next) / 2, false),
                                 bits + bits % 2);
        }
    }
}

static void the_quick_half_conversions_agree_with_the_general_ones(void **state)
{
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += bits % 2 ? 4095 : 1) {
        float value = float_from_bits((uint32_t)bits);

        if (isnan(value)) {
            assert_true(isnan(float16_to_float(float16_from_float(value))));
            assert_true(isnan(bfloat16_to_float(bfloat16_from_float(value))));
            continue;
        }
        uint16_t half = float16_from_float(value);
        assert_int_equal(half, minifloat_encode(FRL_FLOAT16, value, false));
        assert_true(float16_to_float(half) == minifloat_decode(FRL_FLOAT16, half));
        assert_int_equal(bfloat16_from_float(value), minifloat_encode(FRL_BFLOAT16, value, false));
    }
}

RUN_TESTS(TEST(every_value_survives_and_halfway_rounds_to_even),
          TEST(the_quick_half_conversions_agree_with_the_general_ones))
