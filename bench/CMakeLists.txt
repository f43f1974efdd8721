mgs_library(bench SOURCES host_batch.c level_cpu.c level_engine.c level_gpu.c library.c mixed.c options.c peer_plain.c rows.c
                         run.c tables.c team.c verdict.c
         USES mgs_api mgs_topo)

add_subdirectory(integrations)

# Each peer is built where its library is found.
if(MGSOLVE_CUDA AND TARGET CUDA::cublas)
  target_sources(mgs_bench PRIVATE peer_copy.c peer_cublas.c pointers.c)
  target_link_libraries(mgs_bench PRIVATE CUDA::cublas CUDA::cudart)
  target_compile_definitions(mgs_bench PRIVATE MGS_BENCH_CUBLAS)
  if(TARGET CUDA::cusolver)
    target_sources(mgs_bench PRIVATE peer_cusolver.c)
    target_link_libraries(mgs_bench PRIVATE CUDA::cusolver)
    target_compile_definitions(mgs_bench PRIVATE MGS_BENCH_CUSOLVER)
  endif()
endif()

set(MGSOLVE_MATHDX "" CACHE PATH "Folder with libmathdx's include/ and lib/, which makes cuSolverDx and device.cuh peers")
if(MGSOLVE_MATHDX)
  if(NOT MGSOLVE_CUDA OR NOT EXISTS "${MGSOLVE_MATHDX}/include/libcusolverdx.h")
    message(FATAL_ERROR "MGSOLVE_MATHDX needs MGSOLVE_CUDA and a folder with include/libcusolverdx.h")
  endif()
  find_library(NVJITLINK_LIBRARY nvJitLink HINTS "${CUDAToolkit_LIBRARY_DIR}" REQUIRED)
  target_sources(mgs_bench PRIVATE cusolverdx_build.c header_build.c peer_kernels.c)
  mgs_embed_text(mgs_bench mgs_dx_source kernel_arrays.h cusolverdx_kernel.cu)
  mgs_embed_text(mgs_bench mgs_header_source ${PROJECT_BINARY_DIR}/include/mgsolve/device.cuh kernel_arrays.h
                 header_kernel.cu)
  add_dependencies(mgs_bench device_header)
  target_include_directories(mgs_bench SYSTEM PRIVATE "${MGSOLVE_MATHDX}/include")
  target_link_libraries(mgs_bench PRIVATE "${MGSOLVE_MATHDX}/lib/libmathdx.so.0" CUDA::nvrtc ${NVJITLINK_LIBRARY})
  target_compile_definitions(mgs_bench PRIVATE MGS_BENCH_CUSOLVERDX)
endif()

include(${CMAKE_CURRENT_SOURCE_DIR}/HostPeers.cmake OPTIONAL)

add_executable(mgsolve-bench main.c)
target_link_libraries(mgsolve-bench PRIVATE mgs_bench)
set_target_properties(mgsolve-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(MGSOLVE_CUDA)
  add_executable(mgsolve-bench-feeding feeding.c)
  target_link_libraries(mgsolve-bench-feeding PRIVATE mgs_bench CUDA::cudart)
  set_target_properties(mgsolve-bench-feeding PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

if(TARGET libmgsolve_mpi)
  add_executable(mgsolve-bench-mpi collective.c)
  target_link_libraries(mgsolve-bench-mpi PRIVATE libmgsolve_mpi mgs_base)
  set_target_properties(mgsolve-bench-mpi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
