/* Ascend's media interfaces: every step failed in turn, and closing, fork and exit in mid-stream.
 */
#include <acl/dvpp/hi_dvpp.h>
#include <acl/ops/acl_dvpp.h>
#include <stdlib.h>
#include <string.h>

#include "base/sanitizer.h"
#include "support/harness.h"

enum {
    SIDE = 128,
    PICTURE_BYTES = SIDE * SIDE * 3 / 2,
    GREY = 90
};

#define STEP(succeeds)    \
    do {                  \
        if (!(succeeds))  \
            return false; \
    } while (0)

/* A grey picture, a packet, and a picture that is decoded or drawn. */
static struct {
    void *source, *packet, *target;
    uint32_t packet_bytes;
} memory;

static bool start(void)
{
    STEP(!aclInit(NULL) && !aclrtSetDevice(0) && !hi_mpi_sys_init());
    STEP(!hi_mpi_dvpp_malloc(0, &memory.source, PICTURE_BYTES) &&
         !acldvppMalloc(&memory.packet, PICTURE_BYTES) &&
         !acldvppMalloc(&memory.target, PICTURE_BYTES));
    return !aclrtMemset(memory.source, PICTURE_BYTES, GREY, PICTURE_BYTES);
}

/* It closes no channel itself. */
static void finish(void)
{
    CHECK(!aclFinalize());
    acldvppFree(memory.source);
    acldvppFree(memory.packet);
    acldvppFree(memory.target);
    memset(&memory, 0, sizeof memory);
}

static bool target_is_grey(void)
{
    uint8_t last = 0;

    STEP(!aclrtMemcpy(&last, 1, (char *)memory.target + PICTURE_BYTES - 1, 1, ACL_MEMCPY_DEFAULT));
    CHECK(abs(last - GREY) <= 1);
    return true;
}

static bool keep_packet(const void *data, uint32_t size)
{
    memory.packet_bytes = size;
    return !aclrtMemcpy(memory.packet, PICTURE_BYTES, data, size, ACL_MEMCPY_DEFAULT);
}

static bool open_codecs(hi_payload_type type)
{
    const hi_venc_chn_attr encoder = {{type, .pic_width = SIDE, .pic_height = SIDE},
                                      {HI_VENC_RC_MODE_H264_CBR, .h264_cbr = {25, 1, 25, 25, 500}}};

    return !hi_mpi_venc_create_chn(0, &encoder) &&
           !hi_mpi_venc_start_chn(0, &(hi_venc_start_param){-1}) &&
           !hi_mpi_vdec_create_chn(0, &(hi_vdec_chn_attr){type, HI_VDEC_SEND_MODE_FRAME}) &&
           !hi_mpi_vdec_start_recv_stream(0);
}

static int send_picture(void)
{
    const hi_video_frame_info frame = {
        {SIDE, SIDE, .pixel_format = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420, .width_stride = {SIDE},
         .virt_addr = {memory.source, (char *)memory.source + SIDE * SIDE}}};

    return hi_mpi_venc_send_frame(0, &frame, -1);
}

static int send_packet(void)
{
    const hi_vdec_stream stream = {
        .need_display = HI_TRUE, .len = memory.packet_bytes, .addr = memory.packet};
    hi_vdec_pic_info picture = {.pixel_format = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420,
                                .vir_addr = (uintptr_t)memory.target,
                                .buffer_size = PICTURE_BYTES};

    return hi_mpi_vdec_send_stream(0, &stream, &picture, -1);
}

static bool pass_one_through(void)
{
    hi_venc_pack pack;
    hi_venc_stream packets = {&pack, 1};
    hi_video_frame_info frame;
    hi_vdec_stream stream;

    STEP(!send_picture() && !hi_mpi_venc_get_stream(0, &packets, -1));
    STEP(!hi_mpi_venc_release_stream(0, &packets) && keep_packet(pack.addr, pack.len));
    /* A packet that is taken comes back, whatever fails. */
    STEP(!send_packet() && !hi_mpi_vdec_get_frame(0, &frame, NULL, &stream, -1));
    return frame.v_frame.frame_flag == 0;
}

static bool use_video_of_version_2(void)
{
    return start() && open_codecs(HI_PT_H264) && pass_one_through() && target_is_grey();
}

static bool use_pictures_of_version_2(void)
{
    hi_u32 task = 0;
    hi_s32 poll = 0;

    STEP(start() && open_codecs(HI_PT_JPEG) && !hi_mpi_sys_create_epoll(1, &poll));
    STEP(pass_one_through() && target_is_grey() &&
         !hi_mpi_vpc_create_chn(0, &(hi_vpc_chn_attr){0}));
    const hi_vpc_pic_info from = {memory.source, PICTURE_BYTES, SIDE, SIDE,
                                  .picture_format = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420};
    hi_vpc_pic_info to = {memory.target, PICTURE_BYTES, 32, 32,
                          .picture_format = HI_PIXEL_FORMAT_RGB_888};

    return !hi_mpi_vpc_resize(0, &from, &to, 0, 0, 0, &task, -1);
}

static struct {
    acldvppChannelDesc *channel;
    acldvppBatchPicDesc *batch;
    acldvppJpegeConfig *jpeg;
    acldvppStreamDesc *stream;
    aclvencChannelDesc *encoder;
    aclvencFrameConfig *frame;
    aclvdecChannelDesc *decoder;
    acldvppPicDesc *source, *target; /* the batch's */
    bool has_failed;
} held;

static bool describe_pictures(void)
{
    STEP(start() && (held.batch = acldvppCreateBatchPicDesc(2)));
    for (uint32_t i = 0; i < 2; i++) {
        acldvppPicDesc *picture = *(i ? &held.target : &held.source) =
            acldvppGetPicDesc(held.batch, i);

        CHECK(!acldvppSetPicDescData(picture, i ? memory.target : memory.source) &&
              !acldvppSetPicDescSize(picture, PICTURE_BYTES) &&
              !acldvppSetPicDescWidth(picture, SIDE) && !acldvppSetPicDescHeight(picture, SIDE));
    }
    return true;
}

static bool use_pictures_of_version_1(void)
{
    STEP(describe_pictures() && (held.channel = acldvppCreateChannelDesc()));
    STEP((held.jpeg = acldvppCreateJpegeConfig()) && !acldvppCreateChannel(held.channel));
    memory.packet_bytes = PICTURE_BYTES;
    STEP(!acldvppJpegEncodeAsync(held.channel, held.source, memory.packet, &memory.packet_bytes,
                                 held.jpeg, NULL));
    STEP(!aclrtSynchronizeStream(NULL));
    STEP(!acldvppJpegDecodeAsync(held.channel, memory.packet, memory.packet_bytes, held.target,
                                 NULL));
    STEP(!acldvppVpcConvertColorAsync(held.channel, held.target, held.source, NULL));
    return !aclrtSynchronizeStream(NULL) && target_is_grey();
}

static void on_packet(acldvppPicDesc *input, acldvppStreamDesc *output, void *user)
{
    held.has_failed |=
        !keep_packet(acldvppGetStreamDescData(output), acldvppGetStreamDescSize(output));
}

static void on_picture(acldvppStreamDesc *input, acldvppPicDesc *output, void *user)
{
    held.has_failed |= acldvppGetPicDescRetCode(output) != 0;
}

/* It leaves a callback that has not run in each channel. */
static bool use_video_of_version_1(void)
{
    STEP(describe_pictures() && (held.encoder = aclvencCreateChannelDesc()) &&
         (held.frame = aclvencCreateFrameConfig()) && (held.decoder = aclvdecCreateChannelDesc()) &&
         (held.stream = acldvppCreateStreamDesc()));
    CHECK(!aclvencSetChannelDescThreadId(held.encoder, pthread_self()) &&
          !aclvencSetChannelDescCallback(held.encoder, on_packet) &&
          !aclvencSetChannelDescEnType(held.encoder, H264_BASELINE_LEVEL) &&
          !aclvencSetChannelDescPicWidth(held.encoder, SIDE) &&
          !aclvencSetChannelDescPicHeight(held.encoder, SIDE));
    CHECK(!aclvdecSetChannelDescThreadId(held.decoder, pthread_self()) &&
          !aclvdecSetChannelDescCallback(held.decoder, on_picture) &&
          !aclvdecSetChannelDescEnType(held.decoder, H264_BASELINE_LEVEL));
    STEP(!aclvencCreateChannel(held.encoder) && !aclvdecCreateChannel(held.decoder));
    STEP(!aclvencSendFrame(held.encoder, held.source, NULL, held.frame, NULL));
    CHECK(!aclrtProcessReport(-1));
    STEP(!held.has_failed && !acldvppSetStreamDescData(held.stream, memory.packet) &&
         !acldvppSetStreamDescSize(held.stream, memory.packet_bytes));
    STEP(!aclvdecSendFrame(held.decoder, held.stream, held.target, NULL, NULL));
    CHECK(!aclrtProcessReport(-1));
    return !held.has_failed && target_is_grey() &&
           !aclvdecSendFrame(held.decoder, held.stream, held.target, NULL, NULL) &&
           !aclvencSendFrame(held.encoder, held.source, NULL, held.frame, NULL);
}

static void destroy_descriptions(void)
{
    acldvppDestroyChannelDesc(held.channel);
    acldvppDestroyBatchPicDesc(held.batch);
    acldvppDestroyJpegeConfig(held.jpeg);
    acldvppDestroyStreamDesc(held.stream);
    aclvencDestroyChannelDesc(held.encoder);
    aclvencDestroyFrameConfig(held.frame);
    aclvdecDestroyChannelDesc(held.decoder);
    memset(&held, 0, sizeof held);
}

/* Fails each operation of `kind`, once and for good. A failure must leave `words`. */
static void fail_each(bool (*use)(void), enum fault_kind kind, const char *words)
{
    int failures = 0;

    for (int step = 0;; step++) {
        aclGetRecentErrMsg();
        probe_arm(kind, step / 2, step % 2);
        const bool has_worked = use();
        const char *message = aclGetRecentErrMsg();

        CHECK(has_worked || (message && strstr(message, words)));
        failures += !has_worked;
        finish();
        destroy_descriptions();
        const bool has_fired = probe_disarm();

        AWAIT(probe_live_blocks() == 0 && probe_live_handles() == 0);
        if (!has_fired) {
            CHECK(has_worked && failures > 0);
            return;
        }
    }
}

static bool (*const uses[])(void) = {use_video_of_version_2, use_pictures_of_version_2,
                                     use_video_of_version_1, use_pictures_of_version_1};

static void media_leaks_nothing_when_memory_or_threads_run_out(void)
{
    setenv("FERRULE_ACL_DEVICES", device_name, 1);
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        fail_each(uses[i], FAULT_ALLOCATION, "memory");
    fail_each(use_pictures_of_version_1, FAULT_THREAD_START, "thread");
}

static void media_leaks_nothing_when_ffmpeg_fails(void)
{
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        fail_each(uses[i], FAULT_LIBRARY_CALL, "its library reported a failure");
}

static atomic_int passes;

static void *pass_until_closed(void *unused)
{
    while (pass_one_through())
        passes++;
    return NULL;
}

static void *send_until_closed(void *unused)
{
    while (!send_picture())
        passes++;
    return NULL;
}

/* The second fills its channel, and waits. */
static pthread_t start_work(int round)
{
    passes = 0;
    CHECK(start() && open_codecs(HI_PT_H264));
    const pthread_t thread = start_thread(round % 2 ? send_until_closed : pass_until_closed, NULL);

    AWAIT(passes >= (round < 8 ? round : 64));
    return thread;
}

static void channels_may_be_closed_in_any_way_under_a_thread_at_work(void)
{
    for (int round = 0; round < 14; round++) {
        const pthread_t thread = start_work(round);

        if (round % 3 == 0)
            CHECK(!hi_mpi_vdec_destroy_chn(0) && !hi_mpi_venc_destroy_chn(0));
        else
            CHECK(round % 3 == 1 ? !hi_mpi_sys_exit() : !aclFinalize() && !aclInit(NULL));
        join_thread(thread);
        finish();
    }
}

static void *wait_until_closed(void *unused)
{
    hi_video_frame_info frame;
    hi_vdec_stream stream;

    passes += pass_one_through();
    CHECK((unsigned)hi_mpi_vdec_get_frame(0, &frame, NULL, &stream, -1) == HI_ERR_VDEC_UNEXIST);
    return NULL;
}

static void use_inherited(void)
{
    CHECK((unsigned)send_picture() == HI_ERR_VENC_SYS_ERROR &&
          strstr(aclGetRecentErrMsg(), "fork"));
    CHECK(aclvdecSendFrame(held.decoder, held.stream, held.target, NULL, NULL) &&
          strstr(aclGetRecentErrMsg(), "fork"));
    CHECK(!aclvencDestroyChannel(held.encoder) && !hi_mpi_venc_destroy_chn(0) &&
          !hi_mpi_vdec_destroy_chn(0));
    CHECK(open_codecs(HI_PT_JPEG) && pass_one_through() && !aclFinalize());
}

static void a_forked_child_is_told_and_can_make_its_own_channels(void)
{
    CHECK(use_video_of_version_1() && open_codecs(HI_PT_H264));
    /* AddressSanitizer's own allocator may be locked in the child of a thread at work. */
    const pthread_t thread = start_thread(FRL_ASAN ? wait_until_closed : pass_until_closed, NULL);

    AWAIT(passes > 0);
    for (int i = 0; i < 8; i++)
        finish_child(start_child(use_inherited));
    CHECK(!hi_mpi_sys_exit());
    join_thread(thread);
    finish();
    destroy_descriptions();
}

/* The exit may come while a codec is joining its threads. */
FRL_API const char *__tsan_default_options(void);

const char *__tsan_default_options(void)
{
    return "report_thread_leaks=0";
}

static int exit_round;

static void finalize(void)
{
    CHECK(!aclFinalize());
}

static void exit_in_mid_stream(void)
{
    CHECK(exit_round % 4 < 2 || !atexit(finalize));
    pthread_detach(start_work(exit_round));
    exit(0);
}

static void exit_is_clean_with_channels_at_work(void)
{
    for (exit_round = 0; exit_round < 12; exit_round++)
        finish_child(start_child(exit_in_mid_stream));
}

RUN_CASES(CASE(media_leaks_nothing_when_memory_or_threads_run_out),
          CASE(media_leaks_nothing_when_ffmpeg_fails),
          CASE(channels_may_be_closed_in_any_way_under_a_thread_at_work),
          CASE(a_forked_child_is_told_and_can_make_its_own_channels),
          CASE(exit_is_clean_with_channels_at_work))
