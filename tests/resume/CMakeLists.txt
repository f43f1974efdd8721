# Linked in, it is already loaded when the sensor asks for libnvidia-ml.so.1.
add_library(mgs_test_fake_nvml SHARED fake_nvml.c)
set_target_properties(mgs_test_fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
target_link_options(mgs_test_fake_nvml INTERFACE LINKER:--disable-new-dtags)

mgs_test(resume
  SOURCES calls.c job.cpp checkpoint_test.cpp content_test.cpp fault_test.cpp journal_test.cpp lock_test.cpp
  USES mgs_cli mgs_test_simulator mgs_test_fake_nvml)
foreach(call malloc calloc realloc aligned_alloc mmap64 pthread_create
             open64 pread64 pwrite64 fallocate64 fdatasync fsync flock rename unlink fstatfs64)
  target_link_options(test_resume PRIVATE LINKER:--wrap=${call})
endforeach()

mgs_program_test(resume program_test.py Cholesky LeastSquares Rcond Signals Kills Rivals Access FullDisk Controls)
mgs_program_test(resume upgrade_test.py Upgrade)
