/* A decoder and an encoder with the habits of the vendor's FFmpeg plug-in, on hi_mpi. */
#ifndef TESTS_COMPAT_ACL_MEDIA_PLUGIN_H
#define TESTS_COMPAT_ACL_MEDIA_PLUGIN_H

#include <atomic>
#include <deque>
#include <mutex>

#include "acl.h"
#include "acl_media.h"
#include "hi_dvpp.h"

const unsigned FRAME_RATE = 25, KEY_INTERVAL = 25;
static unsigned width, height;

inline void *on_device(const std::string &bytes)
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
inline aclrtContext new_context()
{
    aclrtContext context = nullptr;

    OK(aclrtCreateContext(&context, 0));
    return context;
}

inline void create_decoder(int channel, hi_payload_type type, hi_video_out_order order)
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

inline hi_venc_chn_attr encoder_attr(hi_payload_type type, bool is_variable, unsigned kilobits)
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
inline hi_video_frame_info frame_of(const std::string &pixels, hi_u64 pts)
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
    hi_payload_type type = HI_PT_BUTT;
    std::atomic<size_t> wanted{SIZE_MAX};
    std::thread thread;
    std::mutex lock;
    std::deque<hi_venc_pack> packs;

    void check_statistics(const hi_venc_stream &stream) const
    {
        const hi_venc_ref_type reference =
            stream.seq % KEY_INTERVAL ? HI_VENC_BASE_P_SLICE_REF_BY_BASE : HI_VENC_BASE_IDR_SLICE;

        CHECK(stream.h264_info.pic_bytes == stream.pack[0].len);
        CHECK((type == HI_PT_H264 ? stream.h264_info.ref_type : stream.h265_info.ref_type) ==
              reference);
        CHECK(stream.h265_info.mean_qp == 0 && stream.h265_adv_info.move_scene_bits == 0);
    }

    void receive()
    {
        hi_dvpp_epoll_event event = {HI_DVPP_EPOLL_IN, this}, events[4];
        int poll = 0, count = 0;

        OK(aclrtSetCurrentContext(context));
        const int descriptor = hi_mpi_venc_get_fd(channel);

        OK(hi_mpi_sys_create_epoll(10, &poll));
        OK(hi_mpi_sys_ctl_epoll(poll, HI_DVPP_EPOLL_CTL_ADD, descriptor, &event));
        for (size_t received = 0; received < wanted;) {
            hi_venc_chn_status status = litter<hi_venc_chn_status>();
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
            CHECK(status.stream_info.pic_cnt == 0 && status.stream_info.psnr_val == 0);
            check_statistics(stream);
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
        type = attr.venc_attr.type;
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
            OK(hi_mpi_venc_send_frame(channel, &frame, -1));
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

#endif
