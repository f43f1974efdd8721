// The names of kernels/cuda/hardware.cuh on the CPU, with a fibre for each thread. It checks logic only.
// A fibre runs until it must wait, and copies arrive only when awaited, so a missing barrier shows.
#pragma once

#include "kernels/cuda/solve.h"

#include <cmath>
#include <cstring>
#include <functional>

#define MGS_DEVICE inline
#define MGS_COLD inline
#define MGS_UNROLL
#define MGS_UNROLL_BY(count)
#define MGS_KEEP_LOOP

namespace mgs {

using KernelBody = void (*)(const mgs_solve_arguments &);

// Runs the clusters one after another, the threads of odd ones in reverse. False after a deadlock.
bool run_on_fibres(const std::function<void()> &body, int clusters, int threads, int shared_bytes,
                   int cluster_blocks = 1);

int thread_index();
int thread_count();
int block_index();
int block_count();
char *shared_memory();
char *shared_memory_of(int rank);
void sync_warp();
void sync_block();
void sync_cluster();
void sync_first(int threads);
void sync_lanes(unsigned lanes);
unsigned lanes_max(unsigned lanes, int count, unsigned value);
void finish_copies();
void defer_copy(void *to, const void *from, int bytes);

inline void sync_group(int /*lanes*/) {
    sync_warp();
}

inline int fresh_thread_index() {
    return thread_index();
}

inline unsigned fresh_copy(unsigned word) {
    return word;
}

inline int lane_index() {
    return thread_index() % MGS_WARP;
}

// Every lane of the warp gives a value and sees them all.
const double *exchange(double value);

template <class Word> Word shuffle_word(Word value, unsigned source, int lanes) {
    return static_cast<Word>(exchange(value)[thread_index() % MGS_WARP / lanes * lanes + source % lanes]);
}

template <int lanes> unsigned group_max(unsigned value) {
    const double *group = exchange(value) + thread_index() % MGS_WARP / lanes * lanes;
    for (int lane = 0; lane < lanes; lane++)
        value = group[lane] > value ? static_cast<unsigned>(group[lane]) : value;
    return value;
}

inline unsigned lanes_where(bool condition, int /*lanes*/) {
    const double *conditions = exchange(condition);
    unsigned bits = 0;
    for (int lane = 0; lane < MGS_WARP; lane++)
        bits |= unsigned{conditions[lane] != 0} << lane;
    return bits;
}

inline int count_bits(unsigned bits) {
    return __builtin_popcount(bits);
}

inline void raise_shared(unsigned *maximum, unsigned value) {
    *maximum = value > *maximum ? value : *maximum;
}

inline unsigned read_fresh(const unsigned *counter) {
    return *counter;
}

inline unsigned add_global(unsigned *counter, unsigned value) {
    return (*counter += value) - value;
}

inline bool replace_global(int *word, int expected, int value) {
    const bool found = *word == expected;
    *word = found ? value : *word;
    return found;
}

template <class Real> void write_shared_if(bool condition, Real *to, Real value) {
    if (condition)
        *to = value;
}

inline float choose_without_branch(bool condition, float a, float b) {
    return condition ? a : b;
}
inline double choose_without_branch(bool condition, double a, double b) {
    return condition ? a : b;
}

template <class Chunk> void start_copy(Chunk *to, const Chunk *from) {
    defer_copy(to, from, sizeof(Chunk));
}

template <class Word> void start_wide_copy(Word *to, const Word *from) {
    start_copy(to, from);
}

constexpr bool has_row_copies = true;

template <class T>
void start_row_copies(void *signal, T *to, int to_step, const T *from, int64_t from_step, int length,
                      int rows) {
    std::memset(signal, -1, sizeof(uint64_t));
    for (int i = lane_index(); i < rows; i += MGS_WARP)
        for (int j = 0; j < length; j += MGS_VECTOR_BYTES / sizeof(T))
            defer_copy(to + i * to_step + j, from + i * from_step + j, MGS_VECTOR_BYTES);
}

inline void finish_row_copies(void * /*signal*/) {
    finish_copies();
    sync_warp();
}

template <class T> T *in_block(int rank, T *own) {
    return reinterpret_cast<T *>(shared_memory_of(rank) + (reinterpret_cast<char *>(own) - shared_memory()));
}

template <class T> T *settled(T *pointer) {
    return pointer;
}

inline void prefetch(const void * /*global*/) {}

template <class Real> unsigned leading_bits(Real value) {
    unsigned words[2];
    std::memcpy(words, &value, sizeof value);
    return words[sizeof value / sizeof(unsigned) - 1];
}

template <class Real> void set_leading_bits(Real &value, unsigned bits) {
    const unsigned words[2] = {sizeof value == sizeof bits ? bits : 0, bits};
    std::memcpy(&value, words, sizeof value);
}

// Like the GPU's, it flushes a subnormal result to zero.
template <class Real> Real normal_reciprocal(Real value) {
    return std::fpclassify(1 / value) == FP_SUBNORMAL ? 0 : 1 / value;
}

inline int small_quotient(int dividend, int divisor) {
    return dividend / divisor;
}

void multiply_tiles(double (&upper)[2], double (&lower)[2], double a_upper, double a_lower, double b);

} // namespace mgs
