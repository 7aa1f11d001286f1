/* Running cases apart from each other, and checking what they leave. */
#include "support/harness.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/process.h"

enum {
    TIME_LIMIT_SECONDS = 240,
    EXIT_SKIPPED = 77,
    /* A stream that was released while busy ends on its own. */
    DRAIN_MILLISECONDS = 10000
};

const char *device_name = "cpu";

void check_failed(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: failed: %s\n  last error: %s\n", file, line, what, frl_last_error());
    _exit(1);
}

void check_status(frl_status status, frl_status wanted, const char *words, const char *file,
                  int line)
{
    char what[256];

    if (status == wanted && strstr(frl_last_error(), words))
        return;
    snprintf(what, sizeof what, "wanted %s \"%s\", got %s", frl_status_name(wanted), words,
             frl_status_name(status));
    check_failed(file, line, what);
}

void skip(const char *reason)
{
    fprintf(stderr, "skipped: %s\n", reason);
    _exit(EXIT_SKIPPED);
}

bool on_gpu(void)
{
    return strcmp(device_name, "cpu") != 0;
}

frl_device open_device(void)
{
    frl_device device = {0};

    CHECK_OK(frl_device_open(
        device_name, &(frl_device_options){sizeof(frl_device_options), .threads = 3}, &device));
    return device;
}

void sleep_seconds(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

void join_thread(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

void gate_pass(struct gate *gate)
{
    gate->arrivals++;
    AWAIT(gate->open);
}

void gate_in_run(void *gate, const frl_profile_step *step)
{
    gate_pass(gate);
}

void gate_in_stream(void *gate, frl_status status)
{
    gate_pass(gate);
}

static pid_t fork_limited(void)
{
    fflush(NULL);
    pid_t child = fork();

    CHECK(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(TIME_LIMIT_SECONDS);
    }
    return child;
}

pid_t start_child(void (*body)(void))
{
    pid_t child = fork_limited();

    if (child == 0) {
        body();
        _exit(0);
    }
    return child;
}

static int exit_status_of(pid_t child)
{
    int status = 0;

    CHECK(waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        fprintf(stderr, "%s\n", WTERMSIG(status) == SIGALRM ? "hung" : strsignal(WTERMSIG(status)));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

void finish_child(pid_t child)
{
    CHECK(exit_status_of(child) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

static int run_case(const struct test_case *test)
{
    char folder[] = "/tmp/ferrule-test-XXXXXX";

    CHECK(mkdtemp(folder));
    pid_t child = fork_limited();
    if (child == 0) {
        CHECK(chdir(folder) == 0);
        test->body();
        CHECK(probe_live_handles() == 0);
        for (int i = 0; i < DRAIN_MILLISECONDS && (probe_live_blocks() || library_threads()); i++)
            sleep_seconds(1e-3);
        CHECK(probe_live_blocks() == 0);
        CHECK(library_threads() == 0);
        exit(0);
    }
    int status = exit_status_of(child);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    printf("%s %s\n",
           status == 0              ? "ok     "
           : status == EXIT_SKIPPED ? "skipped"
                                    : "FAILED ",
           test->name);
    return status;
}

int run_cases(int argc, char **argv, const struct test_case *cases, size_t count)
{
    int result = 0;

    device_name = argc > 1 ? argv[1] : device_name;
    for (size_t i = 0; i < count; i++) {
        if (argc > 2 && strcmp(argv[2], cases[i].name) != 0)
            continue;
        int status = run_case(&cases[i]);
        if (argc > 2)
            return status;
        result |= status != 0 && status != EXIT_SKIPPED;
    }
    if (argc > 2)
        fprintf(stderr, "there is no case %s\n", argv[2]);
    return argc > 2 ? 2 : result;
}
