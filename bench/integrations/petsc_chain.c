#include "bench/integrations/petsc_chain.h"

#include <stdlib.h>

PetscErrorCode mgs_petsc_chain(MatType type, PetscInt blocks, PetscInt least, PetscInt most, PetscBool holes,
                               Mat *a) {
    PetscInt *sizes, *columns, rows = 0, start, all_rows;
    PetscScalar *values;
    unsigned short seed[3] = {1, 2, 3};
    PetscFunctionBeginUser;
    PetscCall(PetscMalloc3(blocks, &sizes, 3 * most, &columns, 3 * most, &values));
    for (PetscInt block = 0; block < blocks; rows += sizes[block++])
        sizes[block] = least + nrand48(seed) % (most - least + 1);
    PetscCall(MatCreate(PETSC_COMM_WORLD, a));
    PetscCall(MatSetSizes(*a, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE));
    PetscCall(MatSetType(*a, type));
    PetscCall(MatSetBlockSize(*a, least == most ? most : 1));
    PetscCall(MatSeqAIJSetPreallocation(*a, 3 * most, NULL));
    PetscCall(MatMPIAIJSetPreallocation(*a, 3 * most, NULL, 2 * most, NULL));
    PetscCall(MatSeqBAIJSetPreallocation(*a, most, 3, NULL));
    PetscCall(MatMPIBAIJSetPreallocation(*a, most, 3, NULL, 2, NULL));
    if (least != most)
        PetscCall(MatSetVariableBlockSizes(*a, blocks, sizes));
    PetscCall(MatGetOwnershipRange(*a, &start, NULL));
    PetscCall(MatGetSize(*a, &all_rows, NULL));

    for (PetscInt block = 0; block < blocks; start += sizes[block++])
        for (PetscInt row = start, n = sizes[block]; row < start + n; row++) {
            PetscInt stored = 0;
            for (PetscInt column = PetscMax(0, start - n); column < PetscMin(all_rows, start + 2 * n);
                 column++) {
                columns[stored] = column;
                values[stored] = erand48(seed) - 0.5 + (column == row ? 2 + n / 4.0 : 0);
                stored += !holes || column == row || erand48(seed) > 0.3;
            }
            PetscCall(MatSetValues(*a, 1, &row, stored, columns, values, INSERT_VALUES));
        }
    PetscCall(MatAssemblyBegin(*a, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(*a, MAT_FINAL_ASSEMBLY));
    PetscCall(PetscFree3(sizes, columns, values));
    PetscFunctionReturn(0);
}
