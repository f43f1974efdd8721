// A fibre starts from a context and then switches by jumps, which spare it two system calls for the signal
// mask. A fortified jump would refuse to change stacks.
#undef _FORTIFY_SOURCE

#include "tests/cuda/fibres.hpp"

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

namespace mgs {
namespace {

constexpr size_t stack_bytes = 128 << 10;

struct Barrier {
    int arrived = 0;
    long round = 0;
};

struct Copy {
    void *to;
    const void *from;
    int bytes;
};

struct Fibre {
    ucontext_t start;
    jmp_buf place;
    std::unique_ptr<char[]> stack{new char[stack_bytes]};
    std::vector<Copy> copies;
    const Barrier *barrier = nullptr;
    long round = 0; // of the barrier, when this fibre arrived
    bool ended = false;
};

struct Warp {
    Barrier barrier;
    double values[2][MGS_WARP] = {};
    Barrier groups[MGS_WARP]; // by their first lane
    unsigned group_values[2][MGS_WARP] = {};
};

struct Block {
    const std::function<void()> &body;
    int index, blocks;
    std::vector<Fibre> fibres;
    std::vector<Warp> warps;
    std::vector<char> shared;
    Barrier whole = {}, part = {};
    jmp_buf scheduler = {};
    int running = 0;
};

Block *block;

void wait_at(Barrier &barrier, int threads) {
    Fibre &fibre = block->fibres[block->running];
    fibre.barrier = &barrier;
    fibre.round = barrier.round;
    if (++barrier.arrived == threads)
        barrier = {0, barrier.round + 1};
    if (!_setjmp(fibre.place))
        _longjmp(block->scheduler, 1);
}

void start_fibre() {
    block->body();
    block->fibres[block->running].ended = true;
    _longjmp(block->scheduler, 1);
}

// Returns when the fibre waits or has ended.
void resume(Fibre &fibre) {
    if (_setjmp(block->scheduler))
        return;
    if (fibre.barrier)
        _longjmp(fibre.place, 1);
    setcontext(&fibre.start);
}

bool run_block() {
    const int threads = thread_count();
    for (Fibre &fibre : block->fibres) {
        getcontext(&fibre.start);
        fibre.start.uc_stack.ss_sp = fibre.stack.get();
        fibre.start.uc_stack.ss_size = stack_bytes;
        makecontext(&fibre.start, start_fibre, 0);
    }
    // The earliest warp that can run always does, which keeps the warps as far apart as the barriers allow.
    int ended = 0;
    for (int first = 0; first < threads;) {
        bool ran = false;
        for (int i = first; i < first + MGS_WARP; i++) {
            block->running = block->index % 2 ? threads - 1 - i : i;
            Fibre &fibre = block->fibres[block->running];
            if (fibre.ended || (fibre.barrier && fibre.barrier->round == fibre.round))
                continue;
            resume(fibre);
            ran = true;
            ended += fibre.ended;
        }
        first = ran ? 0 : first + MGS_WARP;
    }
    return ended == threads;
}

} // namespace

bool run_on_fibres(const std::function<void()> &body, int blocks, int threads, int shared_bytes) {
    bool ended = true;
    for (int index = 0; index < blocks && ended; index++) {
        Block current = {body,
                         index,
                         blocks,
                         std::vector<Fibre>(threads),
                         std::vector<Warp>(threads / MGS_WARP),
                         std::vector<char>(shared_bytes, -1)};
        block = &current;
        ended = run_block();
        block = nullptr;
    }
    return ended;
}

int thread_index() {
    return block->running;
}
int thread_count() {
    return static_cast<int>(block->fibres.size());
}
int block_index() {
    return block->index;
}
int block_count() {
    return block->blocks;
}
char *shared_memory() {
    return block->shared.data();
}

void sync_warp() {
    wait_at(block->warps[thread_index() / MGS_WARP].barrier, MGS_WARP);
}
void sync_block() {
    wait_at(block->whole, thread_count());
}
void sync_first(int threads) {
    wait_at(block->part, threads);
}

void sync_lanes(unsigned lanes) {
    wait_at(block->warps[thread_index() / MGS_WARP].groups[__builtin_ctz(lanes)], __builtin_popcount(lanes));
}

unsigned lanes_max(unsigned lanes, unsigned value) {
    Warp &warp = block->warps[thread_index() / MGS_WARP];
    const int first = __builtin_ctz(lanes);
    unsigned *values = warp.group_values[warp.groups[first].round % 2];
    values[thread_index() % MGS_WARP] = value;
    sync_lanes(lanes);
    return *std::max_element(values + first, values + first + __builtin_popcount(lanes));
}

void defer_copy(void *to, const void *from, int bytes) {
    if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % bytes != 0)
        std::abort(); // as the GPU would
    std::memset(to, -1, bytes);
    block->fibres[thread_index()].copies.push_back({to, from, bytes});
}

void finish_copies() {
    std::vector<Copy> &copies = block->fibres[thread_index()].copies;
    for (const Copy &copy : copies)
        std::memcpy(copy.to, copy.from, copy.bytes);
    copies.clear();
}

const double *exchange(double value) {
    Warp &warp = block->warps[thread_index() / MGS_WARP];
    double *values = warp.values[warp.barrier.round % 2];
    values[thread_index() % MGS_WARP] = value;
    sync_warp();
    return values;
}

void multiply_tiles(double (&upper)[2], double (&lower)[2], double a_upper, double a_lower, double b) {
    const int g = thread_index() % MGS_WARP / 4, t = thread_index() % 4;
    double all_b[MGS_WARP];
    std::memcpy(all_b, exchange(b), sizeof all_b);
    for (int half = 0; half < 2; half++) {
        const double *a = exchange(half ? a_lower : a_upper);
        double *c = half ? lower : upper;
        for (int j = 0; j < 2; j++)
            for (int k = 0; k < 4; k++)
                c[j] = std::fma(a[4 * g + k], all_b[4 * (2 * t + j) + k], c[j]);
    }
}

} // namespace mgs
