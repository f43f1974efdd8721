/* The preconditioner of examples/petsc_block_jacobi.c, against PETSc's own. Runs on two ranks. */
#include "bench/integrations/petsc_chain.h"
#include "examples/petsc_block_jacobi.h"

#include <math.h>

#define EXPECT(condition) PetscCheck(condition, PETSC_COMM_SELF, PETSC_ERR_PLIB, "Failed: " #condition)

/* One PC serves all matrices, so it must notice each change of sizes. */
static PetscErrorCode compare(PC ours, MatType type, PetscInt blocks, PetscInt least, PetscInt most,
                              PetscBool holes) {
    Mat a;
    PC theirs;
    Vec x, y, expected;
    PetscReal difference;
    PetscScalar forward, backward;
    PetscFunctionBeginUser;
    PetscCall(mgs_petsc_chain(type, blocks, least, most, holes, &a));
    PetscCall(MatCreateVecs(a, &x, &y));
    PetscCall(VecDuplicate(y, &expected));
    PetscCall(VecSetRandom(x, NULL));
    PetscCall(PCCreate(PETSC_COMM_WORLD, &theirs));
    PetscCall(PCSetType(theirs, least == most ? PCPBJACOBI : PCVPBJACOBI));
    PetscCall(PCSetOperators(theirs, a, a));
    PetscCall(PCReset(ours));
    PetscCall(PCSetOperators(ours, a, a));
    for (int round = 0; round < 2; round++) {
        PetscCall(PCApply(theirs, x, expected));
        PetscCall(PCApply(ours, x, y));
        PetscCall(VecAXPY(y, -1, expected));
        PetscCall(VecNorm(y, NORM_1, &difference));
        EXPECT(difference < PETSC_SMALL);
        PetscCall(VecDot(expected, expected, &forward));
        PetscCall(PCApplyTranspose(ours, expected, y));
        PetscCall(VecDot(x, y, &backward));
        EXPECT(PetscAbsScalar(backward / forward - 1) < PETSC_SMALL);
        PetscCall(MatShift(a, 1));
        PetscCall(MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY));
        PetscCall(MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY));
    }
    PetscCall(PCDestroy(&theirs));
    PetscCall(VecDestroy(&x));
    PetscCall(VecDestroy(&y));
    PetscCall(VecDestroy(&expected));
    PetscCall(MatDestroy(&a));
    PetscFunctionReturn(0);
}

/* Only the last rank has a bad block, and then a good one again. */
static PetscErrorCode fail_and_recover(MatType type, PetscScalar corner, PCFailedReason expected) {
    Mat a;
    KSP ksp;
    PC pc;
    Vec x, b;
    PetscInt all_rows, end;
    PetscFunctionBeginUser;
    PetscCall(mgs_petsc_chain(type, 50, 3, 3, PETSC_FALSE, &a));
    PetscCall(MatGetSize(a, &all_rows, NULL));
    PetscCall(MatGetOwnershipRange(a, NULL, &end));
    PetscCall(MatCreateVecs(a, &x, &b));
    PetscCall(VecSet(b, 1));
    PetscCall(PCCreate(PETSC_COMM_WORLD, &pc));
    PetscCall(PCSetOperators(pc, a, a));
    PetscCall(use_mgsolve_block_jacobi(pc));
    for (int mended = 0; mended < 2; mended++) {
        const PetscInt rows[] = {end - 3, end - 2, end - 1};
        const PetscScalar block[] = {1, 2, 3, 4, 5, 6, 7, 8, mended ? 20 : corner};
        KSPConvergedReason outcome;
        PCFailedReason reason;
        if (end == all_rows)
            PetscCall(MatSetValues(a, 3, rows, 3, rows, block, INSERT_VALUES));
        PetscCall(MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY));
        PetscCall(MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY));
        /* A new KSP, since one of PETSc 3.18 that has failed starts its next solve from Inf. */
        PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
        PetscCall(KSPSetPC(ksp, pc));
        PetscCall(KSPSolve(ksp, b, x));
        PetscCall(KSPGetConvergedReason(ksp, &outcome));
        PetscCall(PCGetFailedReason(pc, &reason));
        EXPECT(mended ? outcome > 0 : outcome == KSP_DIVERGED_PC_FAILED);
        EXPECT(reason == (mended ? PC_NOERROR : expected));
        PetscCall(KSPDestroy(&ksp));
    }
    PetscCall(PCDestroy(&pc));
    PetscCall(VecDestroy(&x));
    PetscCall(VecDestroy(&b));
    PetscCall(MatDestroy(&a));
    PetscFunctionReturn(0);
}

int main(int argc, char **argv) {
    PC pc;
    PetscMPIInt rank;
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
    PetscCall(PCCreate(PETSC_COMM_WORLD, &pc));
    PetscCall(use_mgsolve_block_jacobi(pc));
    const PetscInt sizes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 25, 32};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        PetscCall(
            compare(pc, i % 2 ? MATBAIJ : MATAIJ, 37, sizes[i], sizes[i], i % 4 ? PETSC_FALSE : PETSC_TRUE));
    PetscCall(compare(pc, MATAIJ, 1000, 2, 8, PETSC_TRUE));
    PetscCall(compare(pc, MATAIJ, 1000, 1, 9, PETSC_FALSE));
    PetscCall(compare(pc, MATAIJ, rank == 0 ? 0 : 5, 4, 4, PETSC_FALSE));
    PetscCall(PCDestroy(&pc));
    PetscCall(fail_and_recover(MATAIJ, 9, PC_FACTOR_NUMERIC_ZEROPIVOT));
    PetscCall(fail_and_recover(MATBAIJ, NAN, PC_FACTOR_OTHER));
    PetscCall(PetscFinalize());
    return 0;
}
