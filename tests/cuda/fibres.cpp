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
    std::vector<char> shared;
    Barrier whole = {}, part = {};
};

struct Cluster {
    const std::function<void()> &body;
    int index, clusters;
    std::vector<Fibre> fibres;
    std::vector<Warp> warps;
    std::vector<Block> blocks;
    int threads; // of a block
    Barrier whole = {};
    jmp_buf scheduler = {};
    int running = 0;
};

Cluster *cluster;

Block &own_block() {
    return cluster->blocks[cluster->running / cluster->threads];
}

Warp &own_warp() {
    return cluster->warps[cluster->running / MGS_WARP];
}

void wait_at(Barrier &barrier, int threads) {
    Fibre &fibre = cluster->fibres[cluster->running];
    fibre.barrier = &barrier;
    fibre.round = barrier.round;
    if (++barrier.arrived == threads)
        barrier = {0, barrier.round + 1};
    if (!_setjmp(fibre.place))
        _longjmp(cluster->scheduler, 1);
}

void start_fibre() {
    cluster->body();
    cluster->fibres[cluster->running].ended = true;
    _longjmp(cluster->scheduler, 1);
}

// Returns when the fibre waits or has ended.
void resume(Fibre &fibre) {
    if (_setjmp(cluster->scheduler))
        return;
    if (fibre.barrier)
        _longjmp(fibre.place, 1);
    setcontext(&fibre.start);
}

bool run_cluster() {
    const int threads = static_cast<int>(cluster->fibres.size());
    for (Fibre &fibre : cluster->fibres) {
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
            cluster->running = cluster->index % 2 ? threads - 1 - i : i;
            Fibre &fibre = cluster->fibres[cluster->running];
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

bool run_on_fibres(const std::function<void()> &body, int clusters, int threads, int shared_bytes,
                   int cluster_blocks) {
    bool ended = true;
    for (int index = 0; index < clusters && ended; index++) {
        Cluster current = {body,
                           index,
                           clusters,
                           std::vector<Fibre>(cluster_blocks * threads),
                           std::vector<Warp>(cluster_blocks * threads / MGS_WARP),
                           std::vector<Block>(cluster_blocks, {std::vector<char>(shared_bytes, -1)}),
                           threads};
        cluster = &current;
        ended = run_cluster();
        cluster = nullptr;
    }
    return ended;
}

int thread_index() {
    return cluster->running % cluster->threads;
}
int thread_count() {
    return cluster->threads;
}
int block_index() {
    return cluster->index * static_cast<int>(cluster->blocks.size()) + cluster->running / cluster->threads;
}
int block_count() {
    return cluster->clusters * static_cast<int>(cluster->blocks.size());
}
char *shared_memory() {
    return own_block().shared.data();
}
char *shared_memory_of(int rank) {
    return cluster->blocks[rank].shared.data();
}

void sync_warp() {
    wait_at(own_warp().barrier, MGS_WARP);
}
void sync_block() {
    wait_at(own_block().whole, thread_count());
}
void sync_cluster() {
    wait_at(cluster->whole, static_cast<int>(cluster->fibres.size()));
}
void sync_first(int threads) {
    wait_at(own_block().part, threads);
}

void sync_lanes(unsigned lanes) {
    wait_at(own_warp().groups[__builtin_ctz(lanes)], __builtin_popcount(lanes));
}

unsigned lanes_max(unsigned lanes, int count, unsigned value) {
    Warp &warp = own_warp();
    const int first = __builtin_ctz(lanes);
    unsigned *values = warp.group_values[warp.groups[first].round % 2];
    values[thread_index() % MGS_WARP] = value;
    sync_lanes(lanes);
    return *std::max_element(values + first, values + first + count);
}

void defer_copy(void *to, const void *from, int bytes) {
    if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % bytes != 0)
        std::abort(); // as the GPU would
    std::memset(to, -1, bytes);
    cluster->fibres[cluster->running].copies.push_back({to, from, bytes});
}

void finish_copies() {
    std::vector<Copy> &copies = cluster->fibres[cluster->running].copies;
    for (const Copy &copy : copies)
        std::memcpy(copy.to, copy.from, copy.bytes);
    copies.clear();
}

const double *exchange(double value) {
    Warp &warp = own_warp();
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
