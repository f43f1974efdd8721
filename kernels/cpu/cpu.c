#include "kernels/cpu/cpu.h"

#include "kernels/cpu/variant.h"

#include <stdio.h>

bool mgs_cpu_supports(mgs_isa isa) {
#ifdef __x86_64__
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    if (isa == MGS_ISA_AVX2)
        return avx2;
    if (isa == MGS_ISA_AVX512)
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
#endif
    return isa == MGS_ISA_PORTABLE;
}

mgs_isa mgs_cpu_best_isa(void) {
    if (mgs_cpu_supports(MGS_ISA_AVX512))
        return MGS_ISA_AVX512;
    return mgs_cpu_supports(MGS_ISA_AVX2) ? MGS_ISA_AVX2 : MGS_ISA_PORTABLE;
}

const char *mgs_cpu_isa_name(mgs_isa isa) {
    static const char *const names[] = {"portable", "avx2", "avx512"};
    return names[isa];
}

void mgs_cpu_retry(const mgs_batch *batch, int64_t system, void *workspace) {
    static mgs_cpu_retry_variant *const variants[][4] = {
        {MGS_EACH_TYPE(mgs_retry_portable)},
#ifdef __x86_64__
        {MGS_EACH_TYPE(mgs_retry_avx2)},
        {MGS_EACH_TYPE(mgs_retry_avx512)},
#endif
    };
    variants[mgs_cpu_best_isa()][batch->problem.dtype](batch, system, workspace);
}

mgs_cpu_kernel mgs_cpu_choose(const mgs_problem *problem, mgs_isa isa) {
    static mgs_cpu_variant *const variants[][4] = {
        {MGS_EACH_TYPE(mgs_cpu_portable)},
#ifdef __x86_64__
        {MGS_EACH_TYPE(mgs_cpu_avx2)},
        {MGS_EACH_TYPE(mgs_cpu_avx512)},
#endif
    };
    const mgs_cpu_kernel bare = variants[isa][problem->dtype](problem);
    mgs_cpu_kernel kernel = bare;
    (void)snprintf(kernel.name, sizeof kernel.name, "%.24s-%s", bare.name, mgs_cpu_isa_name(isa));
    return kernel;
}

mgs_cpu_kernel mgs_cpu_choose_best(const mgs_problem *problem) {
    return mgs_cpu_choose(problem, mgs_cpu_best_isa());
}
