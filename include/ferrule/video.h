/* Video and pictures, through FFmpeg: link with `pkg-config ferrule-video`.
 *
 * The rules of ferrule.h hold. A reader decodes, and a writer encodes, on a thread of its own and a
 * few frames ahead, so a plain loop of read, run and write overlaps the three. In a forked child
 * inherited readers and writers give FRL_DEVICE_UNAVAILABLE, and can be released. Threads may share
 * one: each frame is then read, or written, by whichever comes first. An input that is missing or
 * cannot be decoded gives FRL_IO_ERROR, and a picture that FFmpeg would get wrong FRL_UNSUPPORTED.
 *
 * `hwaccel` is NULL or "none" for software; a device type of the installed FFmpeg, such as "cuda",
 * "cuda:1" or "vaapi:/dev/dri/renderD129", whose failure is FRL_DEVICE_UNAVAILABLE; or "auto",
 * which goes on in software whenever hardware fails, with a notice and no frame lost.
 */
#ifndef FERRULE_VIDEO_H
#define FERRULE_VIDEO_H

#include <ferrule/model.h>

typedef struct frl_video_reader {
    uint64_t id;
} frl_video_reader;
typedef struct frl_video_writer {
    uint64_t id;
} frl_video_writer;
/* A decoded frame in its own size and colours, for a writer. It outlives its reader. */
typedef struct frl_video_picture {
    uint64_t id;
} frl_video_picture;

typedef enum frl_image_fit {
    FRL_FIT_STRETCH = 0,
    FRL_FIT_CROP = 1,      /* fills the tensor with the picture's middle */
    FRL_FIT_LETTERBOX = 2, /* puts all of it in the middle, on `background` */
    FRL_FIT_LETTERBOX_TOP_LEFT = 3
} frl_image_fit;

typedef enum frl_image_channels {
    FRL_CHANNELS_RGB = 0,
    FRL_CHANNELS_BGR = 1,
    FRL_CHANNELS_GREY = 2
} frl_image_channels;

/* How a picture, turned upright, becomes a tensor: by default float32 [1,3,height,width] from 0 to
 * 1. Resizing is bilinear with antialiasing, as in Pillow. */
typedef struct frl_image_format {
    size_t size;
    int64_t width, height; /* both 0: the picture's own */
    frl_image_fit fit;
    frl_image_channels channels;
    frl_dtype dtype;     /* float32, float16, or uint8, which is 0 to 255 and not normalized */
    float crop_fraction; /* the part of the shorter side that FRL_FIT_CROP keeps. 0: all */
    float background;    /* from 0 for black to 1 for white */
    /* An element is (value - mean) / deviation, for a value from 0 to 1. These are in the tensor's
     * order of channels, and a deviation of 0 is 1. */
    float mean[3], deviation[3];
    bool channels_last;
    bool no_batch_axis;
    /* With no size, the picture keeps its shape: its shorter side gets the first length, unless the
     * longer would then pass the second. Either may be 0. With a size and FRL_FIT_CROP,
     * `shorter_side` is the length before the crop, in place of `crop_fraction`. Any other use of
     * these or of `side_multiple` with a size is refused. */
    int64_t shorter_side, longer_side;
    /* With no size, a letterbox pads each side to a multiple of this; other fits stretch it. */
    int64_t side_multiple;
    bool no_antialiasing; /* shrinks from the nearest four pixels alone, as OpenCV does */
} frl_image_format;

/* Sets `*out` to "unit" (0 to 1), "signed" (-1 to 1), "raw" (0 to 255), "imagenet", "clip",
 * "yolo", "yolox", "detr" or "rt-detr". */
FRL_API frl_status frl_image_format_named(const char *name, frl_image_format *out);

/* Takes into `*format` the type, the layout and any fixed size that the model's input declares.
 * That size replaces the format's own, or the sides of a format that has none. */
FRL_API frl_status frl_image_format_for_model(frl_model model, size_t input,
                                              frl_image_format *format);

/* A picture file, or a video's first frame, as a new host tensor. */
FRL_API frl_status frl_image_load(const char *path, const frl_image_format *format,
                                  frl_tensor *out);

typedef struct frl_video_reader_options {
    size_t size;
    const frl_image_format *format;
    const char *hwaccel;
    int64_t threads;        /* the decoder's. 0: FFmpeg's choice */
    double timeout_seconds; /* for a network input that sends nothing. 0: 10; or FRL_FOREVER */
    int64_t reconnects;     /* attempts in a row after that. 0: 5; negative: none */
    /* Asked about twenty times a second while a call waits, on its thread. True gives
     * FRL_CANCELLED, and loses no frame. */
    bool (*should_stop)(void *context);
    void *should_stop_context;
    bool no_tensors;
    bool pictures; /* gives each frame's picture */
    bool audio;    /* keeps the sound for a writer that has this reader as its source */
    /* A server's certificate is checked against the authorities in this PEM file. NULL: the
     * system's. */
    const char *ca_file;
    bool insecure; /* checks no certificate */
} frl_video_reader_options;

/* Opens a file, "-" for standard input, or a URL, and returns when the first frame is decoded. */
FRL_API frl_status frl_video_reader_open(const char *input, const frl_video_reader_options *options,
                                         frl_video_reader *out);

/* Wakes the calls that wait on it, and does not wait for a stalled input. */
FRL_API frl_status frl_video_reader_release(frl_video_reader reader);

/* Of a reader or a writer, now. */
typedef struct frl_video_info {
    size_t size;
    int64_t width, height; /* of the first frame, upright */
    double frame_rate;     /* the average */
    int64_t frame_count;   /* a reader's estimate, or 0; what a writer has encoded */
    int64_t reconnects;
    char codec[32];   /* the decoder or encoder in use, such as "libx264" */
    char hwaccel[32]; /* its device type; empty in software */
    /* The latest, or empty. One from after the opening also reaches the log callback, in the next
     * call that reads, writes or finishes. */
    char notice[1024];
    bool damaged; /* the input was cut short or broken, and frames may be missing or marred */
} frl_video_info;

FRL_API frl_status frl_video_reader_get_info(frl_video_reader reader, frl_video_info *out);

/* A rectangle in pixels, whose first pixel covers 0 to 1. */
typedef struct frl_image_area {
    double left, top, width, height;
} frl_image_area;

/* A box in the pixels of the upright picture. ferrule/detector.h finds them. */
typedef struct frl_detection {
    float left, top, right, bottom;
    float score;
    int32_t index;     /* of the class */
    const char *label; /* NULL if the class has no name */
    /* Must be NULL, and a detector sets it so. The struct lies in arrays and cannot grow, so what
     * a later release adds to a box will be behind this. */
    const void *reserved;
} frl_detection;

typedef struct frl_video_frame {
    size_t size;
    int64_t index;         /* from 0; or -1 when there are no more frames */
    double time;           /* in seconds, as the input has it */
    int64_t width, height; /* of the picture, upright */
    frl_tensor tensor;
    frl_video_picture picture;
    frl_image_area area; /* that the whole picture takes in the tensor; larger, after a crop */
    /* A reader gives none. A writer draws them. */
    const frl_detection *detections;
    size_t detection_count;
} frl_video_frame;

/* Gives the next frame, whose handles are the caller's to release. Damage is no failure: the good
 * frames come, with a notice. A failure comes after the frames before it. */
FRL_API frl_status frl_video_reader_read(frl_video_reader reader, frl_video_frame *out);

/* A frame of pixels in memory, with both of its handles. `rgb` has 1 or 3 channels, last or first:
 * uint8, or from 0 to 1. */
FRL_API frl_status frl_video_frame_from_tensor(frl_tensor rgb, const frl_image_format *format,
                                               frl_video_frame *out);

FRL_API frl_status frl_video_picture_release(frl_video_picture picture);

typedef struct frl_video_writer_options {
    size_t size;
    /* Optional: gives the defaults of size and rate, the colours, the origin of time and the sound.
     * Its file is never overwritten. */
    frl_video_reader source;
    const char *codec; /* a codec, as "h264", or an encoder, as "libx264". NULL: by the suffix */
    const char *codec_options; /* the encoder's, as "crf=20:preset=fast" */
    const char *hwaccel;
    const char *font;               /* a file, for text. NULL: the system's sans serif */
    const frl_image_format *format; /* the channels, mean and deviation of the tensors to come */
    int64_t width, height;          /* needed if there is no source */
    double frame_rate;              /* 0: the source's, or 25 */
    int64_t threads;                /* the encoder's. 0: FFmpeg's choice */
    bool (*should_stop)(void *context); /* as a reader's */
    void *should_stop_context;
} frl_video_writer_options;

/* Opens the encoder, so the options must give a source or a size. The suffix of `path` chooses the
 * container. Nothing is seen there before frl_video_writer_finish, and a process that is killed
 * leaves nothing. */
FRL_API frl_status frl_video_writer_create(const char *path,
                                           const frl_video_writer_options *options,
                                           frl_video_writer *out);

/* Queues the frame's picture, or else a copy of its tensor, which has 1 or 3 channels, first or
 * last. It is scaled to the writer's size. A time that is not after the previous frame's means one
 * frame later. Its detections are drawn on it, and `caption` unless NULL. An error may be an
 * earlier frame's. */
FRL_API frl_status frl_video_writer_write(frl_video_writer writer, const frl_video_frame *frame,
                                          const char *caption);

/* Encodes what is queued, and puts the file in its place. */
FRL_API frl_status frl_video_writer_finish(frl_video_writer writer);

FRL_API frl_status frl_video_writer_get_info(frl_video_writer writer, frl_video_info *out);

/* If it was not finished, the file is discarded. It waits for the frame that is being encoded. */
FRL_API frl_status frl_video_writer_release(frl_video_writer writer);

/* The strings are good during the callback. */
typedef struct frl_video_codec_info {
    size_t size;
    const char *hwaccel; /* a device type; empty for software */
    const char *codec;   /* "h264"; empty if the device itself does not open */
    const char *name;    /* of the decoder or encoder */
    const char *reason;  /* why it does not work; NULL if it does */
    bool encodes;
} frl_video_codec_info;

/* Tries the common codecs in software and on each kind of device, by really opening them. */
FRL_API frl_status frl_video_list_codecs(void (*visit)(void *context,
                                                       const frl_video_codec_info *codec),
                                         void *context);

#endif
