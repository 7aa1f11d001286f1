/* Version 1's video, in the style of the vendor's samples, and its descriptions.
 *
 *     INPUT.h264 WIDTH HEIGHT KILOBITS OUTPUT.h265 DAMAGED.jpg
 */
#define ENABLE_DVPP_INTERFACE
#include <acl/ops/acl_dvpp.h>
#include <atomic>
#include <pthread.h>

#include "acl_media.h"

namespace
{

unsigned width, height;
aclrtContext context;
std::thread::id callers_of_callbacks;

/* It subscribes to nothing, and ignores what it is told. */
class Reporter
{
    std::atomic<bool> runs{true};
    std::thread thread{[this] {
        OK(aclrtSetCurrentContext(context));
        while (runs)
            aclrtProcessReport(10);
    }};

  public:
    uint64_t id()
    {
        callers_of_callbacks = thread.get_id();
        return thread.native_handle();
    }

    ~Reporter()
    {
        runs = false;
        thread.join();
    }
};

uint64_t this_thread()
{
    callers_of_callbacks = std::this_thread::get_id();
    return pthread_self();
}

/* It frees all that it is given. A skipped or failed frame is an empty string. */
void decoded(acldvppStreamDesc *input, acldvppPicDesc *output, void *pictures)
{
    std::string pixels;

    CHECK(std::this_thread::get_id() == callers_of_callbacks);
    if (output && acldvppGetPicDescRetCode(output) == 0) {
        CHECK(acldvppGetPicDescWidth(output) == width && acldvppGetPicDescHeight(output) == height);
        pixels = restride(download(acldvppGetPicDescData(output), acldvppGetPicDescSize(output)),
                          width, height, acldvppGetPicDescWidthStride(output),
                          acldvppGetPicDescHeightStride(output), width, height);
    }
    static_cast<std::vector<std::string> *>(pictures)->push_back(pixels);
    OK(output ? acldvppFree(acldvppGetPicDescData(output)) || acldvppDestroyPicDesc(output) : 0);
    OK(acldvppFree(acldvppGetStreamDescData(input)) || acldvppDestroyStreamDesc(input));
}

aclvdecChannelDesc *open_decoder(uint64_t thread)
{
    aclvdecChannelDesc *channel = aclvdecCreateChannelDesc();

    OK(aclvdecSetChannelDescChannelId(channel, 10) |
       aclvdecSetChannelDescThreadId(channel, thread));
    FAILS(aclvdecCreateChannel(channel), ACL_ERROR_INVALID_PARAM, "the Callback is not set");
    OK(aclvdecSetChannelDescCallback(channel, decoded) |
       aclvdecSetChannelDescEnType(channel, H264_HIGH_LEVEL));
    OK(aclvdecSetChannelDescOutPicFormat(channel, PIXEL_FORMAT_YUV_SEMIPLANAR_420));
    OK(aclvdecCreateChannel(channel));
    FAILS(aclvdecCreateChannel(channel), ACL_ERROR_INVALID_PARAM, "has a channel already");
    CHECK(aclvdecGetChannelDescCallback(channel) == decoded &&
          aclvdecGetChannelDescThreadId(channel) == thread);
    return channel;
}

/* The picture's description has only its buffer. */
void send(aclvdecChannelDesc *channel, const std::string &packet, void *pictures,
          bool skips = false)
{
    const unsigned size = aligned(width, 16) * height * 3 / 2;
    acldvppStreamDesc *input = acldvppCreateStreamDesc();

    OK(acldvppSetStreamDescData(input, upload(packet, acldvppMalloc)));
    OK(acldvppSetStreamDescSize(input, static_cast<uint32_t>(packet.size())));
    if (skips)
        return OK(aclvdecSendSkippedFrame(channel, input, nullptr, pictures));
    acldvppPicDesc *output = acldvppCreatePicDesc();

    OK(acldvppSetPicDescData(output, upload(std::string(size, UNWRITTEN), acldvppMalloc)));
    OK(acldvppSetPicDescSize(output, size));
    OK(aclvdecSendFrame(channel, input, output, nullptr, pictures));
}

std::vector<std::string> decode_to_the_end(const std::vector<std::string> &packets)
{
    Reporter reporter;
    aclvdecChannelDesc *channel = open_decoder(reporter.id());
    acldvppStreamDesc *end = acldvppCreateStreamDesc();
    std::vector<std::string> pictures;

    for (const std::string &packet : packets)
        send(channel, packet, &pictures);
    FAILS(aclvdecSendFrame(channel, end, nullptr, nullptr, nullptr), ACL_ERROR_INVALID_PARAM,
          "is NULL");
    OK(acldvppSetStreamDescEos(end, 1) ||
       aclvdecSendFrame(channel, end, nullptr, nullptr, nullptr));
    CHECK(pictures.size() == packets.size());
    OK(acldvppDestroyStreamDesc(end) || aclvdecDestroyChannel(channel) ||
       aclvdecDestroyChannelDesc(channel));
    return pictures;
}

/* Whether the callbacks have a thread of their own, or that of the sends. */
void destroying_a_decoder_finishes_its_frames(const std::vector<std::string> &packets,
                                              uint64_t thread, const std::string &second)
{
    aclvdecChannelDesc *channel = open_decoder(thread);
    std::vector<std::string> pictures;

    /* On a busy machine the callbacks' thread may lack a core for so long that it counts as away.
     */
    for (int attempt = 1;; attempt++) {
        pictures.clear();
        send(channel, "no packet at all", &pictures);
        for (size_t i = 0; i < packets.size(); i++)
            send(channel, packets[i], &pictures, i == 0);
        const aclError code = aclvdecDestroyChannel(channel);

        if (code == ACL_SUCCESS)
            break;
        CHECK(code == ACL_ERROR_WAIT_CALLBACK_TIMEOUT && aclGetRecentErrMsg() && attempt < 20);
        OK(aclvdecCreateChannel(channel));
    }
    CHECK(pictures.size() == packets.size() + 1);
    CHECK(pictures[0].empty() && pictures[1].empty() && pictures[2] == second);
    FAILS(aclvdecDestroyChannel(channel), ACL_ERROR_INVALID_PARAM, "has been destroyed");
    OK(aclvdecDestroyChannelDesc(channel));
}

void a_decoder_whose_thread_stays_away_is_destroyed_and_says_so(const std::string &packet)
{
    const uint64_t no_thread = 1;
    aclvdecChannelDesc *channel = open_decoder(no_thread);

    for (int i = 0; i < 3; i++)
        send(channel, packet, nullptr);
    FAILS(aclvdecDestroyChannel(channel), ACL_ERROR_WAIT_CALLBACK_TIMEOUT,
          "3 callback(s) have not run");
    OK(aclvdecCreateChannel(channel) || aclvdecDestroyChannelDesc(channel));
}

void encoded(acldvppPicDesc *input, acldvppStreamDesc *output, void *packets)
{
    CHECK(std::this_thread::get_id() == callers_of_callbacks && input);
    OK(acldvppGetStreamDescRetCode(output));
    static_cast<std::vector<std::string> *>(packets)->push_back(
        download(acldvppGetStreamDescData(output), acldvppGetStreamDescSize(output)));
    FAILS(acldvppDestroyStreamDesc(output), ACL_ERROR_INVALID_PARAM, "belongs to");
}

aclvencChannelDesc *open_encoder(uint64_t thread, uint32_t kilobits)
{
    aclvencChannelDesc *channel = aclvencCreateChannelDesc();
    uint32_t back = 0;
    size_t size = 0;

    OK(aclvencSetChannelDescThreadId(channel, thread) |
       aclvencSetChannelDescCallback(channel, encoded));
    OK(aclvencSetChannelDescEnType(channel, H265_MAIN_LEVEL) |
       aclvencSetChannelDescPicFormat(channel, PIXEL_FORMAT_YUV_SEMIPLANAR_420));
    OK(aclvencSetChannelDescPicWidth(channel, width) |
       aclvencSetChannelDescKeyFrameInterval(channel, 1000));
    FAILS(aclvencCreateChannel(channel), ACL_ERROR_INVALID_PARAM,
          "height must be from 128 to 4096, and not 0");
    FAILS(aclvencDestroyChannel(channel), ACL_ERROR_INVALID_PARAM, "has not been created");
    OK(aclvencSetChannelDescPicHeight(channel, height) | aclvencSetChannelDescRcMode(channel, 2) |
       aclvencSetChannelDescSrcRate(channel, 25));
    FAILS(aclvencSetChannelDescParam(channel, ACL_VENC_MAX_BITRATE_UINT32, 2, &kilobits),
          ACL_ERROR_INVALID_PARAM, "has 4 bytes");
    OK(aclvencSetChannelDescParam(channel, ACL_VENC_MAX_BITRATE_UINT32, 4, &kilobits));
    OK(aclvencGetChannelDescParam(channel, ACL_VENC_PIC_WIDTH_UINT32, 4, &size, &back));
    CHECK(size == 4 && back == width && aclvencGetChannelDescMaxBitRate(channel) == kilobits);
    OK(aclvencCreateChannel(channel));
    return channel;
}

/* One buffer serves every picture, and its description has nothing else. The tenth is a key frame.
 */
std::string encode(const std::vector<std::string> &pictures, uint32_t kilobits)
{
    Reporter reporter;
    aclvencChannelDesc *channel = open_encoder(reporter.id(), kilobits);
    aclvencFrameConfig *config = aclvencCreateFrameConfig();
    acldvppPicDesc *input = acldvppCreatePicDesc();
    const unsigned size = aligned(width, 16) * height * 3 / 2;
    std::vector<std::string> packets;
    std::string all;
    void *buffer = nullptr;

    OK(acldvppMalloc(&buffer, size) || acldvppSetPicDescData(input, buffer) ||
       acldvppSetPicDescSize(input, size));
    for (size_t i = 0; i < pictures.size(); i++) {
        const std::string wide =
            restride(pictures[i], width, height, width, height, aligned(width, 16), height);

        OK(aclrtMemcpy(buffer, size, wide.data(), size, ACL_MEMCPY_HOST_TO_DEVICE));
        OK(aclvencSetFrameConfigForceIFrame(config, i == 10) ||
           aclvencSendFrame(channel, input, nullptr, config, &packets));
    }
    OK(aclvencSetFrameConfigEos(config, 1) ||
       aclvencSendFrame(channel, nullptr, nullptr, config, nullptr));
    CHECK(packets.size() == pictures.size());
    OK(aclvencDestroyChannel(channel) || aclvencDestroyChannelDesc(channel) ||
       aclvencDestroyFrameConfig(config));
    OK(acldvppDestroyPicDesc(input) || acldvppFree(buffer));
    for (const std::string &packet : packets)
        all += packet;
    return all;
}

void stale_and_foreign_descriptions_are_errors()
{
    acldvppBatchPicDesc *batch = acldvppCreateBatchPicDesc(2);
    acldvppPicDesc *member = acldvppGetPicDesc(batch, 1);
    int foreign = 0;

    FAILS(acldvppGetPicDesc(batch, 2) != nullptr, 0, "has no picture 2");
    FAILS(acldvppCreateBatchPicDesc(0) != nullptr, 0, "from 1 to");
    FAILS(acldvppDestroyPicDesc(member), ACL_ERROR_INVALID_PARAM, "belongs to a batch");
    FAILS(acldvppSetPicDescWidth(reinterpret_cast<acldvppPicDesc *>(batch), 1),
          ACL_ERROR_INVALID_RESOURCE_HANDLE,
          "an acldvppBatchPicDesc is given for an acldvppPicDesc");
    FAILS(acldvppSetPicDescWidth(reinterpret_cast<acldvppPicDesc *>(&foreign), 1),
          ACL_ERROR_INVALID_RESOURCE_HANDLE, "acldvppSetPicDescWidth");
    OK(acldvppSetPicDescWidth(member, 5) || acldvppDestroyBatchPicDesc(batch));
    FAILS(acldvppGetPicDescWidth(member), 0, "acldvppGetPicDescWidth");
    FAILS(acldvppDestroyBatchPicDesc(batch), ACL_ERROR_INVALID_RESOURCE_HANDLE,
          "acldvppBatchPicDesc");
}

void a_damaged_jpeg_fails_its_stream(const std::string &file)
{
    acldvppChannelDesc *channel = acldvppCreateChannelDesc();
    acldvppPicDesc *output = acldvppCreatePicDesc();
    const auto size = static_cast<uint32_t>(file.size());
    void *data = upload(file, acldvppMalloc), *buffer = nullptr;
    acldvppJpegFormat format = ACL_JPEG_CSS_UNKNOWN;
    uint32_t bytes = 0;

    FAILS(acldvppJpegGetImageInfo(file.data(), 30, nullptr, nullptr, nullptr),
          ACL_ERROR_INVALID_PARAM, "ends before");
    FAILS(acldvppPngGetImageInfo(file.data(), size, nullptr, nullptr, nullptr),
          ACL_ERROR_INVALID_PARAM, "not a PNG");
    OK(acldvppJpegGetImageInfoV2(file.data(), size, nullptr, nullptr, nullptr, &format));
    OK(acldvppJpegPredictDecSize(file.data(), size, PIXEL_FORMAT_YUV_SEMIPLANAR_420, &bytes));
    OK(acldvppMalloc(&buffer, bytes) || acldvppSetPicDescData(output, buffer) ||
       acldvppSetPicDescSize(output, bytes));
    FAILS(acldvppJpegDecodeAsync(channel, data, size, output, nullptr), ACL_ERROR_INVALID_PARAM,
          "has not been created");
    OK(acldvppCreateChannel(channel) ||
       acldvppJpegDecodeAsync(channel, data, size, output, nullptr));
    FAILS(aclrtSynchronizeStream(nullptr), ACL_ERROR_FAILURE, "decoding a JPEG: no picture");
    CHECK(format == ACL_JPEG_CSS_420 && acldvppGetPicDescRetCode(output) != 0);
}

} // namespace

int main(int argc, char **argv)
{
    CHECK(argc == 7);
    const std::vector<std::string> packets = packets_of(argv[1]);
    const std::string output = argv[5];
    std::string all;

    width = number(argv[2]);
    height = number(argv[3]);
    OK(aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateContext(&context, 0));
    const std::vector<std::string> pictures = decode_to_the_end(packets);

    for (const std::string &picture : pictures)
        all += picture;
    save(output + ".nv12", all);
    save(output, encode(pictures, number(argv[4])));
    destroying_a_decoder_finishes_its_frames(packets, Reporter().id(), pictures[1]);
    destroying_a_decoder_finishes_its_frames(packets, this_thread(), pictures[1]);
    a_decoder_whose_thread_stays_away_is_destroyed_and_says_so(packets[0]);
    stale_and_foreign_descriptions_are_errors();
    a_damaged_jpeg_fails_its_stream(contents(argv[6]));
    OK(aclrtDestroyContext(context) || aclrtResetDevice(0) || aclFinalize());
}
