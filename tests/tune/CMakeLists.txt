if(MGSOLVE_CUDA)
  mgs_test(tune SOURCES cache_test.cpp command_test.cpp tune_test.cpp ${PROJECT_SOURCE_DIR}/src/cli/command_tune.c
           USES mgs_plan mgs_config mgs_test_fake_driver)
  target_link_options(test_tune PRIVATE LINKER:--wrap=mkdir)
  mgs_test(tune_gpu SOURCES gpu_test.cpp USES mgs_tune)
endif()
