/* What a writer sees of the reader that is its source. */
#ifndef FRL_VIDEO_READING_READER_H
#define FRL_VIDEO_READING_READER_H

#include <sys/stat.h>

#include "video/packet_list.h"
#include "video/worker.h"

enum {
    MOST_AUDIO_TRACKS = 16
};

/* As the input was when it opened. This does not change afterwards. */
struct origin_facts {
    struct stat file;
    int width, height, depth;
    AVRational aspect, time_base, frame_rate;
    AVRational steady_rate; /* at which a variable rate's frames each have a tick of their own */
    double start_time;
    enum AVColorSpace colour_space;
    enum AVColorPrimaries primaries;
    enum AVColorTransferCharacteristic transfer;
    struct track_facts {
        AVCodecParameters *parameters;
        AVDictionary *metadata;
        AVRational time_base;
    } tracks[MOST_AUDIO_TRACKS];
    int track_count;
};

struct reader;

frl_status reader_retain(frl_video_reader handle, struct reader **out);
const struct origin_facts *reader_facts(const struct reader *reader);

/* The oldest packet of sound if it begins before `time`, or NULL. Its stream index is its track's.
 */
struct listed_packet *reader_take_audio(struct reader *reader, double time);

/* Whether a caller has read the last frame. */
bool reader_is_exhausted(const struct reader *reader);

#endif
