mgs_library(cli
  SOURCES command_control.c command_generate.c command_serve.c command_solve.c command_submit.c command_topo.c
          command_tune.c launch.c same_job.c
  USES mgs_service)

add_executable(mgsolve main.c)
target_link_libraries(mgsolve PRIVATE mgs_cli)
add_executable(mgsolve-unhashed EXCLUDE_FROM_ALL main.c ${PROJECT_SOURCE_DIR}/bench/no_hash.c)
target_link_libraries(mgsolve-unhashed PRIVATE mgs_cli)
set_target_properties(mgsolve mgsolve-unhashed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
