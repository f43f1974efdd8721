# The CPU peers of mgs_bench, each where its library is installed.

find_library(OPENBLAS_LIBRARY openblas)
if(OPENBLAS_LIBRARY)
  target_sources(mgs_bench PRIVATE peer_gecon.c peer_lapack.c)
  target_link_libraries(mgs_bench PRIVATE ${OPENBLAS_LIBRARY})
  target_compile_definitions(mgs_bench PRIVATE MGS_BENCH_LAPACK)
endif()

find_package(Eigen3 3.4 QUIET NO_MODULE)
if(Eigen3_FOUND)
  target_sources(mgs_bench PRIVATE peer_eigen.cpp)
  target_link_libraries(mgs_bench PRIVATE Eigen3::Eigen)
  target_compile_definitions(mgs_bench PRIVATE MGS_BENCH_EIGEN)
  # Never instrumented, which takes minutes to compile. It keeps its own FMA intrinsics, but not the compiler's
  # contraction, with which about one 2 x 2 system in two million fails the residual check.
  set(eigen_flags -O2 -fno-sanitize=all -g0)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    list(APPEND eigen_flags -mavx2 -mfma)
  endif()
  set_source_files_properties(peer_eigen.cpp PROPERTIES COMPILE_OPTIONS "${eigen_flags}")
endif()
