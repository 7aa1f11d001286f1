/* Connections: counting them, and their time to send and to read. A limit on silence alone would
 * let a byte now and then hold a connection for ever. */
#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>

#include "serve/fronts/fronts.h"

enum {
    /* A body or a reply has the idle time, and a second more for each of these. */
    SLOWEST_BYTES_A_SECOND = 16 << 10
};

void patience_begin(struct patience *patience, const struct server *server)
{
    patience->deadline = deadline_after(server->options.idle_timeout);
}

void patience_credit(struct patience *patience, const struct server *server, size_t bytes)
{
    if (!server->refuses && patience->deadline != NO_DEADLINE)
        patience->deadline += (int64_t)((double)bytes * 1e9 / SLOWEST_BYTES_A_SECOND);
}

void patience_excuse(struct patience *patience)
{
    patience->deadline = NO_DEADLINE;
}

/* No client keeps a server that is stopping for more than the idle time. */
bool patience_is_over(struct patience *patience, const struct server *server)
{
    int64_t deadline = patience->deadline;

    if (deadline == NO_DEADLINE)
        return false;
    const int64_t now = clock_now();
    const int64_t latest = server->is_aborting ? now + PARTING_NANOSECONDS
                           : server->refuses   ? deadline_after(server->options.idle_timeout)
                                               : NO_DEADLINE;

    if (deadline > latest)
        atomic_compare_exchange_strong(&patience->deadline, &deadline, latest);
    return now > deadline;
}

void socket_address(int socket, bool of_peer, char *out)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[INET6_ADDRSTRLEN] = "", port[8] = "";

    if (of_peer)
        getpeername(socket, (struct sockaddr *)&address, &length);
    else
        getsockname(socket, (struct sockaddr *)&address, &length);
    getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(out, PEER_BYTES, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

void client_open(struct client *client, struct server *server, int socket)
{
    client->socket = socket;
    client->is_surplus = server->client_count++ >= server->options.max_connections;
    server->client_count -= client->is_surplus;
    socket_address(socket, true, client->peer);
    patience_begin(&client->patience, server);
}

void client_close(struct client *client, struct server *server)
{
    server->client_count -= !client->is_surplus;
    object_drop(FRL_MOVE(client->credentials));
}
