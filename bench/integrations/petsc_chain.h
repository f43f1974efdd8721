#ifndef MGS_BENCH_INTEGRATIONS_PETSC_CHAIN_H
#define MGS_BENCH_INTEGRATIONS_PETSC_CHAIN_H

#include <petscksp.h>

/* A block-tridiagonal matrix with random entries and `blocks` diagonal blocks on this rank, whose sizes are
 * drawn from `least` to `most`. With `holes`, about a third of the entries are not stored. */
PetscErrorCode mgs_petsc_chain(MatType type, PetscInt blocks, PetscInt least, PetscInt most, PetscBool holes,
                               Mat *a);

#endif
