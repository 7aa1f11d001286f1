/* Connections: counting them, and cutting off those that send too slowly. libmicrohttpd's own limit
 * is on silence alone, so a byte now and then would hold a connection for ever. */
#include <poll.h>
#include <sys/socket.h>

#include "serve/server.h"

enum {
    /* A body has the idle time, and a second more for each of these. */
    SLOWEST_BYTES_A_SECOND = 16 << 10
};

struct client {
    int socket;
    bool is_surplus;
    _Atomic int64_t deadline;
    struct client *next, **link;
};

void client_notify(void *context, struct MHD_Connection *connection, void **slot,
                   enum MHD_ConnectionNotificationCode event)
{
    struct server *server = context;
    struct client *client = *slot;
    MUTEX_SCOPE(&server->clients_lock);

    if (event == MHD_CONNECTION_NOTIFY_STARTED && MEMORY_NEW(client, 1) == FRL_OK) {
        client->socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        client->is_surplus = server->client_count >= server->options.max_connections;
        server->client_count += !client->is_surplus;
        client_expect(client, server);
        client->next = server->clients;
        client->link = &server->clients;
        if (client->next)
            client->next->link = &client->next;
        *slot = server->clients = client;
    } else if (event == MHD_CONNECTION_NOTIFY_CLOSED && client) {
        server->client_count -= !client->is_surplus;
        *client->link = client->next;
        if (client->next)
            client->next->link = client->link;
        memory_free(client);
    }
}

bool client_is_surplus(const struct client *client)
{
    return client->is_surplus;
}

void client_expect(struct client *client, const struct server *server)
{
    client->deadline = deadline_after(server->options.idle_timeout);
}

void client_credit(struct client *client, size_t bytes_received)
{
    client->deadline += (int64_t)((double)bytes_received * 1e9 / SLOWEST_BYTES_A_SECOND);
}

void client_excuse(struct client *client)
{
    client->deadline = NO_DEADLINE;
}

bool client_has_gone(const struct client *client)
{
    struct pollfd wanted = {client->socket, POLLRDHUP};

    return poll(&wanted, 1, 0) > 0;
}

void clients_cut_off_slow(struct server *server, int64_t now)
{
    MUTEX_SCOPE(&server->clients_lock);

    /* A socket is closed only after its client has left the list. */
    for (const struct client *client = server->clients; client; client = client->next) {
        if (now > client->deadline)
            shutdown(client->socket, SHUT_RDWR);
    }
}
