mgs_library(test_simulator SOURCES simulated_device.cpp USES mgs_base mgs_cpu)
mgs_test(engine SOURCES balance_test.cpp engine_test.cpp status_counts_test.cpp
         USES mgs_config mgs_engine mgs_test_simulator)
