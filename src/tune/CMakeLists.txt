include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

mgs_library(tune SOURCES build.c cache.c compiler_process.c sample.c scratch_batch.c stopwatch.c sweep.c
                         time_candidates.c tune.c upgrade.c
            USES mgs_device mgs_cpu)

add_executable(mgsolve-compile compiler_main.c cache.c)
target_link_libraries(mgsolve-compile PRIVATE mgs_device)
target_link_options(mgsolve-compile PRIVATE -s)
set_target_properties(mgsolve-compile PROPERTIES RUNTIME_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}>)
add_dependencies(mgs_tune mgsolve-compile)
mgs_embed_text(mgs_tune mgs_compiler_program ${CMAKE_CURRENT_BINARY_DIR}/mgsolve-compile)
