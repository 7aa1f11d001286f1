/* Transcoding as the vendor's FFmpeg plug-in does, and all that can go wrong with its channels.
 *
 *     transcode h264|h265 INPUT WIDTH HEIGHT cbr|vbr KILOBITS OUTPUT
 *     mishaps INPUTS_STEM WIDTH HEIGHT
 */
#include <algorithm>

#include "acl_media_plugin.h"

namespace
{

static_assert(HI_ID_BUTT == 0x100 && HI_PT_BUTT == 2001 && HI_MOD_BUTT == 255 &&
                  HI_COLOR_GAMUT_BUTT == 4 && HI_DYNAMIC_RANGE_BUTT == 6 &&
                  HI_COMPRESS_MODE_BUTT == 6 && HI_VENC_H265_NALU_BUTT == 65 &&
                  HI_VENC_JPEG_PACK_BUTT == 11,
              "the sentinels are the vendor's");
static_assert(sizeof(hi_venc_stream) == 456 && sizeof(hi_venc_chn_status) == 104 &&
                  sizeof(hi_venc_chn_param) == 44 && sizeof(hi_venc_mod_param) == 28 &&
                  sizeof(hi_venc_rc_param) == 272 && sizeof(hi_video_supplement) == 112,
              "the structs are as large as the vendor's");
static_assert(offsetof(hi_venc_h264_vbr_param, max_qp) == 20 &&
                  offsetof(hi_venc_h265_vbr_param, max_qp) == 16 &&
                  offsetof(hi_venc_h264_avbr_param, max_qp) == 32 &&
                  offsetof(hi_venc_h265_avbr_param, max_qp) == 28,
              "each variable rate has the vendor's order");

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

void an_encoder_refuses_to_change_pictures_and_keeps_its_settings()
{
    const hi_venc_chn_attr attr = encoder_attr(HI_PT_H264, false, 500);
    hi_venc_chn_param good = litter<hi_venc_chn_param>(), bad;

    OK(hi_mpi_venc_create_chn(0, &attr) || hi_mpi_venc_get_chn_param(0, &good));
    good.crop_info.rect = {0, 0, 128, 128};
    good.frame_rate = {25, 25};
    OK(hi_mpi_venc_set_chn_param(0, &good));
    (bad = good).crop_info.enable = HI_TRUE;
    FAILS(hi_mpi_venc_set_chn_param(0, &bad), HI_ERR_VENC_NOT_SUPPORT, "cannot crop");
    (bad = good).color_to_grey_en = HI_TRUE;
    FAILS(hi_mpi_venc_set_chn_param(0, &bad), HI_ERR_VENC_NOT_SUPPORT, "color_to_grey_en");
    (bad = good).frame_rate.dst_frame_rate = 5;
    FAILS(hi_mpi_venc_set_chn_param(0, &bad), HI_ERR_VENC_NOT_SUPPORT, "from 25 to 5");
    FAILS(hi_mpi_venc_set_chn_param(0, nullptr), HI_ERR_VENC_NULL_PTR, "`chn_param` is NULL");
    OK(hi_mpi_venc_get_chn_param(0, &bad) || hi_mpi_venc_destroy_chn(0));
    CHECK(std::memcmp(&good, &bad, sizeof good) == 0);
}

void strides_for_all_modules_are_the_widest()
{
    const hi_img_base_info picture = {130, 50, HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420, {}};
    const hi_module_type all = HI_MOD_ALL, none = static_cast<hi_module_type>(HI_MOD_PNGD + 1);
    hi_img_align_info strides;

    OK(hi_mpi_sys_get_image_align_info(&all, 1, &picture, &strides));
    CHECK(strides.width_stride == 256 && strides.height_stride == 64);
    FAILS(hi_mpi_sys_get_image_align_info(&none, 1, &picture, &strides), HI_ERR_SYS_ILLEGAL_PARAM,
          "no module 6");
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
    CHECK(events_now(poll, &event) == 1);
    CHECK(events_now(poll, &event) == 0);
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
    hi_venc_stream stream = {};

    stream.pack = &pack;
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
    an_encoder_refuses_to_change_pictures_and_keeps_its_settings();
    strides_for_all_modules_are_the_widest();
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
