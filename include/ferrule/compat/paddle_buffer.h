/* Paddle Inference on Ferrule: tensors as values, for PaddlePredictor::Run. */
#ifndef FERRULE_COMPAT_PADDLE_BUFFER_H
#define FERRULE_COMPAT_PADDLE_BUFFER_H

#include <cstring>
#include <utility>

#include "paddle_tensor.h"

namespace paddle
{

/* Bytes that it owns or borrows. A copy of borrowed bytes borrows them too. */
class PaddleBuf
{
  public:
    PaddleBuf() = default;
    explicit PaddleBuf(size_t length) { Resize(length); }
    PaddleBuf(void *data, size_t length) : data_(data), length_(length) {}
    PaddleBuf(const PaddleBuf &other) : data_(other.data_), length_(other.length_)
    {
        if (other.owned_) {
            owned_.reset(new char[length_]);
            data_ = std::memcpy(owned_.get(), other.data_, length_);
        }
    }
    PaddleBuf(PaddleBuf &&other) noexcept { Swap(other); }
    PaddleBuf &operator=(const PaddleBuf &other) { return *this = PaddleBuf(other); }
    PaddleBuf &operator=(PaddleBuf &&other) noexcept
    {
        PaddleBuf(std::move(other)).Swap(*this);
        return *this;
    }

    /* It only grows, and then does not keep the contents. */
    void Resize(size_t length)
    {
        if (length <= length_)
            return;
        if (data_ && !owned_)
            throw std::runtime_error("a PaddleBuf that borrows " + std::to_string(length_) +
                                     " bytes cannot grow to " + std::to_string(length));
        owned_.reset(new char[length]);
        data_ = owned_.get();
        length_ = length;
    }
    void Reset(void *data, size_t length) { *this = PaddleBuf(data, length); }

    void *data() const { return data_; }
    size_t length() const { return length_; }
    bool empty() const { return length_ == 0; }

  private:
    void Swap(PaddleBuf &other) noexcept
    {
        owned_.swap(other.owned_);
        std::swap(data_, other.data_);
        std::swap(length_, other.length_);
    }

    std::unique_ptr<char[]> owned_;
    void *data_ = nullptr;
    size_t length_ = 0;
};

/* No member has a default, since C++11 would then refuse to initialize it with braces. */
struct PaddleTensor {
    std::string name;
    std::vector<int> shape;
    PaddleBuf data;
    PaddleDType dtype;
    std::vector<std::vector<size_t>> lod;
};

} // namespace paddle

namespace paddle_infer
{
namespace detail
{

template <typename T> void transfer_as(Tensor &tensor, void *data, bool is_input)
{
    if (is_input)
        tensor.CopyFromCpu(static_cast<const T *>(data));
    else
        tensor.CopyToCpu(static_cast<T *>(data));
}

inline void transfer(Tensor &tensor, const paddle::PaddleTensor &value, bool is_input)
{
    static constexpr decltype(&transfer_as<float>) by_type[] = {
        transfer_as<float>, transfer_as<int64_t>, transfer_as<int32_t>, transfer_as<uint8_t>,
        transfer_as<int8_t>};

    by_type[value.dtype](tensor, value.data.data(), is_input);
}

/* For sizes that are not negative. A double is exact for any size that memory can have. */
inline double bytes_of(const paddle::PaddleTensor &value)
{
    double bytes = GetNumBytesOfDataType(value.dtype);

    for (const int size : value.shape)
        bytes *= size;
    return bytes;
}

inline void feed(Tensor &tensor, const paddle::PaddleTensor &value)
{
    tensor.Reshape(value.shape);
    if (value.dtype < FLOAT32 || value.dtype > INT8)
        throw std::runtime_error("the dtype of \"" + tensor.name() + "\" has not been set");
    if (bytes_of(value) > static_cast<double>(value.data.length()))
        throw std::runtime_error("the shape of \"" + tensor.name() + "\" needs more than the " +
                                 std::to_string(value.data.length()) + " bytes of its buffer");
    transfer(tensor, value, true);
    tensor.SetLoD(value.lod);
}

inline void fetch(Tensor &tensor, paddle::PaddleTensor &value)
{
    value.name = tensor.name();
    value.shape = tensor.shape();
    value.dtype = tensor.type();
    value.lod = tensor.lod();
    value.data.Resize(static_cast<size_t>(bytes_of(value)));
    transfer(tensor, value, false);
}

} // namespace detail
} // namespace paddle_infer

#endif
