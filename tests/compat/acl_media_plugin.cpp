/* A decoder and an encoder with the habits of the vendor's FFmpeg plug-in, on hi_mpi.
 *
 *     transcode h264|h265 INPUT WIDTH HEIGHT cbr|vbr KILOBITS OUTPUT
 *     mishaps INPUTS_STEM WIDTH HEIGHT
 */
#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "acl.h"
#include "acl_media.h"
#include "hi_dvpp.h"

namespace
{

const unsigned FRAME_RATE = 25, KEY_INTERVAL = 25;
unsigned width, height;

void *on_device(const std::string &bytes)
{
    return upload(bytes,
                  [](void **data, size_t size) { return hi_mpi_dvpp_malloc(0, data, size); });
}

/* As a struct on the stack is, before some of its fields are set. */
template <typename Struct> Struct litter()
{
    Struct value;

    std::memset(&value, 0x6B, sizeof value);
    return value;
}

/* Each part makes a context, and never destroys it. */
aclrtContext new_context()
{
    aclrtContext context = nullptr;

    OK(aclrtCreateContext(&context, 0));
    return context;
}

void create_decoder(int channel, hi_payload_type type, hi_video_out_order order)
{
    hi_pic_buf_attr buffer = {width,
                              height,
                              0,
                              HI_DATA_BIT_WIDTH_8,
                              HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420,
                              HI_COMPRESS_MODE_NONE};
    hi_vdec_chn_attr attr = {};
    hi_vdec_chn_param param;

    attr.type = type;
    attr.mode = HI_VDEC_SEND_MODE_FRAME;
    attr.pic_width = width;
    attr.pic_height = height;
    attr.frame_buf_size = hi_vdec_get_pic_buf_size(type, &buffer);
    attr.video_attr.tmv_buf_size = hi_vdec_get_tmv_buf_size(type, width, height);
    CHECK(attr.frame_buf_size >= width * height * 3 / 2 && attr.video_attr.tmv_buf_size > 0);
    OK(hi_mpi_vdec_create_chn(channel, &attr));
    OK(hi_mpi_vdec_get_chn_param(channel, &param));
    param.video_param.compress_mode = HI_COMPRESS_MODE_HFBC;
    param.video_param.video_format = HI_VIDEO_FORMAT_TILE_64x16;
    param.video_param.out_order = order;
    OK(hi_mpi_vdec_set_chn_param(channel, &param));
}

/* A packet with a buffer for its picture, whose strides are wider than need be. */
struct Send {
    hi_vdec_stream stream = litter<hi_vdec_stream>();
    hi_vdec_pic_info picture = litter<hi_vdec_pic_info>();

    Send(const std::string &packet, hi_u64 pts, bool is_shown = true)
    {
        stream.end_of_stream = packet.empty() ? HI_TRUE : HI_FALSE;
        stream.need_display = is_shown ? HI_TRUE : HI_FALSE;
        stream.pts = pts;
        stream.len = static_cast<hi_u32>(packet.size());
        stream.addr = packet.empty() ? nullptr : static_cast<hi_u8 *>(on_device(packet));
        picture.pixel_format = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420;
        picture.vir_addr = picture.buffer_size = 0;
        if (packet.empty() || !is_shown)
            return;
        picture.width = picture.height = 0;
        picture.width_stride = ALIGN_UP(width, 16) + 32;
        picture.height_stride = height + 6;
        picture.buffer_size = picture.width_stride * picture.height_stride * 3 / 2;
        picture.vir_addr =
            reinterpret_cast<hi_u64>(on_device(std::string(picture.buffer_size, UNWRITTEN)));
    }

    int to(int channel, int milliseconds)
    {
        return hi_mpi_vdec_send_stream(channel, &stream, &picture, milliseconds);
    }
};

struct Got {
    hi_video_frame_info info;
    hi_vdec_stream stream;
    std::string pixels;

    int from(int channel, int milliseconds)
    {
        hi_vdec_supplement_info supplement;
        const int code = hi_mpi_vdec_get_frame(channel, &info, &supplement, &stream, milliseconds);
        const hi_video_frame &frame = info.v_frame;

        if (code != HI_SUCCESS)
            return code;
        const unsigned bytes = frame.width_stride[0], rows = frame.height_stride[0];

        pixels.clear();
        if (frame.frame_flag == 0 && stream.need_display)
            pixels = restride(download(frame.virt_addr[0], bytes * rows * 3 / 2), frame.width,
                              frame.height, bytes, rows, width, height);
        CHECK(frame.pts == stream.pts);
        OK(hi_mpi_dvpp_free(stream.addr));
        OK(frame.virt_addr[0] ? hi_mpi_dvpp_free(frame.virt_addr[0]) : 0);
        return hi_mpi_vdec_release_frame(channel, &info);
    }
};

class Decoder
{
    aclrtContext context = new_context();
    std::atomic<bool> is_flushing{false}, has_ended{false}, runs{true};
    std::thread thread;

    void receive()
    {
        OK(aclrtSetCurrentContext(context));
        for (Got got; runs;) {
            /* The plug-in looks afterwards, and so races with itself. */
            const bool was_flushing = is_flushing;
            const unsigned code = static_cast<unsigned>(got.from(0, 20));

            returns += code == HI_SUCCESS;
            if (code == HI_SUCCESS && !got.pixels.empty())
                pictures.push_back(got.pixels);
            has_ended = has_ended || (code == HI_ERR_VDEC_BUF_EMPTY && was_flushing);
        }
    }

  public:
    std::vector<std::string> pictures;
    size_t returns = 0;

    explicit Decoder(hi_payload_type type)
    {
        OK(hi_mpi_sys_init());
        create_decoder(0, type, HI_VIDEO_OUT_ORDER_DISPLAY);
        OK(hi_mpi_vdec_start_recv_stream(0));
        thread = std::thread(&Decoder::receive, this);
    }

    void decode(const std::string &header, const std::vector<std::string> &packets)
    {
        OK(Send(header, 0, false).to(0, 1000));
        for (size_t i = 0; i < packets.size(); i++) {
            Send send(packets[i], i);
            unsigned code = 0;

            while ((code = static_cast<unsigned>(send.to(0, 10))) == HI_ERR_VDEC_BUF_FULL)
                continue;
            OK(code);
        }
        OK(Send("", 0).to(0, -1));
        is_flushing = true;
        while (!has_ended)
            std::this_thread::yield();
    }

    void close()
    {
        OK(hi_mpi_vdec_stop_recv_stream(0));
        OK(hi_mpi_vdec_destroy_chn(0));
        OK(hi_mpi_sys_exit());
        runs = false;
        thread.join();
    }
};

hi_venc_chn_attr encoder_attr(hi_payload_type type, bool is_variable, unsigned kilobits)
{
    hi_venc_chn_attr attr = litter<hi_venc_chn_attr>();

    attr.venc_attr.type = type;
    attr.venc_attr.max_pic_width = attr.venc_attr.max_pic_height = 4096;
    attr.venc_attr.pic_width = width;
    attr.venc_attr.pic_height = height;
    attr.venc_attr.buf_size = 4096 * 4096 * 3 / 2;
    attr.venc_attr.profile = type == HI_PT_H264;
    attr.venc_attr.is_by_frame = HI_TRUE;
    attr.gop_attr.gop_mode = HI_VENC_GOP_MODE_NORMAL_P;
    if (is_variable) {
        attr.rc_attr.rc_mode =
            type == HI_PT_H264 ? HI_VENC_RC_MODE_H264_VBR : HI_VENC_RC_MODE_H265_VBR;
        attr.rc_attr.h265_vbr = {KEY_INTERVAL, 1, FRAME_RATE, FRAME_RATE, kilobits};
    } else {
        attr.rc_attr.rc_mode =
            type == HI_PT_H264 ? HI_VENC_RC_MODE_H264_CBR : HI_VENC_RC_MODE_H265_CBR;
        attr.rc_attr.h264_cbr = {KEY_INTERVAL, 1, FRAME_RATE, FRAME_RATE, kilobits};
    }
    return attr;
}

/* A picture on the device, whose strides are wider than need be. */
hi_video_frame_info frame_of(const std::string &pixels, hi_u64 pts)
{
    const unsigned bytes = ALIGN_UP(width, 16) + 16, rows = height + 2, size = bytes * rows * 3 / 2;
    const std::string wide = restride(pixels, width, height, width, height, bytes, rows);
    hi_video_frame_info info = litter<hi_video_frame_info>();
    hi_video_frame &frame = info.v_frame;

    OK(hi_mpi_dvpp_malloc(0, &frame.virt_addr[0], size));
    frame.virt_addr[1] = static_cast<char *>(frame.virt_addr[0]) + bytes * rows;
    OK(aclrtMemcpy(frame.virt_addr[0], size, &wide[0], bytes * rows, ACL_MEMCPY_HOST_TO_DEVICE));
    OK(aclrtMemcpy(frame.virt_addr[1], size, &wide[bytes * rows], bytes * rows / 2,
                   ACL_MEMCPY_HOST_TO_DEVICE));
    frame.width = width;
    frame.height = height;
    frame.pixel_format = HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420;
    frame.width_stride[0] = frame.width_stride[1] = bytes;
    frame.pts = pts;
    return info;
}

class Encoder
{
    aclrtContext context = new_context();
    bool has_system = false;
    int channel = 0;
    std::atomic<size_t> wanted{SIZE_MAX};
    std::thread thread;
    std::mutex lock;
    std::deque<hi_venc_pack> packs;

    void receive()
    {
        hi_dvpp_epoll_event event = {HI_DVPP_EPOLL_IN, this}, events[4];
        int poll = 0, count = 0;

        OK(aclrtSetCurrentContext(context));
        const int descriptor = hi_mpi_venc_get_fd(channel);

        OK(hi_mpi_sys_create_epoll(10, &poll));
        OK(hi_mpi_sys_ctl_epoll(poll, HI_DVPP_EPOLL_CTL_ADD, descriptor, &event));
        for (size_t received = 0; received < wanted;) {
            hi_venc_chn_status status;
            hi_venc_pack pack[2];
            hi_venc_stream stream = litter<hi_venc_stream>();

            OK(hi_mpi_sys_wait_epoll(poll, events, 3, 5, &count));
            OK(hi_mpi_venc_query_status(channel, &status));
            CHECK(count == 0 || (count == 1 && events[0].data == this && status.cur_packs == 1));
            stream.pack = pack;
            stream.pack_cnt = status.cur_packs;
            if (hi_mpi_venc_get_stream(channel, &stream, 5) != HI_SUCCESS)
                continue;
            CHECK(stream.pack_cnt == 1 && stream.seq == received++);
            OK(hi_mpi_venc_release_stream(channel, &stream));
            OK(hi_mpi_dvpp_free(reinterpret_cast<void *>(pack[0].input_addr)));
            std::lock_guard<std::mutex> guard(lock);
            packs.push_back(pack[0]);
        }
        OK(hi_mpi_sys_ctl_epoll(poll, HI_DVPP_EPOLL_CTL_DEL, descriptor, nullptr));
        OK(hi_mpi_sys_close_epoll(poll));
    }

  public:
    int open(const hi_venc_chn_attr &attr)
    {
        hi_venc_mod_param module = litter<hi_venc_mod_param>();
        hi_venc_rc_param rate;
        int code = 0;

        OK(hi_mpi_sys_init());
        has_system = true;
        module.mod_type = HI_VENC_MOD_H264;
        OK(hi_mpi_venc_get_mod_param(&module));
        module.h264_mod_param.one_stream_buf = 1;
        code = hi_mpi_venc_set_mod_param(&module);
        CHECK(code == HI_SUCCESS || static_cast<unsigned>(code) == HI_ERR_VENC_NOT_PERM);
        while (static_cast<unsigned>(code = hi_mpi_venc_create_chn(channel, &attr)) ==
               HI_ERR_VENC_EXIST)
            channel++;
        if (code != HI_SUCCESS)
            return code;
        OK(hi_mpi_venc_set_scene_mode(channel, HI_VENC_SCENE_0));
        OK(hi_mpi_venc_get_rc_param(channel, &rate));
        rate.threshold_i[15] = 255;
        OK(hi_mpi_venc_set_rc_param(channel, &rate));
        thread = std::thread(&Encoder::receive, this);
        return HI_SUCCESS;
    }

    /* There is no flush. The packets are read long after their release. */
    std::string encode(const std::vector<std::string> &pictures)
    {
        const hi_venc_start_param start = {-1};
        std::string out;

        for (size_t i = 0; i < pictures.size(); i++) {
            const hi_video_frame_info frame = frame_of(pictures[i], 1000 - i);

            OK(hi_mpi_venc_start_chn(channel, &start));
            OK(hi_mpi_venc_send_frame(channel, &frame, 10000));
        }
        wanted = pictures.size();
        thread.join();
        for (size_t i = 0; i < packs.size(); i++) {
            const hi_venc_pack &pack = packs[i];

            CHECK(pack.pts == 1000 - i);
            CHECK((pack.data_type.h265_type == HI_VENC_H265_NALU_P_SLICE) ==
                  (i % KEY_INTERVAL != 0));
            out += download(pack.addr + pack.offset, pack.len - pack.offset);
            CHECK(hi_mpi_dvpp_free(pack.addr + pack.offset) != HI_SUCCESS);
        }
        return out;
    }

    /* What stopping the channel gave, which destroying it gives too. */
    unsigned close()
    {
        const int code = hi_mpi_venc_stop_chn(channel);

        CHECK(has_system && hi_mpi_venc_destroy_chn(channel) == code);
        OK(hi_mpi_sys_exit());
        return static_cast<unsigned>(code);
    }
};

/* It never finalizes. */
void transcode(char **words)
{
    const hi_payload_type type = words[0] == std::string("h264") ? HI_PT_H264 : HI_PT_H265;
    const std::string input = words[1], output = words[6];
    const std::vector<std::string> packets = packets_of(input);
    const hi_venc_chn_attr attr =
        encoder_attr(type, words[4] == std::string("vbr"), number(words[5]));
    Decoder decoder(type);
    Encoder encoder;
    std::string all;

    OK(hi_mpi_venc_create_chn(0, &attr)); /* so that the plug-in must look for a number */
    OK(encoder.open(attr));
    decoder.decode(contents(input + ".header"), packets);
    decoder.close();
    CHECK(decoder.returns == packets.size() + 1);
    for (const std::string &picture : decoder.pictures)
        all += picture;
    save(output + ".nv12", all);
    save(output, encoder.encode(decoder.pictures));
    OK(encoder.close());
    FAILS(hi_mpi_venc_stop_chn(0), HI_ERR_VENC_UNEXIST, "there is no encoder 0");
}

void an_encoder_that_cannot_start_says_why_and_closes()
{
    hi_venc_chn_attr attr = encoder_attr(HI_PT_H264, false, 500);

    FAILS(hi_mpi_sys_init(), HI_ERR_SYS_NOT_READY, "no context");
    FAILS(hi_mpi_venc_create_chn(0, &attr), HI_ERR_VENC_SYS_NOT_READY, "hi_mpi_sys_init");
    FAILS(hi_mpi_venc_stop_chn(0), HI_ERR_VENC_UNEXIST, "no encoder");
    OK(hi_mpi_sys_exit());
    Encoder encoder;

    attr.venc_attr.pic_width = 64;
    FAILS(encoder.open(attr), HI_ERR_VENC_ILLEGAL_PARAM, "width must be from 128 to 4096");
    FAILS(hi_mpi_venc_create_chn(-1, &attr), HI_ERR_VENC_INVALID_CHN_ID, "from 0 to 255");
    attr = encoder_attr(HI_PT_H264, false, 0);
    FAILS(hi_mpi_venc_create_chn(0, &attr), HI_ERR_VENC_ILLEGAL_PARAM, "bit rate");
    attr.rc_attr.rc_mode = HI_VENC_RC_MODE_H265_CBR;
    FAILS(hi_mpi_venc_create_chn(0, &attr), HI_ERR_VENC_ILLEGAL_PARAM, "rate mode");
    attr.venc_attr.type = HI_PT_PNG;
    FAILS(hi_mpi_venc_create_chn(0, &attr), HI_ERR_VENC_NOT_SUPPORT, "payload type 268");
    FAILS(hi_mpi_venc_create_chn(0, nullptr), HI_ERR_VENC_NULL_PTR, "`attr` is NULL");
    CHECK(encoder.close() == HI_ERR_VENC_UNEXIST);
}

void a_decoder_refuses_bad_sends(const std::vector<std::string> &packets)
{
    Send good(packets[0], 0), bad = good;
    Got got;

    FAILS(good.to(1, 0), HI_ERR_VDEC_UNEXIST, "no decoder 1");
    create_decoder(1, HI_PT_H264, HI_VIDEO_OUT_ORDER_DISPLAY);
    FAILS(good.to(1, 0), HI_ERR_VDEC_NOT_PERM, "not started");
    OK(hi_mpi_vdec_start_recv_stream(1));
    FAILS(hi_mpi_vdec_reset_chn(1), HI_ERR_VDEC_NOT_PERM, "stop");
    FAILS(good.to(1, -2), HI_ERR_VDEC_ILLEGAL_PARAM, "time limit");
    bad.stream.len = 0;
    FAILS(bad.to(1, 0), HI_ERR_VDEC_ILLEGAL_PARAM, "empty");
    bad.stream.len = 1 << 20;
    FAILS(bad.to(1, 0), HI_ERR_VDEC_BAD_ADDR, "pass the end");
    (bad = good).picture.buffer_size--;
    FAILS(bad.to(1, 0), HI_ERR_VDEC_ILLEGAL_PARAM, "but the buffer has");
    (bad = good).picture.pixel_format = HI_PIXEL_FORMAT_FLOAT32;
    FAILS(bad.to(1, 0), HI_ERR_VDEC_NOT_SUPPORT, "pixel format 1002");
    bad = Send(packets[0], 0);
    OK(hi_mpi_dvpp_free(reinterpret_cast<void *>(bad.picture.vir_addr)));
    FAILS(bad.to(1, 0), HI_ERR_VDEC_BAD_ADDR, "has been freed");
    CHECK(static_cast<unsigned>(got.from(1, 1)) == HI_ERR_VDEC_BUF_EMPTY && !aclGetRecentErrMsg());

    /* These fail only once they are decoded, and come back at once or at the end. */
    OK(Send(packets[1], 7).to(1, 0));
    OK(got.from(1, 0));
    CHECK(got.info.v_frame.frame_flag == 1 && got.stream.pts == 7);
    CHECK(holds(aclGetRecentErrMsg(), "no picture can be decoded from the packet (FFmpeg: "));
    good.picture.width_stride = 32;
    OK(good.to(1, 0) | Send("", 0).to(1, 0) | got.from(1, 0));
    CHECK(got.info.v_frame.frame_flag == 1 && holds(aclGetRecentErrMsg(), "strides of 32 bytes"));
    OK(hi_mpi_vdec_destroy_chn(1));
}

/* Twice, since another stream may follow the end. */
std::vector<hi_u64> order_of_return(const std::vector<std::string> &packets,
                                    hi_video_out_order order)
{
    std::vector<hi_u64> times[2];
    Got got;

    create_decoder(2, HI_PT_H264, order);
    OK(hi_mpi_vdec_start_recv_stream(2));
    for (std::vector<hi_u64> &each : times) {
        for (size_t i = 0; i <= 12; i++)
            OK(Send(i < 12 ? packets[i] : "", i).to(2, 0));
        while (got.from(2, 0) == HI_SUCCESS && !got.pixels.empty())
            each.push_back(got.stream.pts);
    }
    OK(hi_mpi_vdec_destroy_chn(2));
    CHECK(times[0].size() == 12 && times[0] == times[1]);
    return times[0];
}

void a_picture_is_resized_and_converted_as_an_edit_would(const std::string &packet)
{
    const hi_vpc_chn_attr attr = {};
    Send whole(packet, 0), small(packet, 1);
    hi_video_frame_info frames[2];
    hi_vdec_stream stream;
    hi_u32 task = 0;

    small.picture = {60, 40, 192, 40, HI_PIXEL_FORMAT_BGR_888, small.picture.vir_addr, 192 * 40,
                     0,  0,  0,   0};
    create_decoder(4, HI_PT_H264, HI_VIDEO_OUT_ORDER_DISPLAY);
    OK(hi_mpi_vdec_start_recv_stream(4) || whole.to(4, 0) || small.to(4, 0) ||
       Send("", 0).to(4, 0));
    for (hi_video_frame_info &frame : frames)
        OK(hi_mpi_vdec_get_frame(4, &frame, nullptr, &stream, 0) || frame.v_frame.frame_flag);
    const hi_vpc_pic_info from = {frames[0].v_frame.virt_addr[0],
                                  whole.picture.buffer_size,
                                  width,
                                  height,
                                  whole.picture.width_stride,
                                  whole.picture.height_stride,
                                  whole.picture.pixel_format};
    hi_vpc_pic_info to = {on_device(std::string(192 * 40, UNWRITTEN)),
                          192 * 40,
                          60,
                          40,
                          192,
                          40,
                          HI_PIXEL_FORMAT_BGR_888};

    OK(hi_mpi_vpc_create_chn(0, &attr) || hi_mpi_vpc_resize(0, &from, &to, 0, 0, 0, &task, -1));
    CHECK(frames[1].v_frame.width == 60 && frames[1].v_frame.height == 40);
    CHECK(download(frames[1].v_frame.virt_addr[0], 192 * 40) ==
          download(to.picture_address, 192 * 40));
}

/* Some are cut, some have a wrong byte, and some never come. */
void every_packet_of_a_damaged_stream_comes_back_once(const std::vector<std::string> &packets,
                                                      hi_payload_type type)
{
    std::vector<hi_u64> sent, returned;
    unsigned failures = 0;

    create_decoder(5, type, HI_VIDEO_OUT_ORDER_DISPLAY);
    OK(hi_mpi_vdec_start_recv_stream(5));
    for (size_t i = 0; i <= 3 * packets.size(); i++) {
        std::string packet = i < 3 * packets.size() ? packets[i % packets.size()] : "";
        hi_video_frame_info frame;
        hi_vdec_stream stream;

        if (!packet.empty() && i % 11 == 10)
            continue;
        if (!packet.empty() && i % 7 == 3)
            packet.resize(1 + i * 31 % packet.size());
        if (!packet.empty() && i % 4 == 1)
            packet[i % 13 % packet.size()] = static_cast<char>(i * 37);
        OK(Send(packet, i).to(5, 0));
        if (!packet.empty())
            sent.push_back(i);
        while (hi_mpi_vdec_get_frame(5, &frame, nullptr, &stream, 0) == HI_SUCCESS) {
            returned.push_back(stream.pts);
            failures += frame.v_frame.frame_flag != 0;
            OK(hi_mpi_dvpp_free(stream.addr) || hi_mpi_dvpp_free(frame.v_frame.virt_addr[0]));
        }
    }
    std::sort(returned.begin(), returned.end());
    CHECK(returned == sent && failures > 0 && failures < sent.size());
    OK(hi_mpi_vdec_destroy_chn(5));
}

void a_full_decoder_stops_and_resets_under_its_waiters(const std::vector<std::string> &packets)
{
    hi_vdec_chn_status status;
    Send send(packets[0], 0);
    Got got;
    unsigned sends = 0;

    create_decoder(3, HI_PT_H264, HI_VIDEO_OUT_ORDER_DISPLAY);
    OK(hi_mpi_vdec_start_recv_stream(3));
    while (send.to(3, 0) == HI_SUCCESS)
        sends++;
    FAILS(send.to(3, 1), HI_ERR_VDEC_BUF_FULL, "full");
    OK(hi_mpi_vdec_query_status(3, &status));
    CHECK(status.is_started && status.recv_stream_frames == sends && sends == 64);
    CHECK(status.left_decoded_frames > 0 && status.left_decoded_frames == status.dec_stream_frames);
    std::thread sender([&] { FAILS(send.to(3, -1), HI_ERR_VDEC_NOT_PERM, "not started"); });

    OK(hi_mpi_vdec_stop_recv_stream(3));
    sender.join();
    OK(hi_mpi_vdec_reset_chn(3));
    CHECK(static_cast<unsigned>(got.from(3, -1)) == HI_ERR_VDEC_BUF_EMPTY);
    OK(hi_mpi_vdec_start_recv_stream(3));
    OK(send.to(3, 0) | Send("", 0).to(3, 0) | got.from(3, 0));
    CHECK(!got.pixels.empty());
    std::thread getter(
        [&] { FAILS(got.from(3, -1), HI_ERR_VDEC_UNEXIST, "hi_mpi_vdec_get_frame"); });

    OK(hi_mpi_vdec_destroy_chn(3));
    getter.join();
}

int events_now(int poll, hi_dvpp_epoll_event *event)
{
    int count = -1;

    OK(hi_mpi_sys_wait_epoll(poll, event, 1, 0, &count));
    return count;
}

void polls_report_levels_and_edges_in_turn()
{
    hi_venc_chn_attr attr = encoder_attr(HI_PT_H265, false, 0);
    const hi_video_frame_info frame = frame_of(std::string(width * height * 3 / 2, 9), 0);
    const hi_venc_start_param start = {2};
    hi_dvpp_epoll_event event;
    int poll = 0, names[2];

    attr.rc_attr.rc_mode = HI_VENC_RC_MODE_H265_FIXQP;
    attr.rc_attr.h265_fixqp = {KEY_INTERVAL, FRAME_RATE, FRAME_RATE, 30, 30, 30};
    OK(hi_mpi_sys_create_epoll(1, &poll));
    for (int i = 0; i < 2; i++) {
        event = {HI_DVPP_EPOLL_IN, &names[i]};
        OK(hi_mpi_venc_create_chn(i, &attr) || hi_mpi_venc_start_chn(i, &start));
        OK(hi_mpi_sys_ctl_epoll(poll, HI_DVPP_EPOLL_CTL_ADD, hi_mpi_venc_get_fd(i), &event));
    }
    FAILS(hi_mpi_sys_ctl_epoll(poll, HI_DVPP_EPOLL_CTL_ADD, hi_mpi_venc_get_fd(0), &event),
          HI_ERR_SYS_EXIST, "in a set already");
    FAILS(hi_mpi_sys_ctl_epoll(poll, HI_DVPP_EPOLL_CTL_ADD, 1, &event), HI_ERR_SYS_UNEXIST,
          "no channel's");
    CHECK(events_now(poll, &event) == 0);
    OK(hi_mpi_venc_send_frame(0, &frame, 0) | hi_mpi_venc_send_frame(1, &frame, 0));
    for (int i = 0; i < 4; i++)
        CHECK(events_now(poll, &event) == 1 && event.data == &names[i % 2]);
    OK(hi_mpi_venc_close_fd(1));
    event.events = HI_DVPP_EPOLL_IN | HI_DVPP_EPOLL_ET;
    OK(hi_mpi_sys_ctl_epoll(poll, HI_DVPP_EPOLL_CTL_MOD, hi_mpi_venc_get_fd(0), &event));
    CHECK(events_now(poll, &event) == 1 && events_now(poll, &event) == 0);
    OK(hi_mpi_venc_send_frame(0, &frame, 0));
    CHECK(events_now(poll, &event) == 1 && event.events == HI_DVPP_EPOLL_IN);
    FAILS(hi_mpi_venc_send_frame(0, &frame, 0), HI_ERR_VENC_NOT_PERM, "was started for");
    std::thread waiter([&] {
        FAILS(hi_mpi_sys_wait_epoll(poll, &event, 1, -1, names), HI_ERR_SYS_UNEXIST, "epoll set");
    });

    OK(hi_mpi_sys_close_epoll(poll));
    waiter.join();
    OK(hi_mpi_venc_destroy_chn(0) | hi_mpi_venc_destroy_chn(1));
}

void a_full_encoder_has_room_after_a_release_and_is_destroyed_under_its_sender()
{
    const hi_venc_chn_attr attr = encoder_attr(HI_PT_H264, false, 500);
    const hi_video_frame_info frame = frame_of(std::string(width * height * 3 / 2, 9), 0);
    const hi_venc_start_param start = {-1};
    hi_venc_pack pack;
    hi_venc_stream stream = {&pack, 1, 0};

    OK(hi_mpi_venc_create_chn(0, &attr) || hi_mpi_venc_start_chn(0, &start));
    OK(hi_mpi_venc_send_frame(0, &frame, 0) || hi_mpi_venc_request_idr(0, HI_TRUE));
    while (hi_mpi_venc_send_frame(0, &frame, 0) == HI_SUCCESS)
        continue;
    for (int i = 0; i < 3; i++) {
        OK(hi_mpi_venc_get_stream(0, &stream, 0));
        CHECK((pack.data_type.h264_type == HI_VENC_H264_NALU_IDR_SLICE) == (i < 2));
    }
    FAILS(hi_mpi_venc_send_frame(0, &frame, 0), HI_ERR_VENC_BUF_FULL, "release");
    OK(hi_mpi_venc_release_stream(0, &stream) || hi_mpi_venc_send_frame(0, &frame, 0));
    FAILS(hi_mpi_venc_release_stream(0, &stream), HI_ERR_VENC_ILLEGAL_PARAM, "has been released");
    std::thread sender(
        [&] { FAILS(hi_mpi_venc_send_frame(0, &frame, -1), HI_ERR_VENC_UNEXIST, "send_frame"); });

    OK(hi_mpi_venc_destroy_chn(0));
    sender.join();
}

void each_device_has_its_own_numbers()
{
    create_decoder(0, HI_PT_H264, HI_VIDEO_OUT_ORDER_DISPLAY);
    OK(aclrtSetDevice(1));
    FAILS(hi_mpi_vdec_start_recv_stream(0), HI_ERR_VDEC_UNEXIST, "no decoder 0");
    create_decoder(0, HI_PT_H265, HI_VIDEO_OUT_ORDER_DISPLAY);
}

void mishaps(const std::string &stem)
{
    const std::vector<std::string> packets = packets_of(stem + ".h264");

    an_encoder_that_cannot_start_says_why_and_closes();
    OK(hi_mpi_sys_init());
    a_decoder_refuses_bad_sends(packets);
    const std::vector<hi_u64> shown = order_of_return(packets, HI_VIDEO_OUT_ORDER_DISPLAY);
    const std::vector<hi_u64> decoded = order_of_return(packets, HI_VIDEO_OUT_ORDER_DEC);

    CHECK(!std::is_sorted(shown.begin(), shown.end()) &&
          std::is_sorted(decoded.begin(), decoded.end()));
    a_picture_is_resized_and_converted_as_an_edit_would(packets[0]);
    every_packet_of_a_damaged_stream_comes_back_once(packets, HI_PT_H264);
    every_packet_of_a_damaged_stream_comes_back_once(packets_of(stem + ".h265"), HI_PT_H265);
    a_full_decoder_stops_and_resets_under_its_waiters(packets);
    polls_report_levels_and_edges_in_turn();
    a_full_encoder_has_room_after_a_release_and_is_destroyed_under_its_sender();
    each_device_has_its_own_numbers();
    OK(aclFinalize());
    FAILS(hi_mpi_vdec_destroy_chn(0), HI_ERR_VDEC_UNEXIST, "no decoder 0");
    OK(hi_mpi_sys_exit());
}

} // namespace

int main(int argc, char **argv)
{
    const bool transcodes = argc == 9 && argv[1] == std::string("transcode");

    CHECK(transcodes || argc == 5);
    width = number(argv[3 + transcodes]);
    height = number(argv[4 + transcodes]);
    OK(aclInit(nullptr));
    if (transcodes)
        transcode(argv + 2);
    else
        mishaps(argv[2]);
}
