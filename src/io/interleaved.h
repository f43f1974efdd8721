/* Reads a file whose order spreads each block over the whole of it. A chunk of such a file is too few
 * elements in each place to be worth a read, so the threads pack a window of many chunks together. */
#ifndef MGS_IO_INTERLEAVED_H
#define MGS_IO_INTERLEAVED_H

#include "io/array.h"

typedef struct mgs_interleaved mgs_interleaved;

/* `view` is the array's header or its transpose, and its first `batch_axes` axes count the blocks. Gives null
 * for a file whose blocks lie end to end. The array must stay open and in place. */
mgs_code mgs_interleaved_open(const mgs_array *array, const mgs_npy *view, int batch_axes, mgs_dtype dtype,
                              mgs_interleaved **opened, mgs_error *error);

/* Packs the blocks in `range`, in C order. Thread-safe. */
mgs_code mgs_interleaved_read(mgs_interleaved *reader, mgs_range range, char *blocks, mgs_error *error);

/* Both accept null, and must not run beside a read. After forgetting, reads go to the file again. */
void mgs_interleaved_forget(mgs_interleaved *reader);
void mgs_interleaved_close(mgs_interleaved *reader);

#endif
