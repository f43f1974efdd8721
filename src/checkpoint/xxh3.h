/* The hash of the content of inputs and outputs: xxHash's XXH3 with 64 bits. Stored formats depend on it. */
#ifndef MGS_CHECKPOINT_XXH3_H
#define MGS_CHECKPOINT_XXH3_H

#include "io/receipt.h"
#include "kernels/cpu/cpu.h"

mgs_hash_function mgs_xxh3_portable, mgs_xxh3_avx2, mgs_xxh3_avx512;

/* `isa` must be supported. */
static inline mgs_hash_function *mgs_xxh3_for(mgs_isa isa) {
    mgs_hash_function *const variants[] = {
        mgs_xxh3_portable,
#ifdef __x86_64__
        mgs_xxh3_avx2,
        mgs_xxh3_avx512,
#endif
    };
    return variants[isa];
}

#endif
