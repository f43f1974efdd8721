include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

mgs_library(cuda SOURCES family_blocked.c family_factors.c family_fused.c geometry.c registry.c retry.c)
mgs_embed_text(mgs_cuda mgs_kernels_text ../problem.h ../operation.h ../batch.h ../determinant.h ../guard/screen.h solve.h
               operations.h hardware.cuh scalar.cuh screen.cuh operand.cuh results.cuh rows.cuh elimination.cuh
               lane_elimination.cuh fused.cuh factoring.cuh work.cuh blocked_screen.cuh panel.cuh update.cuh blocked.cuh
               derived.cuh lu_solve_status.cuh lu_solve.cuh)
mgs_embed_kernels(mgs_cuda mgs_general_image general.cu)
mgs_embed_kernels(mgs_cuda mgs_derived_image derived.cu)
mgs_embed_kernels(mgs_cuda mgs_retry_float32_image retry.cu -DIS_DOUBLE=0 -DIS_COMPLEX=0)
mgs_embed_kernels(mgs_cuda mgs_retry_float64_image retry.cu -DIS_DOUBLE=1 -DIS_COMPLEX=0)
mgs_embed_kernels(mgs_cuda mgs_retry_complex64_image retry.cu -DIS_DOUBLE=0 -DIS_COMPLEX=1)
mgs_embed_kernels(mgs_cuda mgs_retry_complex128_image retry.cu -DIS_DOUBLE=1 -DIS_COMPLEX=1)
