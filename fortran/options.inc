    logical, intent(in), optional :: batch_first
    type(c_ptr), intent(in), optional :: stream
    type(mgsolve_context), intent(in), optional :: context
#include "outcome.inc"
