/* mgsolve-bench-petsc KIB [SIZE | LEAST-MOST]...: the block Jacobi example beside PETSc's own, on one rank,
 * with diagonal blocks of that many KiB in all. Times are the best of several, in ns a block. */
#include "bench/integrations/petsc_chain.h"
#include "examples/petsc_block_jacobi.h"

#include <math.h>
#include <petsctime.h>
#include <stdlib.h>

enum { ROUNDS = 5, APPLICATIONS = 5 };

static PetscErrorCode time_round(PC pc, Mat a, Vec x, Vec y, double *set_up, double *apply) {
    PetscLogDouble before, after;
    PetscFunctionBeginUser;
    /* A new assembly makes PETSc drop the inverses that it keeps in the matrix. */
    PetscCall(MatSetValue(a, 0, 0, 1, ADD_VALUES));
    PetscCall(MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY));
    for (int i = 0; i <= APPLICATIONS; i++) {
        double *best = i == 0 ? set_up : apply;
        PetscCall(PetscTime(&before));
        PetscCall(i == 0 ? PCSetUp(pc) : PCApply(pc, x, y));
        PetscCall(PetscTime(&after));
        *best = fmin(*best, after - before);
    }
    PetscFunctionReturn(0);
}

static PetscErrorCode compare(MatType type, long kib, long least, long most) {
    const PetscInt blocks =
        PetscMax(1, kib * 1024 * 4 / sizeof(PetscScalar) / (least + most) / (least + most));
    double set_up[2] = {INFINITY, INFINITY}, apply[2] = {INFINITY, INFINITY};
    Mat a;
    PC pcs[2];
    Vec x, y;
    PetscFunctionBeginUser;
    PetscCall(mgs_petsc_chain(type, blocks, least, most, PETSC_FALSE, &a));
    PetscCall(MatCreateVecs(a, &x, &y));
    PetscCall(VecSet(x, 1));
    for (int i = 0; i < 2; i++) {
        PetscCall(PCCreate(PETSC_COMM_WORLD, &pcs[i]));
        PetscCall(PCSetOperators(pcs[i], a, a));
    }
    PetscCall(use_mgsolve_block_jacobi(pcs[0]));
    PetscCall(PCSetType(pcs[1], least == most ? PCPBJACOBI : PCVPBJACOBI));
    for (int i = 0; i < 2 * ROUNDS; i++)
        PetscCall(time_round(pcs[i % 2], a, x, y, &set_up[i % 2], &apply[i % 2]));
    const double scale = 1e9 / blocks;
    printf("%-5s %2ld-%-2ld %8ld %9.1f %9.1f %6.2f %8.2f %8.2f %6.2f\n", type, least, most, (long)blocks,
           set_up[0] * scale, set_up[1] * scale, set_up[1] / set_up[0], apply[0] * scale, apply[1] * scale,
           apply[1] / apply[0]);
    for (int i = 0; i < 2; i++)
        PetscCall(PCDestroy(&pcs[i]));
    PetscCall(VecDestroy(&x));
    PetscCall(VecDestroy(&y));
    PetscCall(MatDestroy(&a));
    PetscFunctionReturn(0);
}

int main(int argc, char **argv) {
    const long kib = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    if (kib < 1) {
        fprintf(stderr, "usage: mgsolve-bench-petsc KIB [SIZE | LEAST-MOST]...\n");
        return 2;
    }
    PetscCall(PetscInitializeNoArguments());
    puts("type  sizes   blocks    set-up   PETSc's   gain    apply  PETSc's   gain");
    for (int i = 2; i < argc; i++) {
        char *end;
        const long least = strtol(argv[i], &end, 10), most = *end ? strtol(end + 1, NULL, 10) : least;
        PetscCheck(least > 0 && most >= least, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONG, "%s is no size",
                   argv[i]);
        PetscCall(compare(MATAIJ, kib, least, most));
        if (least == most)
            PetscCall(compare(MATBAIJ, kib, least, most));
    }
    PetscCall(PetscFinalize());
    return 0;
}
