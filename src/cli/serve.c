/* ferrule serve. The server itself is in src/serve. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "extension/part.h"

static void print_url(const char *url, void *arguments)
{
    printf(((const struct arguments *)arguments)->json ? "{\"url\":\"%s\"}\n" : "Listening on %s\n",
           url);
    fflush(stdout);
}

/* `*text` is the caller's to free. An empty token is refused, as it would let everyone in. */
static int read_token(const char *path, char **text, const char **out)
{
    const char *given = getenv("FERRULE_TOKEN");

    if (!path && !given)
        return 0;
    if (path)
        TRY(read_text_file(path, text));
    else if (!(*text = strdup(given)))
        return fail("out of memory");
    *out = trim(*text);
    if (!**out || strpbrk(*out, " \t\r\n"))
        return fail("%s must hold one token, with no spaces in it", path ? path : "FERRULE_TOKEN");
    return 0;
}

int command_serve(const struct arguments *arguments)
{
    struct serve_options options = arguments->serve;
    FREED char *token = NULL;
    SESSION(session);
    sigset_t signals;

    /* Before any thread starts. The server takes the first two when it is ready to. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    TRY(read_token(arguments->token_file, &token, &options.token));
    void *library =
        part_open("libferrule_serve.so", "server", "libmicrohttpd-dev and libjansson-dev");
    __typeof__(frl_private_serve) *serve =
        library ? (__typeof__(serve))dlsym(library, "frl_private_serve") : NULL;

    if (!serve)
        return fail("%s", library ? dlerror() : frl_last_error());
    TRY(session_open_device(arguments, &session));
    options.path = arguments->operand;
    options.device = session.device;
    options.precision = (frl_precision)arguments->precision;
    options.listening = print_url;
    options.context = (void *)arguments;
    TRY_FRL(serve(&options));
    return 0;
}
