/* What the programs of Ascend's media interfaces share. */
#ifndef TESTS_COMPAT_ACL_MEDIA_H
#define TESTS_COMPAT_ACL_MEDIA_H

#include <acl/acl.h>

#include "check.h"

/* The call gives `code`, and leaves a message that holds `words`. */
#define FAILS(call, code, words)                                                 \
    (aclGetRecentErrMsg(), CHECK(static_cast<unsigned>(call) == unsigned(code)), \
     CHECK(holds(aclGetRecentErrMsg(), words)))

/* x265 3.5 loses one block of settings for each encoder. */
extern "C" const char *__lsan_default_suppressions() /* NOLINT(misc-definitions-in-headers) */
{
    return "leak:x265_malloc";
}

extern "C" const char *__lsan_default_options() /* NOLINT(misc-definitions-in-headers) */
{
    return "print_suppressions=0";
}

/* FFmpeg is not instrumented, so TSan would see its frees and not the atomics that order them. */
extern "C" const char *__tsan_default_options() /* NOLINT(misc-definitions-in-headers) */
{
    return "ignore_noninstrumented_modules=1";
}

/* What a buffer is filled with, to show which bytes have been left alone. */
const char UNWRITTEN = 'Z';

inline unsigned aligned(unsigned value, unsigned multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

inline unsigned number(const char *text)
{
    return static_cast<unsigned>(std::strtoul(text, nullptr, 10));
}

inline void save(const std::string &path, const std::string &bytes)
{
    std::ofstream(path, std::ios::binary) << bytes;
}

/* `allocate` is one of the interfaces' own. */
template <typename Allocate> void *upload(const std::string &bytes, Allocate allocate)
{
    void *data = nullptr;

    OK(allocate(&data, bytes.size()));
    OK(aclrtMemcpy(data, bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE));
    return data;
}

inline std::string download(const void *data, size_t size)
{
    std::string bytes(size, 0);

    OK(aclrtMemcpy(&bytes[0], size, data, size, ACL_MEMCPY_DEVICE_TO_HOST));
    return bytes;
}

/* The packets of the file at `path`, whose sizes are listed beside it. */
inline std::vector<std::string> packets_of(const std::string &path)
{
    const std::string all = contents(path);
    std::ifstream sizes(path + ".sizes");
    std::vector<std::string> packets;

    for (size_t at = 0, size = 0; sizes >> size; at += size)
        packets.push_back(all.substr(at, size));
    CHECK(!packets.empty());
    return packets;
}

/* NV12 with other strides. What is added is UNWRITTEN, and what is taken away must be. */
inline std::string restride(const std::string &picture, unsigned width, unsigned height,
                            unsigned from_bytes, unsigned from_rows, unsigned to_bytes,
                            unsigned to_rows)
{
    std::string rest = picture, out(to_bytes * to_rows * 3 / 2, UNWRITTEN);

    for (unsigned row = 0; row < height * 3 / 2; row++) {
        const size_t from = (row < height ? row : row - height + from_rows) * from_bytes;
        const size_t to = (row < height ? row : row - height + to_rows) * to_bytes;

        out.replace(to, width, picture, from, width);
        rest.replace(from, width, width, UNWRITTEN);
    }
    CHECK(rest.find_first_not_of(UNWRITTEN) == std::string::npos);
    return out;
}

#endif
