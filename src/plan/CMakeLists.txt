mgs_library(plan SOURCES plan_cache.c planner.c policy.c USES mgs_engine mgs_tune)
