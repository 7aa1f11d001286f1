/* The certificate, its key and the authorities for clients, which may be renewed at any time. A
 * connection keeps those that it began with. */
#include <gnutls/x509.h>
#include <string.h>

#include "serve/fronts/fronts.h"

/* Reference-counted. */
struct credentials {
    struct object object;
    gnutls_certificate_credentials_t certificates;
    gnutls_priority_t priority;
};

static void credentials_destroy(struct object *object)
{
    struct credentials *credentials = (struct credentials *)object;

    if (credentials->certificates)
        gnutls_certificate_free_credentials(credentials->certificates);
    if (credentials->priority)
        gnutls_priority_deinit(credentials->priority);
    memory_free(credentials);
}

static frl_status read_pem(const char *path, struct region *region, gnutls_datum_t *out)
{
    char *text = "";

    FRL_TRY(text_file_read(path, region, &text));
    FRL_CHECK(strstr(text, "-----BEGIN "), FRL_INVALID_ARGUMENT, "%s is not a PEM file", path);
    FRL_CHECK(!strstr(text, "ENCRYPTED"), FRL_INVALID_ARGUMENT,
              "%s is encrypted. `openssl pkey` can write it without its password", path);
    *out = (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
    return FRL_OK;
}

static frl_status load(const struct serve_options *options, struct credentials **out)
{
    FRL_AUTO(credentials) *credentials = NULL;
    gnutls_datum_t certificate, key, authorities;
    REGION_SCOPE(files);

    FRL_TRY(MEMORY_NEW(credentials, 1));
    object_init(&credentials->object, credentials_destroy);
    FRL_TRY(read_pem(options->tls_certificate, &files, &certificate));
    FRL_TRY(read_pem(options->tls_key, &files, &key));
    int code = gnutls_certificate_allocate_credentials(&credentials->certificates);

    if (code >= 0)
        code =
            gnutls_priority_init(&credentials->priority, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1", NULL);
    if (code >= 0)
        code = gnutls_certificate_set_x509_key_mem(credentials->certificates, &certificate, &key,
                                                   GNUTLS_X509_FMT_PEM);
    explicit_bzero(key.data, key.size);
    FRL_CHECK(code >= 0, FRL_INVALID_ARGUMENT, "cannot use the certificate %s with the key %s: %s",
              options->tls_certificate, options->tls_key, gnutls_strerror(code));
    if (options->tls_client_authorities) {
        FRL_TRY(read_pem(options->tls_client_authorities, &files, &authorities));
        FRL_CHECK(gnutls_certificate_set_x509_trust_mem(credentials->certificates, &authorities,
                                                        GNUTLS_X509_FMT_PEM) > 0,
                  FRL_INVALID_ARGUMENT, "%s holds no certificate", options->tls_client_authorities);
    }
    *out = FRL_MOVE(credentials);
    return FRL_OK;
}

static uint64_t files_print(const struct serve_options *options)
{
    return scan_file_print(options->tls_certificate) + scan_file_print(options->tls_key) +
           (options->tls_client_authorities ? scan_file_print(options->tls_client_authorities) : 0);
}

frl_status tls_start(struct server *server)
{
    if (!server->options.tls_certificate)
        return FRL_OK;
    server->fronts->settled = files_print(&server->options);
    return load(&server->options, &server->fronts->credentials);
}

static frl_status renew(struct server *server)
{
    FRL_AUTO(credentials) *next = NULL;
    FRL_AUTO(credentials) *old = NULL;

    FRL_TRY(load(&server->options, &next));
    PTHREAD_LOCK_SCOPE(&server->fronts->lock);

    old = server->fronts->credentials;
    server->fronts->credentials = FRL_MOVE(next);
    return FRL_OK;
}

void tls_follow(struct server *server)
{
    struct fronts *fronts = server->fronts;

    if (!server->options.tls_certificate || clock_now() < fronts->next_look)
        return;
    const uint64_t print = files_print(&server->options);
    const bool is_news = print == fronts->seen && print != fronts->settled;

    fronts->next_look = deadline_after(server->options.poll);
    fronts->seen = print;
    if (!is_news)
        return;
    const frl_status status = renew(server);

    /* What could not be read may be there at the next look, and is told once. */
    if (status == FRL_OK)
        log_notice(FRL_LOG_INFO, "the certificate is renewed from %s",
                   server->options.tls_certificate);
    else if (print != fronts->reported)
        log_notice(FRL_LOG_WARNING, "%s. The old certificate stays in force", frl_last_error());
    fronts->reported = print;
    if (status == FRL_OK || status == FRL_INVALID_ARGUMENT)
        fronts->settled = print;
}

bool tls_adopt(struct server *server, gnutls_session_t session, struct client *client)
{
    static gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID,
                                            (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT};

    {
        PTHREAD_LOCK_SCOPE(&server->fronts->lock);

        client->credentials = object_retain(server->fronts->credentials);
    }
    if (server->options.tls_client_authorities) {
        gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
        gnutls_session_set_verify_cert2(session, &purpose, 1, 0);
    }
    return gnutls_priority_set(session, client->credentials->priority) >= 0 &&
           gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE,
                                  client->credentials->certificates) >= 0;
}
