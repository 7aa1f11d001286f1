/* What the HTTP and gRPC fronts share: connections, their time limits, and TLS. */
#ifndef FRL_SERVE_FRONTS_H
#define FRL_SERVE_FRONTS_H

#include <gnutls/gnutls.h>

#include "serve/server.h"

enum {
    /* Beyond the limit, this many connections are taken in to be told so. */
    SURPLUS_CONNECTIONS = 64,
    /* After a second signal, for refusals to be sent. */
    PARTING_NANOSECONDS = 500000000
};

struct fronts {
    struct MHD_Daemon *daemon;
    struct grpc *grpc;

    pthread_mutex_t lock;
    struct client *clients;          /* HTTP's */
    struct credentials *credentials; /* for new connections; NULL without TLS */

    /* The main thread's: the prints of the certificate's files, as in struct watch. */
    uint64_t seen, settled, reported;
    int64_t next_look;
};

/* ---- clients.c ---- */

/* The time that a client has to send or read something. */
struct patience {
    _Atomic int64_t deadline;
};

void patience_begin(struct patience *patience, const struct server *server);
void patience_credit(struct patience *patience, const struct server *server, size_t bytes);
void patience_excuse(struct patience *patience);
bool patience_is_over(struct patience *patience, const struct server *server);

struct client {
    int socket;
    bool is_surplus;
    char peer[PEER_BYTES];
    struct patience patience;
    struct credentials *credentials;
    struct client *next, **link;
};

void client_open(struct client *client, struct server *server, int socket);
void client_close(struct client *client, struct server *server);

/* As "127.0.0.1:80" or "[::1]:80", in PEER_BYTES. */
void socket_address(int socket, bool of_peer, char *out);

/* ---- tls.c ---- */

frl_status tls_start(struct server *server);

/* Takes up files that have changed, and then stood still for one look. */
void tls_follow(struct server *server);

/* Before its handshake, gives a session the present certificate, which the client then keeps alive.
 */
bool tls_adopt(struct server *server, gnutls_session_t session, struct client *client);

/* ---- http.c and grpc/: each takes its listener ---- */

frl_status http_start(struct server *server, int listener);
void http_cut_off_slow(struct server *server);
void http_stop(struct server *server);

frl_status grpc_start(struct server *server, int listener);
void grpc_stop(struct server *server);

#endif
