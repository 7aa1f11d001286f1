/* The log, on stderr. A client's text stands only in quotes, as JSON writes it. No thread ever
 * waits for the reader: lines that a full pipe does not take are kept up to a bound, and then
 * counted. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "serve/log.h"
#include "serve/routes.h"
#include "serve/server.h"

enum {
    MOST_WAITING_BYTES = 1 << 20,
    LAST_FLUSH_SECONDS = 1
};

/* One for the process, as the callback is. */
static struct {
    pthread_mutex_t lock;
    bool is_json;
    struct buffer waiting;
    uint64_t dropped;
} journal = {PTHREAD_MUTEX_INITIALIZER};

static void begin_line(struct buffer *line, const char *level, const char *message)
{
    struct timespec now;
    struct tm parts;
    char moment[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(moment, sizeof moment, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    buffer_print(line,
                 journal.is_json ? "{\"time\":\"%s.%03ldZ\",\"level\":\"%s\""
                                 : "ferrule: %s.%03ldZ %s",
                 moment, now.tv_nsec / 1000000, level);
    if (journal.is_json)
        buffer_add_field(line, ",\"message\":", message);
    else
        buffer_print(line, " %s", message);
}

static void add_key(struct buffer *line, const char *key)
{
    buffer_print(line, journal.is_json ? ",\"%s\":" : " %s=", key);
}

static void add_text(struct buffer *line, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    add_key(line, key);
    buffer_add_field(line, "", text);
}

static void end_line(struct buffer *line)
{
    buffer_print(line, journal.is_json ? "}\n" : "\n");
}

/* With the lock. A pipe that is not full takes PIPE_BUF bytes without blocking. */
static void write_waiting(int64_t deadline)
{
    struct buffer *waiting = &journal.waiting;
    struct pollfd output = {STDERR_FILENO, POLLOUT};
    size_t done = 0;

    while (done < waiting->size &&
           poll(&output, 1, (int)max64((deadline - clock_now()) / 1000000, 0)) > 0) {
        const ssize_t written = write(STDERR_FILENO, waiting->data + done,
                                      (size_t)min64((int64_t)(waiting->size - done), PIPE_BUF));

        if (written < 0 && errno == EAGAIN)
            break;
        done = written > 0 ? done + (size_t)written : waiting->size;
    }
    if (done > 0)
        memmove(waiting->data, waiting->data + done, waiting->size -= done);
}

static void submit(struct buffer *line)
{
    end_line(line);
    PTHREAD_LOCK_SCOPE(&journal.lock);

    journal.waiting.has_failed = false;
    if (!line->has_failed && journal.waiting.size < MOST_WAITING_BYTES &&
        buffer_reserve(&journal.waiting, line->size))
        buffer_add(&journal.waiting, line->data, line->size);
    else
        journal.dropped++;
    write_waiting(0);
    buffer_free(line);
}

static void take_notice(void *context, frl_log_level level, const char *message)
{
    struct buffer line = {0};

    begin_line(&line, level == FRL_LOG_INFO ? "info" : "warning", message);
    submit(&line);
}

void log_request(const struct exchange *exchange, int64_t nanoseconds)
{
    const unsigned status = exchange->reply.status;
    const bool has_failed = status != HTTP_OK && (!route_has(exchange->route, ROUTE_IS_PROBE) ||
                                                  status == HTTP_UNAUTHORIZED);
    struct buffer line = {0};
    char number[24] = "";

    if (!has_failed && !exchange->server->options.logs_access)
        return;
    BUDGET_SCOPE(NULL);

    if (exchange->number)
        snprintf(number, sizeof number, "%" PRIu64, exchange->number);
    begin_line(&line,
               !has_failed                     ? "info"
               : status >= HTTP_INTERNAL_ERROR ? "error"
                                               : "warning",
               "request");
    add_text(&line, "id", *exchange->id ? exchange->id : number);
    add_text(&line, "client", exchange->peer);
    add_text(&line, "protocol", exchange->front->name);
    add_text(&line, "route", exchange->route ? exchange->route->name : NULL);
    add_text(&line, "model", exchange->model_name);
    add_text(&line, "version",
             exchange->version ? exchange->version->name : exchange->version_name);
    add_text(&line, "sequence", exchange->mark.id);
    add_key(&line, "status");
    json_write_integer(buffer_sink(&line), status);
    add_key(&line, "seconds");
    buffer_print(&line, "%.6f", (double)nanoseconds * 1e-9);
    add_text(&line, "error", status == HTTP_OK ? NULL : reply_message(&exchange->reply));
    submit(&line);
}

void log_start(bool is_json)
{
    journal.is_json = is_json;
    frl_set_log_callback(take_notice, NULL);
}

void log_flush(int64_t deadline)
{
    uint64_t dropped = 0;

    {
        PTHREAD_LOCK_SCOPE(&journal.lock);

        write_waiting(deadline);
        dropped = journal.waiting.size == 0 ? journal.dropped : 0;
        journal.dropped -= dropped;
    }
    if (dropped > 0)
        log_notice(FRL_LOG_WARNING, "%" PRIu64 " lines were dropped, as the log was not read",
                   dropped);
}

void log_stop(void)
{
    log_flush(deadline_after(LAST_FLUSH_SECONDS));
    PTHREAD_LOCK_SCOPE(&journal.lock);

    buffer_free(&journal.waiting);
}
