/* Paddle Inference on Ferrule: how the C++ interface calls the C one. It needs C++11. */
#ifndef FERRULE_COMPAT_PADDLE_INFER_DECLARE_H
#define FERRULE_COMPAT_PADDLE_INFER_DECLARE_H

#include <memory>
#include <stdexcept>
#include <string>

#include "pd_inference_api.h"

namespace paddle_infer
{
namespace detail
{

template <typename T> using Owned = std::unique_ptr<T, void (*)(T *)>;

/* Makes a call into the C interface, and throws its error. */
template <typename Call> void check(Call call)
{
    PD_FerruleTakeError();
    call();
    if (const char *message = PD_FerruleTakeError())
        throw std::runtime_error(message);
}

template <typename T, typename Call> Owned<T> own(void (*destroy)(T *), Call call)
{
    Owned<T> result(nullptr, destroy);

    check([&] { result.reset(call()); });
    return result;
}

} // namespace detail
} // namespace paddle_infer

#endif
