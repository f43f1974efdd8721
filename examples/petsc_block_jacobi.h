/* Block Jacobi for PETSc 3.18 or later, with mgsolve inverting the blocks. Copy this file and
 * petsc_block_jacobi.c into your program. */
#ifndef PETSC_BLOCK_JACOBI_H
#define PETSC_BLOCK_JACOBI_H

#include <petscpc.h>

/* Makes `pc` a PCSHELL that does what PCPBJACOBI does, or PCVPBJACOBI if MatSetVariableBlockSizes has been
 * called on the matrix. That must be AIJ or, with a fixed block size, BAIJ. A block that cannot be inverted
 * shows in PCGetFailedReason, and makes KSPSolve end with KSP_DIVERGED_PC_FAILED. */
PetscErrorCode use_mgsolve_block_jacobi(PC pc);

#endif
