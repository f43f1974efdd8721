mgs_program_test(job files_test.py Shapes Forms Refusals Generated)
mgs_program_test(job job_test.py Results Ranks Large RealMatrices OnTheCard)
mgs_program_test(job local_test.py Local)
mgs_test(job SOURCES gpus_test.cpp USES mgs_cli mgs_test_simulator)
