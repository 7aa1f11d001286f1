/* Every call on single pictures, of either version. It does the jobs that a file lists, one a line:
 *
 *     CALL INPUT OUTPUT CROP PASTE INTERPOLATION BORDER
 *
 * A picture is FILE FORMAT WIDTH HEIGHT WIDTH_STRIDE HEIGHT_STRIDE, and an area LEFT TOP WIDTH
 * HEIGHT. The output's file holds its buffer before and after. A batch call does the job as the
 * last of three.
 */
#include <acl/dvpp/hi_dvpp.h>
#include <acl/ops/acl_dvpp.h>

#include "acl_media.h"

namespace
{

const double COLOUR[] = {10, 200, 70, 33};
acldvppChannelDesc *channel;
aclrtStream stream;
hi_vpc_chn editor;

void *on_device(const std::string &bytes)
{
    return upload(bytes, acldvppMalloc);
}

struct Picture {
    std::string file;
    hi_vpc_pic_info info;

    void describe(acldvppPicDesc *desc) const
    {
        OK(acldvppSetPicDescData(desc, info.picture_address));
        OK(acldvppSetPicDescSize(desc, info.picture_buffer_size));
        OK(acldvppSetPicDescFormat(desc, static_cast<acldvppPixelFormat>(info.picture_format)));
        OK(acldvppSetPicDescWidth(desc, info.picture_width));
        OK(acldvppSetPicDescHeight(desc, info.picture_height));
        OK(acldvppSetPicDescWidthStride(desc, info.picture_width_stride));
        OK(acldvppSetPicDescHeightStride(desc, info.picture_height_stride));
    }

    /* The same in another buffer, of zeros. */
    Picture blank() const
    {
        Picture other = *this;

        other.info.picture_address = on_device(std::string(info.picture_buffer_size, 0));
        return other;
    }
};

std::istream &operator>>(std::istream &in, Picture &picture)
{
    hi_vpc_pic_info &info = picture.info;
    unsigned format = 0;

    in >> picture.file >> format >> info.picture_width >> info.picture_height >>
        info.picture_width_stride >> info.picture_height_stride;
    const std::string bytes = contents(picture.file);

    info.picture_format = static_cast<hi_pixel_format>(format);
    info.picture_buffer_size = static_cast<hi_u32>(bytes.size());
    info.picture_address = on_device(bytes);
    return in;
}

struct Area {
    unsigned left, top, width, height;

    acldvppRoiConfig *config() const
    {
        return acldvppCreateRoiConfig(left, left + width - 1, top, top + height - 1);
    }
};

std::istream &operator>>(std::istream &in, Area &area)
{
    return in >> area.left >> area.top >> area.width >> area.height;
}

struct Job {
    std::string call;
    Picture in, out;
    Area crop, paste;
    unsigned interpolation, border; /* or a JPEG's quality, in the first */

    unsigned right() const
    {
        return out.info.picture_width - paste.left - paste.width;
    }

    unsigned bottom() const
    {
        return out.info.picture_height - paste.top - paste.height;
    }
};

int edit_by_version_2(Job &job, hi_u32 *task)
{
    const hi_vpc_pic_info *in = &job.in.info, *batch[] = {in, in};
    const hi_vpc_pic_info other = job.in.blank().info, scrap = job.out.blank().info;
    hi_vpc_pic_info &out = job.out.info;
    const hi_vpc_crop_region crop = {job.crop.top, job.crop.left, job.crop.width, job.crop.height};
    const hi_vpc_resize_info resize = {job.paste.width, job.paste.height, job.interpolation};
    const auto type = static_cast<hi_vpc_bord_type>(job.border);
    const hi_vpc_scalar colour = {{COLOUR[0], COLOUR[1], COLOUR[2], COLOUR[3]}};
    const unsigned top = job.paste.top, left = job.paste.left;
    hi_vpc_crop_region_info crops[] = {{scrap, {0, 0, 2, 2}}, {out, crop}};
    hi_vpc_crop_resize_region resizes[] = {{scrap, {0, 0, 2, 2}, resize}, {out, crop, resize}};
    hi_vpc_crop_resize_paste_region pastes[3];
    hi_vpc_crop_resize_border_region borders[3];
    hi_u32 counts[] = {2, 1};

    batch[0] = &other;
    for (int i = 0; i < 3; i++) {
        pastes[i] = {i < 2 ? scrap : out, crop, resize, top, left};
        borders[i] = {i < 2 ? scrap : out, crop, resize, top, left, type, colour};
    }
    const double fx = 1.0 * out.picture_width / in->picture_width;
    const double fy = 1.0 * out.picture_height / in->picture_height;

    if (job.call == "resize_by_factors") {
        out.picture_width = out.picture_height = 0;
        return hi_mpi_vpc_resize(editor, in, &out, fx, fy, job.interpolation, task, -1);
    }
    if (job.call == "resize")
        return hi_mpi_vpc_resize(editor, in, &out, 0, 0, job.interpolation, task, -1);
    if (job.call == "convert_color")
        return hi_mpi_vpc_convert_color(editor, in, &out, task, -1);
    if (job.call == "copy_make_border")
        return hi_mpi_vpc_copy_make_border(
            editor, in, &out, {top, job.bottom(), left, job.right(), type, colour}, task, -1);
    if (job.call == "crop")
        return hi_mpi_vpc_crop(editor, in, crops, 2, task, -1);
    if (job.call == "crop_resize")
        return hi_mpi_vpc_crop_resize(editor, in, resizes, 2, task, -1);
    if (job.call == "crop_resize_paste")
        return hi_mpi_vpc_crop_resize_paste(editor, in, pastes, 3, task, -1);
    if (job.call == "crop_resize_make_border")
        return hi_mpi_vpc_crop_resize_make_border(editor, in, borders, 3, task, -1);
    if (job.call == "batch_crop_resize_paste")
        return hi_mpi_vpc_batch_crop_resize_paste(editor, batch, 2, pastes, counts, task, -1);
    CHECK(job.call == "batch_crop_resize_make_border");
    return hi_mpi_vpc_batch_crop_resize_make_border(editor, batch, 2, borders, counts, task, -1);
}

/* A job's descriptions. They are destroyed before the stream has run it. */
struct Descriptions {
    acldvppBatchPicDesc *ins = acldvppCreateBatchPicDesc(2), *outs = acldvppCreateBatchPicDesc(3);
    acldvppPicDesc *in = acldvppGetPicDesc(ins, 1), *out = acldvppGetPicDesc(outs, 2);
    acldvppResizeConfig *resize = acldvppCreateResizeConfig();
    acldvppBorderConfig *border = acldvppCreateBorderConfig();
    acldvppRoiConfig *crop, *paste;

    explicit Descriptions(const Job &job) : crop(job.crop.config()), paste(job.paste.config())
    {
        job.in.blank().describe(acldvppGetPicDesc(ins, 0));
        job.in.describe(in);
        for (unsigned i = 0; i < 3; i++)
            (i < 2 ? job.out.blank() : job.out).describe(acldvppGetPicDesc(outs, i));
        OK(acldvppSetResizeConfigInterpolation(resize, job.interpolation + 1));
        OK(acldvppSetBorderConfigBorderType(border, static_cast<acldvppBorderType>(job.border)));
        OK(acldvppSetBorderConfigTop(border, job.paste.top));
        OK(acldvppSetBorderConfigLeft(border, job.paste.left));
        OK(acldvppSetBorderConfigBottom(border, job.bottom()));
        OK(acldvppSetBorderConfigRight(border, job.right()));
        for (unsigned i = 0; i < 4; i++)
            OK(acldvppSetBorderConfigValue(border, i, COLOUR[i]));
    }

    ~Descriptions()
    {
        OK(acldvppDestroyBatchPicDesc(ins) | acldvppDestroyBatchPicDesc(outs));
        OK(acldvppDestroyResizeConfig(resize) | acldvppDestroyBorderConfig(border));
        OK(acldvppDestroyRoiConfig(crop) | acldvppDestroyRoiConfig(paste));
    }
};

int edit_by_version_1(const Job &job)
{
    const Descriptions d(job);
    acldvppRoiConfig *crops[] = {d.paste, d.crop, d.crop}, *pastes[] = {d.paste, d.paste, d.paste};
    acldvppBorderConfig *borders[] = {d.border, d.border, d.border};
    uint32_t counts[] = {2, 1};

    crops[0] = acldvppCreateRoiConfig(0, 1, 0, 1);
    if (job.call == "Resize")
        return acldvppVpcResizeAsync(channel, d.in, d.out, d.resize, stream);
    if (job.call == "ConvertColor")
        return acldvppVpcConvertColorAsync(channel, d.in, d.out, stream);
    if (job.call == "MakeBorder")
        return acldvppVpcMakeBorderAsync(channel, d.in, d.out, d.border, stream);
    if (job.call == "Crop")
        return acldvppVpcCropAsync(channel, d.in, d.out, d.crop, stream);
    if (job.call == "CropResize")
        return acldvppVpcCropResizeAsync(channel, d.in, d.out, d.crop, d.resize, stream);
    if (job.call == "CropAndPaste")
        return acldvppVpcCropAndPasteAsync(channel, d.in, d.out, d.crop, d.paste, stream);
    if (job.call == "CropResizePaste")
        return acldvppVpcCropResizePasteAsync(channel, d.in, d.out, d.crop, d.paste, d.resize,
                                              stream);
    if (job.call == "BatchCrop")
        return acldvppVpcBatchCropAsync(channel, d.ins, counts, 2, d.outs, crops, stream);
    if (job.call == "BatchCropResize")
        return acldvppVpcBatchCropResizeAsync(channel, d.ins, counts, 2, d.outs, crops, d.resize,
                                              stream);
    if (job.call == "BatchCropAndPaste")
        return acldvppVpcBatchCropAndPasteAsync(channel, d.ins, counts, 2, d.outs, crops, pastes,
                                                stream);
    if (job.call == "BatchCropResizePaste")
        return acldvppVpcBatchCropResizePasteAsync(channel, d.ins, counts, 2, d.outs, crops, pastes,
                                                   d.resize, stream);
    CHECK(job.call == "BatchCropResizeMakeBorder");
    return acldvppVpcBatchCropResizeMakeBorderAsync(channel, d.ins, counts, 2, d.outs, crops,
                                                    borders, d.resize, stream);
}

/* The job's output is what the header should predict. Decoding is told only its buffer. */
void decode_by_version_1(const Job &job, bool is_png)
{
    const std::string file = contents(job.in.file);
    const hi_vpc_pic_info &in = job.in.info, &out = job.out.info;
    const auto format =
        static_cast<acldvppPixelFormat>(job.border ? HI_PIXEL_FORMAT_UNKNOWN : out.picture_format);
    static acldvppPicDesc *const desc = acldvppCreatePicDesc(); /* it serves every file */
    uint32_t width = 0, height = 0, size = 0;
    int32_t components = 0;

    OK((is_png ? acldvppPngGetImageInfo : acldvppJpegGetImageInfo)(
        file.data(), in.picture_buffer_size, &width, &height, &components));
    OK((is_png ? acldvppPngPredictDecSize
               : acldvppJpegPredictDecSize)(file.data(), in.picture_buffer_size, format, &size));
    CHECK(width == out.picture_width && height == out.picture_height &&
          size == out.picture_buffer_size);
    OK(acldvppSetPicDescData(desc, out.picture_address) | acldvppSetPicDescSize(desc, size) |
       acldvppSetPicDescFormat(desc, format));
    OK((is_png ? acldvppPngDecodeAsync : acldvppJpegDecodeAsync)(
        channel, in.picture_address, in.picture_buffer_size, desc, stream));
    OK(aclrtSynchronizeStream(stream));
    CHECK(acldvppGetPicDescWidth(desc) == width && acldvppGetPicDescHeight(desc) == height);
    CHECK(acldvppGetPicDescWidthStride(desc) == out.picture_width_stride &&
          acldvppGetPicDescHeightStride(desc) == out.picture_height_stride);
    CHECK(unsigned(acldvppGetPicDescFormat(desc)) == unsigned(out.picture_format));
    OK(acldvppGetPicDescRetCode(desc));
}

/* With a crop, only that region. */
void decode_jpeg_by_version_2(const Job &job)
{
    std::string file = contents(job.in.file);
    const hi_vpc_pic_info &out = job.out.info;
    const Area &crop = job.crop;
    hi_vdec_stream sent = {HI_TRUE,
                           HI_FALSE,
                           HI_TRUE,
                           5,
                           6,
                           job.in.info.picture_buffer_size,
                           reinterpret_cast<hi_u8 *>(&file[0])},
                   back;
    hi_vdec_pic_info picture = {0,
                                0,
                                out.picture_width_stride,
                                out.picture_height_stride,
                                job.border ? HI_PIXEL_FORMAT_UNKNOWN : out.picture_format,
                                reinterpret_cast<hi_u64>(out.picture_address),
                                out.picture_buffer_size,
                                hi_s16(crop.top),
                                hi_s16(crop.top + crop.height - 1),
                                hi_s16(crop.left),
                                hi_s16(crop.left + crop.width - 1)};
    hi_video_frame_info frame;
    hi_img_info info, any;

    OK(hi_mpi_vdec_get_jpegd_output_info(&sent, picture.pixel_format, &info) |
       hi_mpi_dvpp_get_image_info(HI_PT_JPEG, &sent, &any));
    CHECK(crop.width ||
          (info.width == out.picture_width && info.img_buf_size == out.picture_buffer_size));
    CHECK(any.height == info.height && any.pixel_format == job.interpolation);
    sent.addr = static_cast<hi_u8 *>(job.in.info.picture_address);
    OK(hi_mpi_vdec_send_stream(0, &sent, &picture, 0) ||
       hi_mpi_vdec_get_frame(0, &frame, nullptr, &back, 0));
    CHECK(frame.v_frame.frame_flag == 0 && back.addr == sent.addr && back.private_data == 6);
    CHECK(frame.v_frame.width == out.picture_width &&
          frame.v_frame.pixel_format == out.picture_format);
}

void decode_png_by_version_2(Job &job)
{
    std::string file = contents(job.in.file);
    hi_img_stream sent = {HI_PT_PNG,
                          reinterpret_cast<hi_u8 *>(&file[0]),
                          job.in.info.picture_buffer_size,
                          5,
                          {}},
                  back;
    hi_pic_info picture;
    hi_img_info info;

    OK(hi_mpi_png_get_image_info(&sent, &info));
    CHECK(info.width == job.out.info.picture_width && info.png_pixel_format == job.interpolation);
    sent.addr = static_cast<hi_u8 *>(job.in.info.picture_address);
    OK(hi_mpi_pngd_send_stream(0, &sent, &job.out.info, 0) ||
       hi_mpi_pngd_get_image_data(0, &picture, &back, 0));
    CHECK(back.pts == 5 && picture.picture_address == job.out.info.picture_address);
}

std::string encode_by_version_1(const Job &job)
{
    acldvppPicDesc *desc = acldvppCreatePicDesc();
    acldvppJpegeConfig *config = acldvppCreateJpegeConfig();
    void *file = nullptr;
    uint32_t size = 0;

    job.in.describe(desc);
    OK(acldvppSetJpegeConfigLevel(config, job.interpolation));
    OK(acldvppJpegPredictEncSize(desc, config, &size) || acldvppMalloc(&file, size));
    OK(acldvppJpegEncodeAsync(channel, desc, file, &size, config, stream) ||
       aclrtSynchronizeStream(stream));
    OK(acldvppDestroyPicDesc(desc) | acldvppDestroyJpegeConfig(config));
    return download(file, size);
}

/* Into the channel's memory and into the program's, which must agree. */
std::string encode_by_version_2(const Job &job)
{
    const hi_vpc_pic_info &in = job.in.info;
    hi_video_frame_info frame = {};
    hi_img_stream output = {};
    hi_venc_jpeg_param param;
    hi_venc_pack packs[2];

    frame.v_frame.width = in.picture_width;
    frame.v_frame.height = in.picture_height;
    frame.v_frame.pixel_format = in.picture_format;
    frame.v_frame.width_stride[0] = frame.v_frame.width_stride[1] = in.picture_width_stride;
    frame.v_frame.virt_addr[0] = in.picture_address;
    frame.v_frame.virt_addr[1] = static_cast<char *>(in.picture_address) +
                                 in.picture_width_stride * in.picture_height_stride;
    OK(hi_mpi_venc_get_jpeg_param(0, &param));
    param.qfactor = job.interpolation;
    OK(hi_mpi_venc_set_jpeg_param(0, &param) |
       hi_mpi_venc_get_jpege_predicted_size(&frame, &param, &output.len));
    OK(hi_mpi_dvpp_malloc(0, reinterpret_cast<void **>(&output.addr), output.len));
    OK(hi_mpi_venc_send_frame(0, &frame, 0) || hi_mpi_venc_send_jpege_frame(0, &frame, &output, 0));
    for (hi_venc_pack &pack : packs) {
        hi_venc_stream got = {};

        got.pack = &pack;
        OK(hi_mpi_venc_get_stream(0, &got, 0) || hi_mpi_venc_release_stream(0, &got));
        CHECK(got.jpeg_info.pic_bytes == pack.len && got.jpeg_info.qfactor == param.qfactor);
    }
    CHECK(packs[1].addr == output.addr &&
          download(packs[0].addr, packs[0].len) == download(output.addr, packs[1].len));
    return download(packs[0].addr, packs[0].len);
}

std::string run(Job &job)
{
    hi_u32 task = 0;

    if (job.call == "JpegEncode" || job.call == "jpege")
        return job.call == "jpege" ? encode_by_version_2(job) : encode_by_version_1(job);
    if (job.call == "JpegDecode" || job.call == "PngDecode")
        decode_by_version_1(job, job.call == "PngDecode");
    else if (job.call == "jpegd")
        decode_jpeg_by_version_2(job);
    else if (job.call == "pngd")
        decode_png_by_version_2(job);
    else if (job.call[0] < 'a')
        OK(edit_by_version_1(job) || aclrtSynchronizeStream(stream));
    else
        OK(edit_by_version_2(job, &task) || hi_mpi_vpc_get_process_result(editor, task, -1));
    return download(job.out.info.picture_address, job.out.info.picture_buffer_size);
}

void open_channels()
{
    const hi_vpc_chn_attr of_editor = {};
    const hi_pngd_chn_attr of_png = {};
    const hi_venc_start_param start = {-1};
    hi_vdec_chn_attr of_decoder = {};
    hi_venc_chn_attr of_encoder = {};

    of_decoder.type = of_encoder.venc_attr.type = HI_PT_JPEG;
    of_decoder.mode = HI_VDEC_SEND_MODE_FRAME;
    OK(aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream) || hi_mpi_sys_init());
    OK(hi_mpi_vpc_create_chn(0, &of_editor) || hi_mpi_vpc_sys_create_chn(&editor, &of_editor));
    CHECK(editor == 1);
    OK(hi_mpi_vdec_create_chn(0, &of_decoder) || hi_mpi_vdec_start_recv_stream(0));
    OK(hi_mpi_venc_create_chn(0, &of_encoder) || hi_mpi_venc_start_chn(0, &start));
    OK(hi_mpi_pngd_create_chn(0, &of_png));
    channel = acldvppCreateChannelDesc();
    OK(acldvppSetChannelDescMode(channel, DVPP_CHNMODE_VPC | DVPP_CHNMODE_JPEGD));
    OK(acldvppCreateChannel(channel));
}

void bad_edits_are_refused()
{
    const hi_module_type modules[] = {HI_MOD_JPEGD, HI_MOD_VPC};
    const hi_img_base_info base = {100, 30, HI_PIXEL_FORMAT_RGB_888, {}};
    hi_img_align_info strides;
    hi_u32 task = 0;

    OK(hi_mpi_sys_get_image_align_info(modules, 2, &base, &strides));
    CHECK(strides.width_stride == 384 && strides.height_stride == 32 &&
          strides.img_buf_size == 384 * 32);
    const Picture picture = {
        "",
        {on_device(std::string(384, 0)), 384, 16, 16, 16, 16, HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420}};
    const Job good = {
        "crop_resize_make_border", picture, picture, {0, 0, 8, 8}, {2, 2, 8, 8}, 0, 0};
    Job bad = good;

    bad.crop.left = UINT32_MAX - 2;
    FAILS(edit_by_version_2(bad, &task), HI_ERR_VPC_ILLEGAL_PARAM, "region 0: the input: an area");
    (bad = good).paste.height = 15;
    FAILS(edit_by_version_2(bad, &task), HI_ERR_VPC_ILLEGAL_PARAM,
          "not within the picture of 16x16");
    bad.call = "CropAndPaste";
    FAILS(edit_by_version_1(bad), ACL_ERROR_INVALID_PARAM,
          "acldvppVpcCropAndPasteAsync: the output");
    (bad = good).interpolation = 7;
    FAILS(edit_by_version_2(bad, &task), HI_ERR_VPC_NOT_SUPPORT, "interpolation 7");
    (bad = good).border = HI_BORDER_WRAP;
    FAILS(edit_by_version_2(bad, &task), HI_ERR_VPC_NOT_SUPPORT, "wrapped borders");
    (bad = good).border = static_cast<hi_vpc_bord_type>(5);
    FAILS(edit_by_version_2(bad, &task), HI_ERR_VPC_ILLEGAL_PARAM, "border type 5");
    (bad = good).out.info.picture_format = HI_PIXEL_FORMAT_RGB_888;
    FAILS(edit_by_version_2(bad, &task), HI_ERR_VPC_ILLEGAL_PARAM,
          "cannot hold 16 rows of 48 bytes");
    (bad = good).in.info.picture_height_stride = 18;
    FAILS(edit_by_version_2(bad, &task), HI_ERR_VPC_ILLEGAL_PARAM, "but the buffer has 384");
    (bad = good).in.info.picture_address = &bad;
    FAILS(edit_by_version_2(bad, &task), HI_ERR_VPC_BAD_ADDR, "is not from hi_mpi_dvpp_malloc");
    FAILS(hi_mpi_vpc_get_process_result(0, 0, 0), HI_ERR_VPC_ILLEGAL_PARAM, "no task 0");
}

} // namespace

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    std::ifstream jobs(argv[1]);

    open_channels();
    for (Job job; jobs >> job.call;) {
        CHECK(jobs >> job.in >> job.out >> job.crop >> job.paste >> job.interpolation >>
              job.border);
        save(job.out.file, run(job));
    }
    bad_edits_are_refused();
    OK(hi_mpi_vpc_destroy_chn(editor) | hi_mpi_pngd_destroy_chn(0) | hi_mpi_sys_exit());
    OK(acldvppDestroyChannel(channel) || acldvppDestroyChannelDesc(channel));
    OK(aclrtDestroyStream(stream) || aclFinalize());
}
