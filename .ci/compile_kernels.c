/* Compiles with NVRTC one GPU kernel of each family for each operation, the element types taking turns. It
 * needs no GPU. The argument is the number of operations. */
#include "device/nvrtc.h"
#include "kernels/cuda/registry.h"

#include <stdio.h>
#include <stdlib.h>

static const mgs_gpu_limits hopper = {90, 132, 232448, 233472, 2048};
static const int sizes[] = {8, 48, 128};

static bool compiles(const mgs_nvrtc *nvrtc, const mgs_problem *problem, const mgs_variant *variant) {
    char name[MGS_VARIANT_NAME_BYTES], *source = mgs_registry_source(problem, variant);
    mgs_registry_name(problem, variant, name);
    mgs_bytes image = {0};
    mgs_error error = {.message = "out of memory"};
    const bool compiled =
        source && mgs_nvrtc_compile(nvrtc, source, hopper.architecture, &image, &error) == MGS_OK;
    printf("%s, %s, %s: %s\n", mgs_operation_name(problem->operation), mgs_dtype_name(problem->dtype), name,
           compiled ? "compiled" : error.message);
    free(image.data);
    free(source);
    return compiled;
}

int main(void) {
    mgs_nvrtc *nvrtc = NULL;
    mgs_error error;
    if (mgs_nvrtc_open(&nvrtc, &error) != MGS_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    printf("NVRTC %d\n", nvrtc->version);
    int tried = 0, failed = 0;
    for (int operation = 0; operation < MGS_OPERATIONS; operation++) {
        bool seen[64] = {0};
        for (int i = 0; i < MGS_COUNT(sizes); i++) {
            const mgs_problem problem = {.dtype = (mgs_dtype)((tried + 1) % 4),
                                         .n = sizes[i],
                                         .nrhs = mgs_operation_takes_rhs((mgs_operation)operation),
                                         .operation = (mgs_operation)operation,
                                         .m = mgs_operation_has_m((mgs_operation)operation) * 2 * sizes[i]};
            mgs_variant variants[MGS_MAX_VARIANTS];
            if (mgs_registry_list(&problem, &hopper, variants) == 0 || seen[variants[0].family])
                continue;
            seen[variants[0].family] = true;
            tried++;
            failed += !compiles(nvrtc, &problem, &variants[0]);
        }
    }
    mgs_nvrtc_close(nvrtc);
    return tried == 0 || failed > 0;
}
