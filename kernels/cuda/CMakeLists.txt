include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

mgs_library(cuda SOURCES cholesky/family.c qr/family.c
                         lu/family_blocked.c lu/family_factors.c lu/family_fused.c lu/family_small.c
                         geometry.c registry.c retry.c)
mgs_embed_text(mgs_cuda mgs_kernels_text ../operation_table.h ../problem.h ../operation.h ../batch.h ../determinant.h ../modulus.h ../guard/screen.h
               ../operand.h gpu_batch.h solve.h lu/operations.h hardware.cuh scalar.cuh view.cuh screen.cuh row_check.cuh
               operand.cuh interleaved.cuh lu/results.cuh lu/rows.cuh lu/elimination.cuh
               lu/lane_elimination.cuh lu/fused.cuh lu/factoring.cuh lu/work.cuh lu/blocked_screen.cuh lu/panel.cuh lu/update.cuh
               lu/in_memory.cuh lu/two_levels.cuh lu/blocked.cuh
               lu/derived.cuh stored.cuh lu/lu_solve.cuh
               cholesky/memory.h cholesky/results.cuh cholesky/triangle.cuh cholesky/substitution.cuh cholesky/registers.cuh
               ../qr.h qr/memory.h qr/triangle.cuh qr/lanes.cuh qr/least_squares.cuh)
mgs_embed_kernels(mgs_cuda mgs_general_image lu/general.cu)
mgs_embed_kernels(mgs_cuda mgs_small_image lu/small.cu)
mgs_embed_kernels(mgs_cuda mgs_derived_image lu/derived.cu)
mgs_embed_kernels(mgs_cuda mgs_cluster_image lu/cluster.cu ONLY 90)
mgs_embed_kernels(mgs_cuda mgs_one_matrix_image lu/one_matrix.cu)
mgs_embed_kernels(mgs_cuda mgs_cholesky_image cholesky/general.cu)
mgs_embed_kernels(mgs_cuda mgs_qr_image qr/general.cu)
mgs_embed_kernels(mgs_cuda mgs_retry_float32_image retry.cu -DIS_DOUBLE=0 -DIS_COMPLEX=0)
mgs_embed_kernels(mgs_cuda mgs_retry_float64_image retry.cu -DIS_DOUBLE=1 -DIS_COMPLEX=0)
mgs_embed_kernels(mgs_cuda mgs_retry_complex64_image retry.cu -DIS_DOUBLE=0 -DIS_COMPLEX=1)
mgs_embed_kernels(mgs_cuda mgs_retry_complex128_image retry.cu -DIS_DOUBLE=1 -DIS_COMPLEX=1)

# <mgsolve/device.cuh> is only text, so a build without CUDA has it too.
set(device_header ${PROJECT_BINARY_DIR}/include/mgsolve/device.cuh)
file(GLOB header_parts ../*.h ../guard/screen.h *.h *.cuh cholesky/*h header/* lu/*h)
add_custom_command(
  OUTPUT ${device_header}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${device_header}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/header/assemble.cmake
  DEPENDS ${header_parts}
  VERBATIM)
add_custom_target(device_header ALL DEPENDS ${device_header})
