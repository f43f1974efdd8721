# Puts text files and compiled GPU kernels into a target, so that nothing is looked for at run time.
include_guard(GLOBAL)

if(MGSOLVE_CUDA)
  # Machine code serves the later GPUs of its major version too, except a Jetson such as sm_87. PTX is no substitute,
  # since a driver refuses the PTX of a newer toolkit, even one of its own major version.
  execute_process(COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" --list-gpu-code OUTPUT_VARIABLE every_code
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "75|87|[89]0|1[0-9]0" known "${every_code}")
  list(REMOVE_DUPLICATES known)
  set(MGSOLVE_CUDA_ARCHITECTURES "${known}" CACHE STRING "GPUs that get machine code ahead of time, beside PTX")
  set(architectures "${MGSOLVE_CUDA_ARCHITECTURES}")
  if(architectures STREQUAL native)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE found ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+" every_code "${every_code}")
    set(architectures "")
    foreach(code IN LISTS every_code)
      string(REGEX REPLACE "(.)$" "[.]\\1" capability ${code})
      if(code GREATER_EQUAL 75 AND "\n${found}" MATCHES "\n${capability}\n")
        list(APPEND architectures ${code})
      endif()
    endforeach()
  endif()
  set_property(GLOBAL PROPERTY MGS_ARCHITECTURES "${architectures}")

  # CMake reads these two, and CMAKE_CUDA_COMPILER_LAUNCHER, only for its own CUDA language, which cannot make a
  # fatbin before version 3.27.
  if(NOT CMAKE_CUDA_HOST_COMPILER)
    set(CMAKE_CUDA_HOST_COMPILER "$ENV{CUDAHOSTCXX}" CACHE STRING "The C++ compiler that nvcc calls" FORCE)
  endif()
endif()

# mgs_embed_text(TARGET SYMBOL file...) defines `const char SYMBOL[]`: the files end to end, then a NUL,
# which is `SYMBOL_end`.
function(mgs_embed_text target symbol)
  set(files "")
  set(directives "")
  foreach(file IN LISTS ARGN)
    get_filename_component(file "${file}" ABSOLUTE)
    list(APPEND files "${file}")
    string(REGEX REPLACE "([\\\"])" "\\\\\\1" quoted "${file}")
    string(APPEND directives ".incbin \"${quoted}\"\n")
  endforeach()
  set(assembly ".pushsection .rodata\n.balign 16\n.globl ${symbol}\n.hidden ${symbol}\n${symbol}:\n")
  string(APPEND assembly "${directives}.globl ${symbol}_end\n.hidden ${symbol}_end\n${symbol}_end:\n.byte 0\n.popsection\n")
  string(REGEX REPLACE "([\\\"])" "\\\\\\1" assembly "${assembly}")
  string(REPLACE "\n" "\\n" assembly "${assembly}")
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
  file(CONFIGURE OUTPUT "${source}" CONTENT "__asm__(\"@assembly@\");\n" @ONLY)
  # Link-time optimisation cannot see a symbol that is defined in assembly.
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${files}" COMPILE_OPTIONS -fno-lto)
  target_sources(${target} PRIVATE "${source}")
endfunction()

# mgs_embed_kernels(TARGET SYMBOL file.cu [ONLY 90] [nvcc option...]) defines `const char SYMBOL[]`: a fatbin for
# every GPU from sm_75 up, or for ONLY one, and an empty string in a build that is for no such GPU. The machine code
# of the former comes from one compute_75 pass, which keeps the build short, so __CUDA_ARCH__ is always 750 there.
function(mgs_embed_kernels target symbol source)
  cmake_parse_arguments(PARSE_ARGV 3 given "" ONLY "")
  get_property(codes GLOBAL PROPERTY MGS_ARCHITECTURES)
  if(NOT MGSOLVE_CUDA OR (given_ONLY AND NOT given_ONLY IN_LIST codes))
    mgs_embed_text(${target} ${symbol})
    return()
  endif()
  get_filename_component(source "${source}" ABSOLUTE)
  set(image "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin")
  if(given_ONLY)
    set(pass compute_${given_ONLY})
    set(codes sm_${given_ONLY})
  else()
    set(pass compute_75)
    list(TRANSFORM codes PREPEND sm_)
    list(APPEND codes ${pass})
  endif()
  list(JOIN codes "," codes)
  list(TRANSFORM CMAKE_CUDA_HOST_COMPILER PREPEND -ccbin= OUTPUT_VARIABLE host_compiler)
  add_custom_command(
    OUTPUT "${image}"
    COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER}
            "${CUDAToolkit_NVCC_EXECUTABLE}" --fatbin -std=c++17 --fmad=false -arch=${pass} -code=${codes}
            ${host_compiler} -Xfatbin=-compress-all "-I${PROJECT_SOURCE_DIR}" -MD -MF "${image}.d"
            ${given_UNPARSED_ARGUMENTS} -o "${image}" "${source}"
    DEPENDS "${source}"
    DEPFILE "${image}.d"
    COMMENT "Compiling the GPU kernels ${symbol}"
    VERBATIM)
  target_sources(${target} PRIVATE "${image}")
  mgs_embed_text(${target} ${symbol} "${image}")
endfunction()
