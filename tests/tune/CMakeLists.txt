if(MGSOLVE_CUDA)
  mgs_test(tune SOURCES command_test.cpp tune_test.cpp ${PROJECT_SOURCE_DIR}/src/app/command_tune.c
           USES mgs_engine mgs_tune mgs_config mgs_test_fake_driver)
  mgs_test(tune_gpu SOURCES gpu_test.cpp USES mgs_tune)
endif()
