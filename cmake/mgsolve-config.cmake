# find_package(mgsolve) gives mgsolve::mgsolve. Each component, of mpi, fortran, mpi_fortran and sundials, adds the target
# of its name. Those for MPI also find it.
include("${CMAKE_CURRENT_LIST_DIR}/mgsolve-targets.cmake")

macro(mgsolve_import component library)
  if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/${library}-targets.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/${library}-targets.cmake")
    set(mgsolve_${component}_FOUND TRUE)
  endif()
endmacro()

if(mgsolve_FIND_COMPONENTS MATCHES mpi)
  find_package(MPI QUIET)
endif()
if(mpi IN_LIST mgsolve_FIND_COMPONENTS AND (MPI_C_FOUND OR MPI_CXX_FOUND))
  mgsolve_import(mpi mgsolve_mpi)
endif()
if(mgsolve_FIND_COMPONENTS MATCHES fortran)
  mgsolve_import(fortran mgsolve-fortran)
endif()
if(mpi_fortran IN_LIST mgsolve_FIND_COMPONENTS AND MPI_Fortran_FOUND)
  mgsolve_import(mpi_fortran mgsolve-mpi-fortran)
endif()
if(sundials IN_LIST mgsolve_FIND_COMPONENTS)
  mgsolve_import(sundials mgsolve_sundials)
endif()

if(mgsolve_mpi_FOUND) # to a C++ compiler, mpi.h may declare bindings that only MPI_CXX links
  set_property(TARGET mgsolve::mpi APPEND PROPERTY INTERFACE_LINK_LIBRARIES
               $<TARGET_NAME_IF_EXISTS:MPI::MPI_C> $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX>)
endif()
if(mgsolve_mpi_fortran_FOUND)
  set_property(TARGET mgsolve::mpi_fortran APPEND PROPERTY INTERFACE_LINK_LIBRARIES MPI::MPI_Fortran)
endif()

foreach(mgsolve_component IN LISTS mgsolve_FIND_COMPONENTS)
  if(mgsolve_FIND_REQUIRED_${mgsolve_component} AND NOT mgsolve_${mgsolve_component}_FOUND)
    set(mgsolve_FOUND FALSE)
    string(CONCAT mgsolve_NOT_FOUND_MESSAGE
           "The component '${mgsolve_component}' is missing. There are 'mpi', 'fortran', 'mpi_fortran' and 'sundials'. "
           "Each is there only if MPI, a Fortran compiler or SUNDIALS was found when mgsolve was built, and those for "
           "MPI also need it to be found now, for a language that this project enables.")
  endif()
endforeach()
