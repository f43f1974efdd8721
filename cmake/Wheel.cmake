# The build that pip runs: libmgsolve and the extension, from a C compiler, Python's headers and any CUDA toolkit.
# It binds no threads and reads no configuration files, so it does without hwloc and libconfig.

add_subdirectory(src/base)
add_library(mgs_topo INTERFACE)
file(GLOB config_sources src/config/*.c)
list(FILTER config_sources EXCLUDE REGEX "/file\\.c$")
mgs_library(config SOURCES ${config_sources} src/api/without_libconfig.c USES mgs_base)
foreach(folder kernels/cpu kernels/cuda src/io src/device src/engine src/tune src/plan src/api python)
  add_subdirectory(${folder})
endforeach()
if(MGSOLVE_CUDA)
  # Where NVIDIA's wheels put NVRTC: those of CUDA 12, and those of later versions. An RPATH, unlike a RUNPATH, keeps
  # that of the interpreter in force, through which a conda environment's NVRTC is found.
  set_property(TARGET libmgsolve PROPERTY INSTALL_RPATH
               "$ORIGIN/../nvidia/cuda_nvrtc/lib" "$ORIGIN/../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib")
  target_link_options(libmgsolve PRIVATE LINKER:--disable-new-dtags)
endif()
install(TARGETS libmgsolve LIBRARY DESTINATION mgsolve)
