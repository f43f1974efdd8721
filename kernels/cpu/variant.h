/* variant.c and retry.c are compiled once for each instruction set and type, and each copy exports one of
 * these. */
#ifndef MGS_KERNELS_CPU_VARIANT_H
#define MGS_KERNELS_CPU_VARIANT_H

#include "kernels/cpu/cpu.h"

/* The kernel's name is that of its method alone. */
typedef mgs_cpu_kernel mgs_cpu_variant(const mgs_problem *problem);

typedef void mgs_cpu_retry_variant(const mgs_batch *batch, int64_t system, void *workspace);

/* In the order of mgs_dtype. */
#define MGS_EACH_TYPE(prefix) prefix##_float32, prefix##_float64, prefix##_complex64, prefix##_complex128

mgs_cpu_variant MGS_EACH_TYPE(mgs_cpu_portable), MGS_EACH_TYPE(mgs_cpu_avx2), MGS_EACH_TYPE(mgs_cpu_avx512);
mgs_cpu_retry_variant MGS_EACH_TYPE(mgs_retry_portable), MGS_EACH_TYPE(mgs_retry_avx2),
    MGS_EACH_TYPE(mgs_retry_avx512);

#endif
