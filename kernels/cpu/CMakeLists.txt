mgs_library(cpu SOURCES cpu.c ../reference/reference.c USES m)
# Flattened for four types, the reference would otherwise take a minute to compile.
set_source_files_properties(../reference/reference.c PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

# For sources that are compiled once for each type.
function(mgs_select_type target type)
  target_compile_definitions(${target} PRIVATE IS_DOUBLE=$<IN_LIST:${type},float64$<SEMICOLON>complex128>
                                               IS_COMPLEX=$<IN_LIST:${type},complex64$<SEMICOLON>complex128>)
endfunction()

# Only variant.c and retry.c see instruction-set flags, and they are called only on a CPU that has them.
set(isas portable)
set(portable_flags -DVECTOR_BYTES=16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  list(APPEND isas avx2 avx512)
  set(avx2_flags -DVECTOR_BYTES=32 -mavx2 -mfma -mbmi -mbmi2)
  set(avx512_flags -DVECTOR_BYTES=64 -mavx2 -mfma -mbmi -mbmi2 -mavx512f -mavx512dq -mavx512vl -mavx512bw)
endif()

foreach(isa ${isas})
  foreach(type float32 float64 complex64 complex128)
    set(variant mgs_cpu_${isa}_${type})
    add_library(${variant} OBJECT variant.c retry.c)
    # The source says what to unroll; -O3 would only add to the build time.
    target_compile_options(${variant} PRIVATE ${${isa}_flags} $<$<CONFIG:Release>:-O2> -ftree-vectorize)
    target_compile_definitions(${variant} PRIVATE VARIANT=${variant} RETRY=mgs_retry_${isa}_${type})
    mgs_select_type(${variant} ${type})
    # All sets have one source, and a sanitizer takes long over each. None starts a thread.
    if(NOT isa STREQUAL portable OR MGSOLVE_SANITIZE STREQUAL thread)
      set_target_properties(${variant} PROPERTIES UNSANITIZED ON)
    elseif(MGSOLVE_SANITIZE)
      target_compile_definitions(${variant} PRIVATE INSTRUMENTED)
    endif()
    target_sources(mgs_cpu PRIVATE $<TARGET_OBJECTS:${variant}>)
  endforeach()
endforeach()
