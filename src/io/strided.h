/* A caller's arrays in host memory, as a source and a sink. Packed ones are used where they lie. */
#ifndef MGS_IO_STRIDED_H
#define MGS_IO_STRIDED_H

#include "io/flow.h"
#include "kernels/operand.h"

/* Both are valid while `operands` stays in place, and trust it: the caller has checked its arguments.
 * `pinned` is left false. The status may be left out. */
mgs_source mgs_strided_source(const mgs_operands *operands);
mgs_sink mgs_strided_sink(mgs_operands *operands);

/* Pack one input, or unpack one output, for a range of systems. `packed` may be the array itself. */
void mgs_strided_read(const mgs_operands *operands, mgs_role role, mgs_range range, void *packed);
void mgs_strided_write(const mgs_operands *operands, mgs_role role, mgs_range range, const void *packed);

#endif
