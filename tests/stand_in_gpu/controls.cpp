/* What tests set and read. Settings are words NAME=NUMBER, at first from STAND_IN_GPU:
 *
 *   any function's name  it fails with that code
 *   fail                 the call that many from now fails, counted from 1
 *   driver, major        the driver's CUDA version, and the compute capability
 *   gpus, pools, peers   how many there are; whether they have pools, and reach each other
 *   found, state         cuBLASLt's answer for an algorithm
 *   engines              how many cuDNN has
 *   capturing            another thread is capturing a graph, in the global mode
 *   guarded              the host faults on the device's memory */
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <sstream>
#include <string>

#include "stand_in.h"

namespace
{

using numbers = std::map<std::string, long, std::less<>>;

numbers parse(const char *text)
{
    std::istringstream words(text ? text : "");
    numbers result;

    for (std::string name; std::getline(words >> std::ws, name, '=');)
        words >> result[name];
    return result;
}

/* Never destroyed, since the plug-in may be called during exit. */
std::mutex &lock = *new std::mutex;
numbers &settings = *new numbers(parse(getenv("STAND_IN_GPU")));
numbers &counts = *new numbers;

} // namespace

/* In the place of all earlier settings. */
extern "C" void stand_in_set(const char *words)
{
    const std::lock_guard<std::mutex> held(lock);

    settings = parse(words);
}

extern "C" long stand_in_count(const char *name)
{
    const std::lock_guard<std::mutex> held(lock);

    return counts[name];
}

long stand_in::setting(const char *name, long otherwise)
{
    const std::lock_guard<std::mutex> held(lock);
    const auto found = settings.find(name);

    return found == settings.end() ? otherwise : found->second;
}

void stand_in::tally(const char *name, long change)
{
    const std::lock_guard<std::mutex> held(lock);

    counts[name] += change;
}

long stand_in::refusal(const char *function, long failure)
{
    const std::lock_guard<std::mutex> held(lock);
    const auto named = settings.find(std::string_view(function, strcspn(function, "_")));
    const auto countdown = settings.find("fail");

    if (named != settings.end())
        return named->second;
    if (countdown == settings.end() || --countdown->second != 0)
        return 0;
    counts["failures"]++;
    return failure;
}
