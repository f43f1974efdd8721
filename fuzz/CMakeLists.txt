# mgs_fuzz_target(NAME library...) declares replay_NAME, a quick test, and for fuzz/run also fuzz_NAME.
function(mgs_fuzz_target name)
  add_library(mgs_fuzz_${name} OBJECT ${name}.c)
  target_link_libraries(mgs_fuzz_${name} PUBLIC ${ARGN})
  add_executable(replay_${name} replay.c)
  target_link_libraries(replay_${name} PRIVATE mgs_fuzz_${name})
  add_test(NAME fuzz.${name} COMMAND replay_${name})

  if(MGSOLVE_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(fuzz_${name} libfuzzer.c)
    target_link_libraries(fuzz_${name} PRIVATE mgs_fuzz_${name} -fsanitize=fuzzer)
  endif()
endfunction()

mgs_fuzz_target(npy mgs_io)
mgs_fuzz_target(config mgs_config)
mgs_fuzz_target(journal mgs_checkpoint)
mgs_fuzz_target(cache mgs_tune)
mgs_fuzz_target(job_file mgs_service)

# No target reaches the vector kernels, and instrumenting them would take most of the build.
if(MGSOLVE_SANITIZE MATCHES "fuzzer-no-link")
  get_directory_property(cpu_targets DIRECTORY ${PROJECT_SOURCE_DIR}/kernels/cpu BUILDSYSTEM_TARGETS)
  foreach(target ${cpu_targets})
    target_compile_options(${target} PRIVATE -O0 -g0 -fno-sanitize=all)
  endforeach()
endif()
