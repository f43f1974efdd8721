mgs_test(plan SOURCES policy_test.cpp USES mgs_plan)
