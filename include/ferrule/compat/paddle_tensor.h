/* Paddle Inference on Ferrule: a predictor's inputs and outputs, in C++. */
#ifndef FERRULE_COMPAT_PADDLE_TENSOR_H
#define FERRULE_COMPAT_PADDLE_TENSOR_H

#include <vector>

#include "paddle_infer_declare.h"

namespace paddle_infer
{

/* Not in the order of PD_DataType. */
enum DataType : int {
    FLOAT32,
    INT64,
    INT32,
    UINT8,
    INT8
};

enum class PlaceType {
    kUNK = PD_PLACE_UNK,
    kCPU,
    kGPU,
    kXPU,
    kCUSTOM
};

enum class DataLayout {
    kUNK = -1,
    kAny,
    kNHWC,
    kNCHW
};

inline int GetNumBytesOfDataType(DataType type)
{
    return type == INT64 ? 8 : type == UINT8 || type == INT8 ? 1 : 4;
}

namespace detail
{

inline DataType named_type(PD_DataType type, const std::string &name)
{
    if (type == PD_DATA_UNK)
        throw std::runtime_error("\"" + name + "\" has no type that this interface can name");
    return type == PD_DATA_INT32 ? INT32 : type == PD_DATA_INT64 ? INT64 : DataType(type);
}

template <typename T> struct Access;

/* NOLINTBEGIN(bugprone-macro-parentheses): a type */
#define FERRULE_PADDLE_ACCESS(T, Name, TYPE)                                                    \
    template <> struct Access<T> {                                                              \
        static PD_DataType type() { return PD_DATA_##TYPE; }                                    \
        static void write(PD_Tensor *t, const T *data) { PD_TensorCopyFromCpu##Name(t, data); } \
        static void read(PD_Tensor *t, T *data) { PD_TensorCopyToCpu##Name(t, data); }          \
        static T *writable(PD_Tensor *t, PD_PlaceType place)                                    \
        {                                                                                       \
            return PD_TensorMutableData##Name(t, place);                                        \
        }                                                                                       \
        static T *data(PD_Tensor *t, PD_PlaceType *place, int32_t *size)                        \
        {                                                                                       \
            return PD_TensorData##Name(t, place, size);                                         \
        }                                                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FERRULE_PADDLE_ACCESS(float, Float, FLOAT32);
FERRULE_PADDLE_ACCESS(int64_t, Int64, INT64);
FERRULE_PADDLE_ACCESS(int32_t, Int32, INT32);
FERRULE_PADDLE_ACCESS(uint8_t, Uint8, UINT8);
FERRULE_PADDLE_ACCESS(int8_t, Int8, INT8);
#undef FERRULE_PADDLE_ACCESS

} // namespace detail

class Tensor
{
  public:
    explicit Tensor(detail::Owned<PD_Tensor> handle)
        : handle_(std::move(handle)), name_(PD_TensorGetName(handle_.get()))
    {
    }

    const std::string &name() const { return name_; }
    PlaceType place() const { return PlaceType::kCPU; }
    DataType type() const { return detail::named_type(PD_TensorGetDataType(handle_.get()), name_); }
    std::vector<int> shape() const
    {
        const auto dims = detail::own(PD_OneDimArrayInt32Destroy,
                                      [&] { return PD_TensorGetShape(handle_.get()); });

        return std::vector<int>(dims->data, dims->data + dims->size);
    }
    void Reshape(const std::vector<int> &shape)
    {
        detail::check([&] {
            PD_TensorReshape(handle_.get(), shape.size(), const_cast<int *>(shape.data()));
        });
    }

    template <typename T> void CopyFromCpu(const T *data)
    {
        detail::check([&] { detail::Access<T>::write(handle_.get(), data); });
    }
    template <typename T> void CopyToCpu(T *data) const
    {
        detail::check([&] { detail::Access<T>::read(handle_.get(), data); });
    }
    template <typename T> T *mutable_data(PlaceType place)
    {
        T *result = nullptr;

        detail::check([&] {
            result = detail::Access<T>::writable(handle_.get(), static_cast<PD_PlaceType>(place));
        });
        return result;
    }
    template <typename T> T *data(PlaceType *place, int *size) const
    {
        PD_PlaceType where = PD_PLACE_UNK;
        T *result = nullptr;

        detail::check([&] {
            result = detail::Access<T>::data(handle_.get(), place ? &where : nullptr, size);
        });
        *place = static_cast<PlaceType>(where);
        return result;
    }

    /* Lends `data` to an input until that is copied to, or to an output for runs to fill. The
     * layout changes nothing: the shape is taken as it is. */
    template <typename T>
    void ShareExternalData(const T *data, const std::vector<int> &shape, PlaceType place,
                           DataLayout = DataLayout::kNCHW)
    {
        detail::check([&] {
            PD_FerruleShareData(handle_.get(), detail::Access<T>::type(), const_cast<T *>(data),
                                shape.size(), shape.data(), static_cast<PD_PlaceType>(place));
        });
    }

    void SetLoD(const std::vector<std::vector<size_t>> &lod)
    {
        std::vector<PD_OneDimArraySize> levels(lod.size());
        std::vector<PD_OneDimArraySize *> pointers(lod.size());
        PD_TwoDimArraySize offsets = {lod.size(), pointers.data()};

        for (size_t i = 0; i < lod.size(); i++) {
            levels[i] = {lod[i].size(), const_cast<size_t *>(lod[i].data())};
            pointers[i] = &levels[i];
        }
        detail::check([&] { PD_TensorSetLod(handle_.get(), &offsets); });
    }
    std::vector<std::vector<size_t>> lod() const
    {
        const auto offsets =
            detail::own(PD_TwoDimArraySizeDestroy, [&] { return PD_TensorGetLod(handle_.get()); });
        std::vector<std::vector<size_t>> levels(offsets->size);

        for (size_t i = 0; i < levels.size(); i++)
            levels[i].assign(offsets->data[i]->data,
                             offsets->data[i]->data + offsets->data[i]->size);
        return levels;
    }

  private:
    detail::Owned<PD_Tensor> handle_;
    std::string name_;
};

} // namespace paddle_infer

namespace paddle
{

using PaddleDType = paddle_infer::DataType;
using PaddlePlace = paddle_infer::PlaceType;
using PaddleDataLayout = paddle_infer::DataLayout;
using paddle_infer::FLOAT32;
using paddle_infer::INT32;
using paddle_infer::INT64;
using paddle_infer::INT8;
using paddle_infer::UINT8;

inline int PaddleDtypeSize(PaddleDType type)
{
    return paddle_infer::GetNumBytesOfDataType(type);
}

class ZeroCopyTensor : public paddle_infer::Tensor
{
  public:
    using Tensor::Tensor;

    template <typename T> void copy_from_cpu(const T *data) { CopyFromCpu(data); }
    template <typename T> void copy_to_cpu(T *data) const { CopyToCpu(data); }
    /* Ignored: the data is on the host, wherever the model runs. */
    void SetPlace(PaddlePlace, int = -1) {}
};

} // namespace paddle

#endif
