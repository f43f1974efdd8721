# cmake -DROOT=sources -DOUTPUT=device.cuh -P assemble.cmake
# Makes <mgsolve/device.cuh> from the kernels' own sources: one file that includes nothing, as NVRTC needs. All but
# interface.cuh goes into a namespace, and the macros are renamed and then undefined, so none meets a user's names.
cmake_minimum_required(VERSION 3.22)

# Sets `text` to the file without its includes, and appends what those name to the property `parts`.
function(read_part file)
  file(READ "${ROOT}/${file}" own)
  string(REGEX MATCHALL "\"kernels/[^\"]+\"" includes "${own}")
  string(REPLACE "\"" "" includes "${includes}")
  foreach(include IN LISTS includes)
    add_part(${include})
  endforeach()
  string(REGEX REPLACE "#include [^\n]+\n+" "" own "${own}")
  string(REPLACE "#ifndef __CUDACC_RTC__\n#endif\n\n" "" own "${own}")
  string(REPLACE "#ifdef __CUDACC_RTC__" "#if 1" own "${own}")
  set(text "${own}" PARENT_SCOPE)
endfunction()

function(add_part file)
  get_property(seen GLOBAL PROPERTY seen)
  if(NOT file IN_LIST seen)
    set_property(GLOBAL APPEND PROPERTY seen ${file})
    read_part(${file})
    set_property(GLOBAL APPEND_STRING PROPERTY parts "${text}\n")
  endif()
endfunction()

add_part(kernels/cuda/header/hardware.cuh)
read_part(kernels/cuda/header/interface.cuh)
string(REPLACE "mgs::" "mgsolve_detail::mgs::" interface "${text}")
get_property(parts GLOBAL PROPERTY parts)
set(body "#define MGS_IN_USER_KERNEL\n\nnamespace mgsolve_detail {\n\n${parts}} // namespace mgsolve_detail\n\n${interface}")
string(REPLACE "MGS_" "MGSOLVE_DETAIL_" body "${body}")
string(REGEX MATCHALL "#define [A-Za-z0-9_]+" macros "${body}")
list(REMOVE_DUPLICATES macros)
list(TRANSFORM macros REPLACE "#define" "#undef")
list(JOIN macros "\n" undefinitions)

file(WRITE "${OUTPUT}" "\
// mgsolve's LU and Cholesky, to call from inside a CUDA kernel. The public names are in the namespace
// mgsolve::device, near the end. This file is assembled from the sources of the library's kernels.
#ifndef MGSOLVE_DEVICE_CUH
#define MGSOLVE_DEVICE_CUH

#if !defined(__CUDACC__) || __cplusplus < 201703L
#error \"<mgsolve/device.cuh> needs nvcc or NVRTC, with -std=c++17 or later\"
#endif

${body}
${undefinitions}

#endif
")
