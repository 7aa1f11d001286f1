/* What the Paddle programs share. */
#ifndef TESTS_COMPAT_PADDLE_CHECK_H
#define TESTS_COMPAT_PADDLE_CHECK_H

#include <paddle_inference_api.h>

#include "check.h"

/* On ones, version N of the dense model gives WIDTH * N + 1. */
constexpr int WIDTH = 64;
static const std::vector<float> ones(3 * WIDTH, 1);

using Offsets = std::vector<std::vector<size_t>>;
using Shape = std::vector<int>;

#define REPORTS(call, words) \
    CHECK((PD_FerruleTakeError(), (call), holds(PD_FerruleTakeError(), words)))

template <typename Call> bool throws(Call call, const char *words)
{
    try {
        call();
    } catch (const std::runtime_error &error) {
        return holds(error.what(), words);
    }
    return false;
}

/* It borrows the numbers. */
template <typename T>
paddle::PaddleTensor value_of(const std::vector<T> &numbers, const Shape &shape,
                              paddle::PaddleDType type = paddle::FLOAT32, const char *name = "")
{
    return {name,
            shape,
            paddle::PaddleBuf(const_cast<T *>(numbers.data()), numbers.size() * sizeof(T)),
            type,
            {}};
}

inline float number_at(const paddle::PaddleTensor &value, int index)
{
    return static_cast<const float *>(value.data.data())[index];
}

#endif
