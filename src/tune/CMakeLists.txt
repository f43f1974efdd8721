mgs_library(tune SOURCES build.c cache.c sample.c scratch_batch.c stopwatch.c sweep.c time_candidates.c tune.c tuning_level.c
         USES mgs_device mgs_cpu)
