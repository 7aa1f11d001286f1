/* What the C++ programs share. They see nothing of Ferrule but the installed drop-in headers. */
#ifndef TESTS_COMPAT_CHECK_H
#define TESTS_COMPAT_CHECK_H

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dirent.h>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#define CHECK(condition) \
    ((condition)         \
         ? (void)0       \
         : (std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), std::_Exit(1)))
#define OK(call) CHECK((call) == 0)

inline bool holds(const char *text, const char *words)
{
    return text && std::strstr(text, words);
}

inline std::string contents(const std::string &path)
{
    std::ifstream file(path, std::ios::binary);

    return {std::istreambuf_iterator<char>(file), {}};
}

inline void on_threads(unsigned count, const std::function<void(unsigned)> &body)
{
    std::vector<std::thread> threads;

    for (unsigned i = 0; i < count; i++)
        threads.emplace_back(body, i);
    for (std::thread &thread : threads)
        thread.join();
}

inline bool has_library_threads()
{
    DIR *tasks = opendir("/proc/self/task");
    bool found = false;

    while (const dirent *task = readdir(tasks)) {
        std::string name;

        std::ifstream(std::string("/proc/self/task/") + task->d_name + "/comm") >> name;
        found |= name.rfind("ferrule-", 0) == 0;
    }
    closedir(tasks);
    return found;
}

/* A thread that has been joined is listed a little longer. The test's time limit ends a wait in
 * vain. */
inline void await_no_library_threads()
{
    while (has_library_threads())
        std::this_thread::yield();
}

#endif
