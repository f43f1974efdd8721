# What `cmake --install` and `cpack` deliver. The installed tree may be moved as a whole.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mgsolve)
set(headers compat.h mgsolve.h version.h)
set(summary "Batches of small dense linear systems, on CPUs and NVIDIA GPUs")
file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# mgs_install_library(NAME) installs libNAME with a CMake export and a pkg-config file of its own.
function(mgs_install_library name)
  install(TARGETS lib${name} EXPORT ${name}-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${name}-targets NAMESPACE mgsolve:: DESTINATION ${package_folder})
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install(TARGETS mgsolve)
mgs_install_library(mgsolve)
if(MGSOLVE_MPI)
  mgs_install_library(mgsolve_mpi)
  list(APPEND headers mgsolve_mpi.h)
endif()
list(TRANSFORM headers PREPEND include/mgsolve/)
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/mgsolve)

write_basic_package_version_file(mgsolve-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/mgsolve-config.cmake ${PROJECT_BINARY_DIR}/mgsolve-config-version.cmake
        DESTINATION ${package_folder})

if(NOT CMAKE_CROSSCOMPILING) # their generator has to run here
  add_subdirectory(src/manual)
endif()
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs/ examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY config DESTINATION ${CMAKE_INSTALL_DATADIR}/mgsolve)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "the mgsolve authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${summary}")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The mgsolve program, and libmgsolve with its headers.")
# The formats' libraries are loaded at run time, and only these names are the same in every release.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libhdf5-dev, libmatio-dev, libzip-dev")
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_STRIP_FILES ON)
include(CPack)
