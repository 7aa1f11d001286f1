/* ferrule serve. The server itself is in src/serve. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/session.h"
#include "extension/part.h"
#include "extension/text_file.h"

static void print_addresses(const char *url, const char *grpc, void *context)
{
    const struct arguments *arguments = context;

    printf(arguments->json ? "{\"url\":\"%s\"" : "Listening on %s", url);
    if (grpc)
        printf(arguments->json ? ",\"grpc\":\"%s\"" : "\nListening for gRPC on %s", grpc);
    puts(arguments->json ? "}" : "");
    fflush(stdout);
}

/* An empty token is refused, as it would let everyone in. */
static int read_token(const char *path, struct region *region, const char **out)
{
    const char *given = getenv("FERRULE_TOKEN");
    char *text = NULL;

    if (!path && !given)
        return 0;
    TRY_FRL(path ? text_file_read(path, region, &text)
                 : region_string(region, given, strlen(given), (const char **)&text));
    *out = text_trim(text);
    if (!**out || strpbrk(*out, " \t\r\n"))
        return fail("%s must hold one token, with no spaces in it", path ? path : "FERRULE_TOKEN");
    return 0;
}

int command_serve(const struct arguments *arguments)
{
    struct serve_options options = arguments->serve;
    REGION_SCOPE(token);
    SESSION(session);
    sigset_t signals;

    if (!options.tls_certificate != !options.tls_key ||
        (options.tls_client_authorities && !options.tls_key))
        return misuse("TLS needs both --tls-cert and --tls-key");
    /* Before any thread starts. The server takes the first two when it is ready to. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    TRY(read_token(arguments->token_file, &token, &options.token));
    void *library = part_open("libferrule_serve.so", "server",
                              "libmicrohttpd-dev, libjansson-dev, libgnutls28-dev and zlib1g-dev");
    __typeof__(frl_private_serve) *serve =
        library ? (__typeof__(serve))dlsym(library, "frl_private_serve") : NULL;

    if (!serve)
        return fail("%s", library ? dlerror() : frl_last_error());
    TRY(session_open_device(arguments, &session));
    options.path = arguments->operand;
    options.device = session.device;
    options.model = model_options_of(arguments);
    options.logs_json = arguments->log_format == 1;
    options.listening = print_addresses;
    options.context = (void *)arguments;
    TRY_FRL(serve(&options));
    return 0;
}
