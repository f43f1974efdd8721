// Everything that the solve kernels ask of the GPU. The tests put fibres behind the same names.
#ifndef MGS_KERNELS_CUDA_HARDWARE_CUH
#define MGS_KERNELS_CUDA_HARDWARE_CUH

#define MGS_DEVICE __device__ __forceinline__
#define MGS_COLD __device__ __noinline__
#define MGS_UNROLL _Pragma("unroll")
#define MGS_PRAGMA(text) _Pragma(#text)
#define MGS_UNROLL_BY(count) MGS_PRAGMA(unroll count)
#define MGS_KEEP_LOOP _Pragma("unroll 1")

namespace mgs {

constexpr unsigned all_lanes = 0xffffffffu;

MGS_DEVICE int thread_index() {
    return threadIdx.x;
}
// The compiler cannot move what is worked out from this one out of a loop, where it would take up registers.
MGS_DEVICE int fresh_thread_index() {
    unsigned index;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
    return int(index & 1023);
}
// Nor can it tell that two of these are equal. It would carry one test's outcome to the next through branches
// that lanes take differently, then doubt that the warp is whole anywhere in the kernel, and halve its speed.
MGS_DEVICE unsigned fresh_copy(unsigned word) {
    asm volatile("" : "+r"(word));
    return word;
}
MGS_DEVICE int thread_count() {
    return blockDim.x;
}
MGS_DEVICE int block_index() {
    return blockIdx.x;
}
MGS_DEVICE int block_count() {
    return gridDim.x;
}

MGS_DEVICE char *shared_memory() {
    extern __shared__ __align__(128) char memory[];
    return memory;
}

// The library's kernels keep each warp together. In a user's kernel each group of lanes may go its own way.
#ifdef MGS_IN_USER_KERNEL
constexpr bool groups_diverge = true;
#else
constexpr bool groups_diverge = false;
#endif

MGS_DEVICE int lane_index() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return int(lane & 31);
}

// The lanes that are sure to take a step together with the caller's group of `lanes`.
MGS_DEVICE unsigned lanes_in_step(int lanes) {
    return groups_diverge && lanes < 32 ? all_lanes >> (32 - lanes) << (lane_index() & -lanes) : all_lanes;
}

MGS_DEVICE void sync_warp() {
    __syncwarp();
}
MGS_DEVICE void sync_group(int lanes) {
    if (!groups_diverge || lanes > 1)
        __syncwarp(lanes_in_step(lanes));
}
// Unlike __syncthreads and bar.sync, this instruction lets warps meet from different places in the code.
MGS_DEVICE void sync_block() {
    asm volatile("barrier.sync 0;" ::: "memory");
}
// A barrier for the first `threads` threads of the block, a multiple of the warp size.
MGS_DEVICE void sync_first(int threads) {
    asm volatile("barrier.sync 1, %0;" ::"r"(threads) : "memory");
}

// From sm_90 on: a barrier for all blocks of the cluster, and where one of them has what the caller has at
// `own` in shared memory.
MGS_DEVICE void sync_cluster() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
template <class T> MGS_DEVICE T *in_block(int rank, T *own) {
    asm("mapa.u64 %0, %0, %1;" : "+l"(own) : "r"(rank));
    return own;
}

// A barrier for some lanes of a warp, each of which has its bit set.
MGS_DEVICE void sync_lanes(unsigned lanes) {
    __syncwarp(lanes);
}

// Over such lanes, which are an aligned group of `count`, a power of two.
MGS_DEVICE unsigned lanes_max(unsigned lanes, int count, unsigned value) {
    MGS_UNROLL
    for (int distance = count / 2; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(lanes, value, distance));
    return value;
}

// From lane `source % lanes` of the caller's group of `lanes`.
template <class Word> MGS_DEVICE Word shuffle_word(Word value, unsigned source, int lanes) {
    return __shfl_sync(lanes_in_step(lanes), value, source, lanes);
}

// With 16 lanes, for values under 2^31.
template <int lanes> MGS_DEVICE unsigned group_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
    if (lanes == 32)
        return __reduce_max_sync(all_lanes, value);
    // Run on part of a warp, that instruction is slow. But with the top bit set in the upper half, the whole
    // warp's unsigned maximum is that half's, and its signed maximum the other's.
    if (lanes == 16 && !groups_diverge) {
        const unsigned top = (threadIdx.x & 16) << 27;
        const unsigned upper = __reduce_max_sync(all_lanes, value | top) & 0x7fffffffu;
        const unsigned lower = __reduce_max_sync(all_lanes, int(value | top));
        return top ? upper : lower;
    }
#endif
    MGS_UNROLL
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(lanes_in_step(lanes), value, distance));
    return value;
}

// A bit for each lane of the warp, of which only those of the caller's group of `lanes` count.
MGS_DEVICE unsigned lanes_where(bool condition, int lanes) {
    return __ballot_sync(lanes_in_step(lanes), condition);
}
MGS_DEVICE int count_bits(unsigned bits) {
    return __popc(bits);
}

MGS_DEVICE unsigned shared_address(const void *pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

MGS_DEVICE void raise_shared(unsigned *maximum, unsigned value) {
    asm volatile("red.shared.max.u32 [%0], %1;" ::"r"(shared_address(maximum)), "r"(value) : "memory");
}

// These three act on global memory that other blocks change too.
MGS_DEVICE unsigned read_fresh(const unsigned *counter) {
    return *static_cast<const volatile unsigned *>(counter);
}
// Returns the count before.
MGS_DEVICE unsigned add_global(unsigned *counter, unsigned value) {
    return atomicAdd(counter, value);
}
// True for the one caller that found `expected` there.
MGS_DEVICE bool replace_global(int *word, int expected, int value) {
    return *static_cast<volatile int *>(word) == expected && atomicCAS(word, expected, value) == expected;
}

// As a branch, this would draw in the arithmetic behind `value`, which would then wait for the condition.
MGS_DEVICE void write_shared_if(bool condition, float *to, float value) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.shared.f32 [%1], %2; }" ::"r"(unsigned{condition}),
        "r"(shared_address(to)), "f"(value)
        : "memory");
}
MGS_DEVICE void write_shared_if(bool condition, double *to, double value) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.shared.f64 [%1], %2; }" ::"r"(unsigned{condition}),
        "r"(shared_address(to)), "d"(value)
        : "memory");
}

// Where many choices share a condition, the compiler would make a branch of it and draw the shuffles before
// them into both arms. It then doubts that the warp is whole anywhere in the kernel, which halves the speed.
MGS_DEVICE float choose_without_branch(bool condition, float a, float b) {
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; selp.f32 %0, %0, %1, p; }"
        : "+f"(a)
        : "f"(b), "r"(unsigned{condition}));
    return a;
}
MGS_DEVICE double choose_without_branch(bool condition, double a, double b) {
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; selp.f64 %0, %0, %1, p; }"
        : "+d"(a)
        : "d"(b), "r"(unsigned{condition}));
    return a;
}

// From global to shared memory. The thread's copies have arrived once finish_copies returns.
template <class Chunk> MGS_DEVICE void start_copy(Chunk *to, const Chunk *from) {
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(Chunk) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(to)), "l"(from),
                     "n"(sizeof(Chunk)));
#else
    *to = *from;
#endif
}

// The same, and the cache takes the neighbouring bytes too, which other blocks will want.
template <class Word> MGS_DEVICE void start_wide_copy(Word *to, const Word *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], %2;" ::"r"(shared_address(to)), "l"(from),
                 "n"(sizeof(Word)));
#else
    start_copy(to, from);
#endif
}

MGS_DEVICE void finish_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

#if __CUDA_ARCH__ == 900
constexpr bool has_row_copies = true;
#else
constexpr bool has_row_copies = false;
#endif

// For a whole warp: the copy engine takes `rows` rows of `length` entries, in whole vectors, from global to
// shared memory. `signal` is eight bytes of shared memory, which are free again after finish_row_copies.
template <class T>
MGS_DEVICE void start_row_copies(void *signal, T *to, int to_step, const T *from, long long from_step,
                                 int length, int rows) {
#if __CUDA_ARCH__ == 900
    const int bytes = length * int(sizeof(T));
    unsigned is_chosen;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(is_chosen));
    if (!is_chosen)
        return;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(signal)),
                 "r"(rows * bytes)
                 : "memory");
    MGS_UNROLL_BY(8)
    for (int i = 0; i < rows; i++)
        asm volatile(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                shared_address(to + i * to_step)),
            "l"(from + i * from_step), "r"(bytes), "r"(shared_address(signal))
            : "memory");
#endif
}

MGS_DEVICE void finish_row_copies(void *signal) {
#if __CUDA_ARCH__ == 900
    asm volatile(
        "{ .reg .pred p; bar.warp.sync 0xffffffff;"
        "again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra.uni again;"
        "bar.warp.sync 0xffffffff; elect.sync _|p, 0xffffffff; @p mbarrier.inval.shared.b64 [%0]; }" ::"r"(
            shared_address(signal))
        : "memory");
#endif
}

// Hides how a pointer was made, so that the compiler adds constants to it instead of making it again.
template <class T> MGS_DEVICE T *settled(T *pointer) {
    asm("" : "+l"(pointer));
    return pointer;
}

MGS_DEVICE void prefetch(const void *global) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

MGS_DEVICE unsigned leading_bits(float value) {
    return __float_as_uint(value);
}
MGS_DEVICE unsigned leading_bits(double value) {
    return __double2hiint(value);
}
MGS_DEVICE void set_leading_bits(float &value, unsigned bits) {
    value = __uint_as_float(bits);
}
MGS_DEVICE void set_leading_bits(double &value, unsigned bits) {
    value = __hiloint2double(bits, 0);
}

MGS_DEVICE float reciprocal_estimate(float value) {
    float estimate;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(value));
    return estimate;
}

// The correctly rounded 1 / value, when both are normal numbers. This is the compiler's own sequence
// without its escape for other operands, which every zero in a sparse matrix would take.
MGS_DEVICE float normal_reciprocal(float value) {
    const float estimate = reciprocal_estimate(value);
    return fmaf(estimate, fmaf(-value, estimate, 1), estimate);
}

MGS_DEVICE double normal_reciprocal(double value) {
    double estimate;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(value));
    // Nonzero low bits make the last step round the right way for a significand of all ones.
    estimate = __hiloint2double(__double2hiint(estimate), __double2hiint(value) + 0x300402);
    const double error = fma(-value, estimate, 1.0);
    estimate = fma(estimate, fma(error, error, error), estimate);
    return fma(estimate, fma(-value, estimate, 1.0), estimate);
}

// The integer quotient, for operands under a million.
MGS_DEVICE int small_quotient(int dividend, int divisor) {
    const float estimate = reciprocal_estimate((float)divisor);
    return (int)((dividend + 0.5f) * estimate);
}

// c += a b on the tensor cores, for 16 x 4 by 4 x 8, as fused multiply-adds in order of depth. With
// g = lane / 4 and t = lane % 4, a lane holds a(g, t), b(t, g), c(g, 2t) and c(g, 2t + 1), and of a and c
// the same again eight rows further down.
MGS_DEVICE void multiply_tiles(double (&upper)[2], double (&lower)[2], double a_upper, double a_lower,
                               double b) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
        : "d"(a_upper), "d"(a_lower), "d"(b));
#else
    __trap();
#endif
}

} // namespace mgs

#endif
