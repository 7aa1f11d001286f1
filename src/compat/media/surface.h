/* The caller's packets and pictures, in the memory of any device. */
#ifndef FRL_COMPAT_MEDIA_SURFACE_H
#define FRL_COMPAT_MEDIA_SURFACE_H

#include "compat/media/results.h"
#include "extension/video_table.h"

/* ---- span.c ---- */

/* Bytes that stay though the program frees them. All zeros is none. */
struct span {
    frl_tensor view;
    frl_tensor staged; /* the host's copy of a GPU's bytes, while the span is open */
    void *data;
    size_t size;
    bool is_on_gpu;
};

frl_status span_hold(const void *data, size_t size, struct span *out);
void span_release(struct span *span);

#define SCOPED_SPAN __attribute__((cleanup(span_release))) struct span

/* Gives the bytes in the host's memory. What is written there counts once it is committed. */
frl_status span_open(struct span *span, uint8_t **out);
frl_status span_commit(struct span *span);

/* ---- layout.c ---- */

/* Both interfaces number their pixel formats alike. */
struct layout {
    uint32_t format, width, height;
    uint32_t width_stride, height_stride; /* in bytes and rows */
};

/* What strides of 0 become. */
enum padding {
    PADDING_OF_VIDEO, /* 16 by 2 pixels */
    PADDING_OF_STILLS /* 128 by 16 */
};

/* Checks it, fills in its strides, and gives the bytes that it takes. */
frl_status layout_settle(struct layout *layout, enum padding padding, uint32_t *bytes);

/* The same, and checks that it fits. */
frl_status layout_fit(struct layout *layout, enum padding padding, size_t room, uint32_t *bytes);

/* The format that loses least of a file with this header. */
uint32_t layout_format_like(enum codec codec, const struct still_header *header);

/* A picture as a call gives it. */
struct picture_place {
    void *data;
    uint32_t size;
    struct layout layout;
};

static inline struct picture_place place_of_info(const hi_pic_info *info)
{
    return (struct picture_place){info->picture_address,
                                  info->picture_buffer_size,
                                  {info->picture_format, info->picture_width, info->picture_height,
                                   info->picture_width_stride, info->picture_height_stride}};
}

/* All zeros is none. */
struct surface {
    struct layout layout;
    struct span memory;
    /* If chroma is apart from the rest. The stride is as `width_stride` is. */
    struct span chroma;
    uint32_t chroma_stride;
};

frl_status surface_hold(const struct picture_place *place, struct surface *out);

/* From a frame's addresses, of which only the rows that it uses need exist. */
frl_status surface_hold_frame(const hi_video_frame *frame, struct surface *out);
void surface_release(struct surface *surface);

#define SCOPED_SURFACE __attribute__((cleanup(surface_release))) struct surface

/* Of a settled layout. To write, commit `memory` afterwards. */
frl_status surface_open(struct surface *surface, struct raster *out);

/* ---- still.c ---- */

/* What a decoder needs for a file in the host's memory. */
struct still_facts {
    struct still_header header;
    struct layout layout;
    uint32_t bytes;
};

/* The unknown format stands for the file's own. */
frl_status still_predict(enum codec codec, struct bytes file, uint32_t format,
                         struct still_facts *out);

static inline hi_img_info still_info(const struct still_facts *facts)
{
    const struct layout *layout = &facts->layout;

    return (hi_img_info){layout->width, layout->height, layout->width_stride, layout->height_stride,
                         facts->bytes};
}

/* Both interfaces number these alike, but for "none of them", which is negative here. */
int still_sampling(const struct still_header *header);

/* More than a JPEG of the picture can take. */
frl_status still_largest_jpeg(struct layout layout, uint32_t *out);

#endif
