# Compiler settings shared by every target, and the function that declares a folder's library.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction would let each compiler choose its own roundings (docs/numerics.md).
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;-ffp-contract=off;-fno-math-errno>")
# A struct's later fields default to zero by design.
add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Wno-missing-field-initializers>)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)

if(MGSOLVE_LTO)
  include(CheckIPOSupported)
  check_ipo_supported(LANGUAGES C)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

# C++ is only tests and peers. It and targets marked UNSANITIZED then come from a plain build's compiler cache.
if(MGSOLVE_SANITIZE)
  set(sanitized $<AND:$<COMPILE_LANGUAGE:C>,$<NOT:$<BOOL:$<TARGET_PROPERTY:UNSANITIZED>>>>)
  add_compile_options("$<${sanitized}:-fsanitize=${MGSOLVE_SANITIZE};-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=${MGSOLVE_SANITIZE})
endif()

# mgs_library(NAME SOURCES file... [USES target...]) declares the static library mgs_NAME.
function(mgs_library name)
  cmake_parse_arguments(library "" "" "SOURCES;USES" ${ARGN})
  add_library(mgs_${name} STATIC ${library_SOURCES})
  target_link_libraries(mgs_${name} PUBLIC ${library_USES})
endfunction()
