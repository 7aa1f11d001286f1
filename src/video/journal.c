/* FFmpeg has one log callback for the whole process. Ours keeps the lines that are about our own
 * calls and codecs, and prints the others as FFmpeg would. */
#include "video/journal.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local struct journal *current;

/* Its address also marks a codec as ours, in each of the copies that its threads have. */
static enum AVPixelFormat choose_format(AVCodecContext *codec, const enum AVPixelFormat *offered)
{
    const AVCodecHWConfig *config = avcodec_get_hw_config(codec->codec, 0);

    if (!codec->hw_device_ctx || !config)
        return avcodec_default_get_format(codec, offered);
    for (int i = 1; config; config = avcodec_get_hw_config(codec->codec, i++)) {
        if (config->device_type != ((AVHWDeviceContext *)codec->hw_device_ctx->data)->type)
            continue;
        for (const enum AVPixelFormat *format = offered; *format != AV_PIX_FMT_NONE; format++) {
            if (*format == config->pix_fmt)
                return *format;
        }
    }
    ((struct journal *)codec->opaque)->hardware_refused = true;
    return AV_PIX_FMT_NONE;
}

void journal_attach(AVCodecContext *codec)
{
    codec->opaque = current;
    codec->get_format = choose_format;
}

/* The codes of Ascend's media interface, hi_mpi, are 0xA0 module:8 severity:3 reason:13. */
static bool is_ascend_code(long long number)
{
    return number >= INT32_MIN && number <= UINT32_MAX && (uint32_t)number >> 24 == 0xA0;
}

static uint32_t find_ascend_code(const char *line)
{
    for (const char *at = line; *at; at++) {
        for (int base = 10; base <= 16 && (at == line || !isalnum((unsigned char)at[-1]));
             base += 6) {
            const long long number = strtoll(at, NULL, base);

            if (is_ascend_code(number))
                return (uint32_t)number;
        }
    }
    return 0;
}

static void describe_ascend_code(uint32_t code, char *text, size_t capacity)
{
    static const char *const modules[] = {
        [2] = "SYS",    [5] = "VDEC",   [7] = "VPC",  [8] = "VENC",
        [11] = "JPEGE", [14] = "JPEGD", [64] = "PNGD"};
    /* clang-format off */
    static const char *const reasons[] = {
        NULL, "a bad device", "a bad channel", "a bad parameter", "it exists already",
        "it is missing", "a null pointer", "it is not configured", "it is not supported",
        "it is not permitted", "a bad pipe", "a bad group", "no memory", "no buffer",
        "an empty buffer", "a full buffer", "it is not ready", "a bad address", "it is busy",
        "a buffer that is too small", "a timeout", "an internal failure"};
    /* clang-format on */
    const uint32_t module = code >> 16 & 0xFF, reason = code & 0x1FFF;

    text_append(text, capacity, "Ascend's hi_mpi code 0x%08X, from %s: %s", code,
                module < COUNT_OF(modules) && modules[module] ? modules[module]
                                                              : "an unknown module",
                reason < COUNT_OF(reasons) && reason ? reasons[reason] : "an unknown reason");
}

static void keep_line(struct journal *journal, const char *line, bool is_error)
{
    const uint32_t code = find_ascend_code(line);
    LOCK_SCOPE(journal);

    snprintf(journal->last_line, sizeof journal->last_line, "%s", line);
    journal->ascend_code = code ? code : journal->ascend_code;
    if (is_error && journal->errors++ == 0)
        snprintf(journal->first_error, sizeof journal->first_error, "%s", line);
}

static bool begins_with(const char *text, const char *start)
{
    return av_strstart(text, start, NULL);
}

/* FFmpeg only warns of these, and goes on without the frames. */
static bool tells_of_loss(const char *line)
{
    return begins_with(line, "Failed to open segment") ||
           strstr(line, "segments ahead, expired from playlists") ||
           begins_with(line, "RTP: missed");
}

static void receive_line(void *source, int level, const char *format, va_list arguments)
{
    const AVCodecContext *codec = source;
    const bool is_ours =
        codec && codec->av_class == avcodec_get_class() && codec->get_format == choose_format;
    struct journal *journal = is_ours ? codec->opaque : current;
    const bool is_of_chunk = journal && begins_with(format, "Chunked encoding data size");
    /* With room for FFmpeg's longest URL, so that no cut leaves a password unrecognized. */
    char whole[8192], line[LOG_LINE_BYTES];

    if (!journal)
        av_log_default_callback(source, level, format, arguments);
    if (!journal || (level > AV_LOG_WARNING && !is_of_chunk))
        return;
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    vsnprintf(whole, sizeof whole, format, arguments);
    for (size_t length = strlen(whole); length > 0 && strchr("\n. ", whole[length - 1]);)
        whole[--length] = '\0';
    text_hide_secrets(whole, line, sizeof line);
    if (begins_with(line, "Protocol 'tls' on blacklist"))
        journal->tls_was_forbidden = true;
    if (strstr(line, "fragment of playlist"))
        journal->has_skipped_fragment = true;
    else if (is_of_chunk)
        journal->awaits_chunk = !strstr(line, ": 0");
    else if (*line)
        keep_line(journal, line, level <= AV_LOG_ERROR || tells_of_loss(line));
}

static void take_over_the_log(void)
{
    av_log_set_callback(receive_line);
}

struct journal *journal_enter(struct journal *journal)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct journal *previous = current;

    pthread_once(&once, take_over_the_log);
    current = journal;
    return previous;
}

void journal_leave(struct journal **previous)
{
    current = *previous;
}

struct journal *journal_current(void)
{
    return current;
}

void journal_damage(const char *what)
{
    keep_line(current, what, true);
}

void journal_first_error(struct journal *journal, char text[LOG_LINE_BYTES])
{
    LOCK_SCOPE(journal);

    memcpy(text, journal->first_error, LOG_LINE_BYTES);
}

bool journal_begin_call(void)
{
    LOCK_SCOPE(current);

    current->last_line[0] = '\0';
    current->ascend_code = 0;
    return !fault_fires(FAULT_LIBRARY_CALL);
}

void journal_explain(int code, char *text, size_t capacity)
{
    LOCK_SCOPE(current);
    const uint32_t ascend_code = is_ascend_code(code) ? (uint32_t)code : current->ascend_code;

    /* Many codecs return -1 for anything, which is also EPERM. */
    if (code == -1 || code == AVERROR_EXTERNAL || code == AVERROR_UNKNOWN ||
        av_strerror(code, text, capacity) < 0)
        snprintf(text, capacity, "its library reported a failure");
    if (*current->last_line)
        text_append(text, capacity, " (FFmpeg: %s)", current->last_line);
    if (ascend_code) {
        text_append(text, capacity, ". That is ");
        describe_ascend_code(ascend_code, text, capacity);
    }
}

frl_status journal_fail(int code, const char *format, ...)
{
    char context[ERROR_CAPACITY / 2], reason[ERROR_CAPACITY / 2];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    journal_explain(code, reason, sizeof reason);
    return FRL_FAIL(code == AVERROR(ENOMEM)   ? FRL_OUT_OF_MEMORY
                    : code == AVERROR(EINVAL) ? FRL_INVALID_ARGUMENT
                                              : FRL_IO_ERROR,
                    "%s: %s", context, reason);
}
