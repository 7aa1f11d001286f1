/* A kernel's threads, as fibers. One that ends without waiting passes its stack to the next. */
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "backend/cuda/kernels/instructions.cuh"

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace
{

using boost::context::fiber;

constexpr size_t stack_bytes = 128 << 10;
constexpr unsigned warp_size = 32;

/* Threads that have ended are not waited for. */
struct barrier {
    unsigned members = 0, arrived = 0, passes = 0;

    void open_if_complete()
    {
        if (arrived < members)
            return;
        arrived = 0;
        passes++;
    }
};

struct warp {
    barrier meeting;
    /* A lane can be one meeting ahead of another, so those take turns. */
    stand_in::lane_words offers[2][warp_size];
};

struct block {
    barrier meeting;
    std::vector<warp> warps;
    fiber scheduler;
    unsigned long progress = 0;
} * running;

void wait_at(barrier &meeting)
{
    const unsigned passes = meeting.passes;
    const uint3 self = threadIdx;

    running->progress++;
    meeting.arrived++;
    meeting.open_if_complete();
    while (meeting.passes == passes)
        running->scheduler = std::move(running->scheduler).resume();
    threadIdx = self;
}

void end_thread(unsigned thread)
{
    running->progress++;
    for (barrier *meeting : {&running->meeting, &running->warps[thread / warp_size].meeting}) {
        meeting->members--;
        meeting->open_if_complete();
    }
}

void run_block(const stand_in::kernel &function, const void *arguments)
{
    static auto &stacks = *new boost::context::pooled_fixedsize_stack(stack_bytes);
    std::vector<fiber> waiting;
    unsigned started = 0;

    while (started < blockDim.x) {
        waiting.emplace_back(std::allocator_arg, stacks, [&](fiber &&scheduler) {
            running->scheduler = std::move(scheduler);
            while (started < blockDim.x) {
                const unsigned thread = threadIdx.x = started++;

                function.body(arguments);
                end_thread(thread);
            }
            return std::move(running->scheduler);
        });
        waiting.back() = std::move(waiting.back()).resume();
    }
    while (running->meeting.members > 0) {
        const unsigned long before = running->progress;

        for (fiber &thread : waiting) {
            if (thread)
                thread = std::move(thread).resume();
        }
        if (running->progress == before) {
            fprintf(stderr, "stand-in GPU: the threads of %s wait for each other\n", function.name);
            abort();
        }
    }
}

std::map<std::string, stand_in::kernel> &kernels()
{
    static auto &all = *new std::map<std::string, stand_in::kernel>;

    return all;
}

} // namespace

bool stand_in::add_kernel(const kernel &added)
{
    return kernels().emplace(added.name, added).second;
}

const stand_in::kernel *stand_in::find_kernel(const char *name)
{
    const auto found = kernels().find(name);

    return found == kernels().end() ? nullptr : &found->second;
}

void stand_in::run_grid(const kernel &function, unsigned blocks, unsigned threads,
                        const void *arguments)
{
    block state;

    running = &state;
    gridDim.x = blocks;
    blockDim.x = threads;
    state.warps.resize(threads / warp_size);
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        state.meeting.members = threads;
        for (warp &each : state.warps)
            each.meeting.members = warp_size;
        run_block(function, arguments);
    }
}

const stand_in::lane_words *stand_in::meet_warp(const lane_words &offer)
{
    warp &own = running->warps[threadIdx.x / warp_size];
    lane_words *offers = own.offers[own.meeting.passes % 2];

    offers[threadIdx.x % warp_size] = offer;
    wait_at(own.meeting);
    return offers;
}

void __syncthreads()
{
    wait_at(running->meeting);
}
