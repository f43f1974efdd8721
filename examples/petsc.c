/* GMRES with block Jacobi through mgsolve, beside PETSc's own, on a chain of cells that each have several
 * strongly coupled unknowns. PETSc's options apply, such as -ksp_monitor.
 *     mpicc -O3 petsc.c petsc_block_jacobi.c $(pkg-config --cflags --libs mgsolve petsc) -lm && mpirun -n 2
 * ./a.out */
#include "petsc_block_jacobi.h"

#include <petscksp.h>

enum { CELLS = 2000 /* on each rank */, FIXED_SIZE = 5, LARGEST_SIZE = 8 };

static PetscErrorCode assemble(PetscBool variable, Mat *a) {
    PetscInt sizes[CELLS], rows = 0, start, all_rows;
    PetscFunctionBeginUser;
    for (int cell = 0; cell < CELLS; rows += sizes[cell++])
        sizes[cell] = variable ? 2 + cell % (LARGEST_SIZE - 1) : FIXED_SIZE;
    PetscCall(MatCreate(PETSC_COMM_WORLD, a));
    PetscCall(MatSetSizes(*a, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE));
    PetscCall(MatSetType(*a, MATAIJ));
    PetscCall(MatSetBlockSize(*a, variable ? 1 : FIXED_SIZE));
    PetscCall(MatSeqAIJSetPreallocation(*a, LARGEST_SIZE + 1, NULL));
    PetscCall(MatMPIAIJSetPreallocation(*a, LARGEST_SIZE + 1, NULL, 1, NULL));
    if (variable)
        PetscCall(MatSetVariableBlockSizes(*a, CELLS, sizes));
    PetscCall(MatGetOwnershipRange(*a, &start, NULL));
    PetscCall(MatGetSize(*a, &all_rows, NULL));

    for (int cell = 0; cell < CELLS; start += sizes[cell++])
        for (PetscInt row = start; row < start + sizes[cell]; row++) {
            for (PetscInt column = start; column < start + sizes[cell]; column++)
                PetscCall(MatSetValue(*a, row, column, row == column ? 2 : 20 * PetscSinReal(row - column),
                                      INSERT_VALUES));
            PetscCall(MatSetValue(*a, row, (row + LARGEST_SIZE) % all_rows, -1, INSERT_VALUES));
        }
    PetscCall(MatAssemblyBegin(*a, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(*a, MAT_FINAL_ASSEMBLY));
    PetscFunctionReturn(0);
}

/* Solves for a vector of ones, with PETSc's preconditioner `type`, or with mgsolve's if that is null. */
static PetscErrorCode solve(Mat a, PCType type, PetscInt *iterations) {
    KSP ksp;
    PC pc;
    Vec x, b;
    PetscReal error;
    PetscFunctionBeginUser;
    PetscCall(MatCreateVecs(a, &x, &b));
    PetscCall(VecSet(x, 1));
    PetscCall(MatMult(a, x, b));
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
    PetscCall(KSPSetOperators(ksp, a, a));
    PetscCall(KSPSetTolerances(ksp, PETSC_SMALL, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
    PetscCall(KSPSetErrorIfNotConverged(ksp, PETSC_TRUE));
    PetscCall(KSPSetFromOptions(ksp));

    PetscCall(KSPGetPC(ksp, &pc));
    PetscCall(type ? PCSetType(pc, type) : use_mgsolve_block_jacobi(pc));
    PetscCall(KSPSolve(ksp, b, x));

    PetscCall(KSPGetIterationNumber(ksp, iterations));
    PetscCall(VecShift(x, -1));
    PetscCall(VecNorm(x, NORM_INFINITY, &error));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%-10s %" PetscInt_FMT " iterations, error %.1e\n",
                          type ? type : "mgsolve", *iterations, (double)error));
    PetscCheck(error < 1000 * PETSC_SMALL, PETSC_COMM_WORLD, PETSC_ERR_PLIB, "The solution is wrong");
    PetscCall(KSPDestroy(&ksp));
    PetscCall(VecDestroy(&x));
    PetscCall(VecDestroy(&b));
    PetscFunctionReturn(0);
}

int main(int argc, char **argv) {
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    for (int variable = 0; variable < 2; variable++) {
        Mat a;
        PetscInt ours, theirs;
        PetscCall(assemble(variable ? PETSC_TRUE : PETSC_FALSE, &a));
        PetscCall(solve(a, NULL, &ours));
        PetscCall(solve(a, variable ? PCVPBJACOBI : PCPBJACOBI, &theirs));
        PetscCheck(ours <= theirs + 1, PETSC_COMM_WORLD, PETSC_ERR_PLIB, "The preconditioners differ");
        PetscCall(MatDestroy(&a));
    }
    PetscCall(PetscFinalize());
    return 0;
}
