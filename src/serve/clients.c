/* Connections: counting them, and cutting off those that send or read too slowly. libmicrohttpd's
 * own limit is on silence alone, so a byte now and then would hold a connection for ever. */
#include <poll.h>
#include <sys/socket.h>

#include "serve/server.h"

enum {
    /* A body or a reply has the idle time, and a second more for each of these. */
    SLOWEST_BYTES_A_SECOND = 16 << 10,
    /* After a second signal, for refusals to be sent. */
    PARTING_NANOSECONDS = 500000000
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

void client_credit(struct client *client, const struct server *server, size_t bytes)
{
    if (!server->refuses && client->deadline != NO_DEADLINE)
        client->deadline += (int64_t)((double)bytes * 1e9 / SLOWEST_BYTES_A_SECOND);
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

void clients_cut_off_slow(struct server *server)
{
    /* No client keeps a server that is stopping for more than the idle time. */
    const int64_t now = clock_now();
    const int64_t latest = server->is_aborting ? now + PARTING_NANOSECONDS
                           : server->refuses   ? deadline_after(server->options.idle_timeout)
                                               : NO_DEADLINE;
    MUTEX_SCOPE(&server->clients_lock);

    /* A socket is closed only after its client has left the list. */
    for (struct client *client = server->clients; client; client = client->next) {
        int64_t deadline = client->deadline;

        if (now > deadline)
            shutdown(client->socket, SHUT_RDWR);
        else if (deadline != NO_DEADLINE && deadline > latest)
            atomic_compare_exchange_strong(&client->deadline, &deadline, latest);
    }
}
