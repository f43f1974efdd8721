mgs_library(plan SOURCES mixed_cpu.c mixed_plan.c plan_cache.c planner.c policy.c thread_pool.c USES mgs_engine mgs_tune)
