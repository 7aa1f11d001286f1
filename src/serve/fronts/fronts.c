/* Listening, and the life of the fronts. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "serve/fronts/fronts.h"

/* Returns a socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *address)
{
    const int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (listener < 0 ||
        (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         bind(listener, address->ai_addr, address->ai_addrlen) == 0 &&
         listen(listener, SOMAXCONN) == 0))
        return listener;
    const int code = errno;

    close(listener);
    errno = code;
    return -1;
}

static frl_status open_listener(const struct serve_options *options, int64_t number, int *out)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses = NULL;
    char port[NI_MAXSERV];

    snprintf(port, sizeof port, "%" PRId64, number);
    int code = getaddrinfo(options->host, port, &hints, &addresses);

    FRL_CHECK(code == 0, FRL_INVALID_ARGUMENT, "cannot listen on %s: %s", options->host,
              gai_strerror(code));
    *out = -1;
    for (const struct addrinfo *each = addresses; each && *out < 0; each = each->ai_next) {
        *out = listen_at(each);
        code = errno;
    }
    freeaddrinfo(addresses);
    return *out >= 0 ? FRL_OK
                     : error_from_errno(code, "cannot listen on %s, port %s", options->host, port);
}

#ifndef FERRULE_GRPC
frl_status grpc_start(struct server *server, int listener)
{
    close(listener);
    return FRL_FAIL(FRL_UNSUPPORTED,
                    "this build has no gRPC. Install libnghttp2-dev, and build Ferrule again");
}

void grpc_stop(struct server *server)
{
}
#endif

static void announce(const struct serve_options *options, const char *http, const char *grpc)
{
    char url[PEER_BYTES + 16];

    snprintf(url, sizeof url, "%s://%s", options->tls_certificate ? "https" : "http", http);
    if (!options->token && !options->tls_client_authorities &&
        strncmp(http, "127.", strlen("127.")) != 0 && strncmp(http, "[::1]", strlen("[::1]")) != 0)
        log_notice(FRL_LOG_WARNING, "anyone who can reach %s can use it. --token-file sets a token",
                   url);
    options->listening(url, *grpc ? grpc : NULL, options->context);
}

frl_status fronts_start(struct server *server)
{
    const struct serve_options *options = &server->options;
    char http[PEER_BYTES] = "", grpc[PEER_BYTES] = "";
    int listener = -1;

    FRL_TRY(MEMORY_NEW(server->fronts, 1));
    pthread_mutex_init(&server->fronts->lock, NULL);
    FRL_TRY(tls_start(server));
    FRL_TRY(open_listener(options, options->port, &listener));
    socket_address(listener, false, http);
    FRL_TRY(http_start(server, listener));
    if (options->grpc_port >= 0) {
        FRL_TRY(open_listener(options, options->grpc_port, &listener), "gRPC");
        socket_address(listener, false, grpc);
        FRL_TRY(grpc_start(server, listener));
    }
    announce(options, http, grpc);
    return FRL_OK;
}

void fronts_tend(struct server *server)
{
    http_cut_off_slow(server);
    tls_follow(server);
}

void fronts_stop(struct server *server)
{
    if (!server->fronts)
        return;
    grpc_stop(server);
    http_stop(server);
    object_drop(server->fronts->credentials);
    memory_free(FRL_MOVE(server->fronts));
}
