/* A playlist's reader does not pass its options on to the segments, so each opening is given them
 * here. Some connections FFmpeg makes past that hook, as for DASH and RTSP. Where it would not
 * check those unasked, they are forbidden to use TLS. */
#include "video/reading/network.h"

#include <stdio.h>
#include <string.h>

/* FFmpeg's nested readers copy the hook, and not always the pointer that is meant to go with it. */
static _Thread_local struct network *current;

/* Whether a connection that is given no options will do. */
static bool is_safe_unasked(void)
{
    const AVClass *tls = avio_protocol_get_class("tls");
    const AVOption *option =
        tls ? av_opt_find(&tls, "tls_verify", NULL, 0, AV_OPT_SEARCH_FAKE_OBJ) : NULL;

    return current->insecure || (option && option->default_val.i64);
}

static bool checks_when_asked(const char *url)
{
    /* Before FFmpeg 8, a build with OpenSSL takes a certificate for any name. */
    const bool checks_names =
        LIBAVFORMAT_VERSION_MAJOR >= 62 || !strstr(avformat_configuration(), "--enable-openssl");

    return checks_names &&
           av_match_name(avio_find_protocol_name(url), "http,https,tls,rtmps,crypto,async,cache");
}

/* `url` is NULL for whatever FFmpeg opens by itself. A file behind another protocol would escape
 * the check that no input is overwritten. */
static const char *forbidden_protocols(const char *url)
{
    if (is_safe_unasked() || (url && checks_when_asked(url)))
        return current->is_url ? "file" : NULL;
    return current->is_url ? "file,tls" : "tls";
}

static int set_trust(AVDictionary **options)
{
    const int code = av_dict_set(options, "tls_verify", current->insecure ? "0" : "1", 0);

    return code < 0 ? code : av_dict_set(options, "ca_file", current->ca_file, 0);
}

/* The context has a position too, but FFmpeg asks whether to interrupt even after it has freed it.
 */
static int read_counting(void *connection, uint8_t *bytes, int capacity)
{
    const int count = current->read_plainly(connection, bytes, capacity);

    current->received += max64(count, 0);
    return count;
}

static void adopt(AVIOContext *connection, bool is_main)
{
    /* FFmpeg has no use for this copy, and does not free it. */
    av_freep(&connection->protocol_blacklist);
    *current->failure = '\0';
    if (is_main && current->is_url) {
        current->read_plainly = connection->read_packet;
        connection->read_packet = read_counting;
    }
}

static int open_with_trust(AVFormatContext *format, AVIOContext **out, const char *url, int flags,
                           AVDictionary **options)
{
    SCOPED_DICTIONARY own = NULL;
    char *const forbidden = format->protocol_blacklist;
    int code = set_trust(options ? options : &own);

    /* The opening only reads it. */
    format->protocol_blacklist = (char *)forbidden_protocols(url);
    if (code >= 0)
        code = current->open_plainly(format, out, url, flags, options ? options : &own);
    format->protocol_blacklist = forbidden;
    /* An interruption has a cause of its own, which may be the failure before it. */
    if (code >= 0)
        adopt(*out, out == &format->pb);
    else if (code != AVERROR_EXIT)
        journal_explain(code, current->failure, sizeof current->failure);
    return code;
}

frl_status network_prepare(struct network *network, AVFormatContext *format, bool is_url,
                           AVDictionary **options)
{
    current = network;
    network->is_url = is_url;
    network->open_plainly = format->io_open;
    *network->failure = '\0';
    format->io_open = open_with_trust;
    AV_TRY(set_trust(options), "setting up the input");
    AV_TRY(av_dict_set(options, "protocol_blacklist", forbidden_protocols(NULL), 0),
           "setting up the input");
    /* UDP does not come back through NAT or a firewall. */
    AV_TRY(av_dict_set(options, "rtsp_flags", network->prefers_udp ? NULL : "prefer_tcp", 0),
           "setting up the input");
    /* Or a segment's failure would be mixed up with that of a look ahead, which is tried again. */
    AV_TRY(av_dict_set(options, "http_multiple", "0", 0), "setting up the input");
    return FRL_OK;
}

frl_status network_check_trust(const AVFormatContext *format)
{
    /* Many releases' DASH readers know nothing of forbidden protocols. */
    const bool escapes = format && av_match_name(format->iformat->name, "dash") &&
                         av_stristart(format->url, "https:", NULL) && !is_safe_unasked();

    FRL_CHECK(!escapes && !journal_current()->tls_was_forbidden, FRL_UNSUPPORTED,
              "the installed FFmpeg (%s) cannot check the certificate of this kind of stream. Use "
              "FFmpeg 9, or the option `insecure`",
              av_version_info());
    return FRL_OK;
}
