include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

mgs_room(cuda SOURCES catalog.c geometry.c retry.c source.c variant.c)
mgs_embed_text(mgs_cuda mgs_solve_text ../batch.h ../guard/screen.h solve.h hardware.cuh scalar.cuh screen.cuh operand.cuh
               rows.cuh elimination.cuh lane_elimination.cuh fused.cuh work.cuh blocked_screen.cuh panel.cuh update.cuh blocked.cuh)
mgs_embed_text(mgs_cuda mgs_operations_text ../determinant.h operations.h results.cuh derived.cuh factoring.cuh
               stored_status.cuh stored.cuh)
mgs_embed_kernels(mgs_cuda mgs_general_image general.cu)
mgs_embed_kernels(mgs_cuda mgs_operations_image operations.cu)
mgs_embed_kernels(mgs_cuda mgs_retry_float32_image retry.cu -DIS_DOUBLE=0 -DIS_COMPLEX=0)
mgs_embed_kernels(mgs_cuda mgs_retry_float64_image retry.cu -DIS_DOUBLE=1 -DIS_COMPLEX=0)
mgs_embed_kernels(mgs_cuda mgs_retry_complex64_image retry.cu -DIS_DOUBLE=0 -DIS_COMPLEX=1)
mgs_embed_kernels(mgs_cuda mgs_retry_complex128_image retry.cu -DIS_DOUBLE=1 -DIS_COMPLEX=1)
