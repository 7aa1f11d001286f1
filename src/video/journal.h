/* What FFmpeg logs on behalf of one reader or writer, and errors in words that include it. */
#ifndef FRL_VIDEO_JOURNAL_H
#define FRL_VIDEO_JOURNAL_H

#include "video/ffmpeg.h"

enum {
    LOG_LINE_BYTES = 256
};

/* All zeros is empty. It must outlive the codecs that are attached to it. */
struct journal {
    /* Under the lock of its address. */
    char last_line[LOG_LINE_BYTES]; /* of the present call */
    char first_error[LOG_LINE_BYTES];
    uint32_t ascend_code; /* in any line of the present call */

    _Atomic int64_t errors;
    _Atomic bool hardware_refused; /* a decoder's device does not take the stream */

    /* What FFmpeg tells in no other way. For the owner's thread, which also clears them. */
    bool awaits_chunk;         /* an HTTP body in chunks has begun, and its last has not come */
    bool has_skipped_fragment; /* of DASH */
    bool tls_was_forbidden;
};

/* In its scope, what FFmpeg logs on this thread goes to `journal`, and is not printed. */
#define JOURNAL_SCOPE(own)                                                           \
    __attribute__((cleanup(journal_leave), unused)) struct journal *outer_journal_ = \
        journal_enter(own)

struct journal *journal_enter(struct journal *journal);
void journal_leave(struct journal **previous);
struct journal *journal_current(void);

/* The same for the codec's own threads. A decoder with a device then refuses software frames. */
void journal_attach(AVCodecContext *codec);

/* Counts damage to the input that FFmpeg may not have logged. */
void journal_damage(const char *what);
void journal_first_error(struct journal *journal, char text[LOG_LINE_BYTES]);

/* Begins a call into FFmpeg. False if a test wants it to fail. */
bool journal_begin_call(void);

/* Writes "the reason for `code` (FFmpeg's last line)". */
void journal_explain(int code, char *text, size_t capacity);

/* Records "context: the reason for `code` (FFmpeg's last line)", and returns the fitting status. */
frl_status journal_fail(int code, const char *format, ...) FRL_PRINTF(2, 3);

#define AV_CALL(call) (journal_begin_call() ? (call) : AVERROR_EXTERNAL)

#define AV_TRY(call, ...)                               \
    do {                                                \
        const int av_code_ = AV_CALL(call);             \
        if (av_code_ < 0)                               \
            return journal_fail(av_code_, __VA_ARGS__); \
    } while (0)

/* For a function of FFmpeg's that gives NULL when memory runs out. */
#define AV_NEW(pointer, call)                                                                 \
    FRL_CHECK(((pointer) = fault_fires(FAULT_ALLOCATION) ? NULL : (call)), FRL_OUT_OF_MEMORY, \
              "out of memory in FFmpeg")

#endif
