mgs_library(engine
  SOURCES balance.c config.c engine.c feeder.c pipeline.c queue.c shared_matrix.c state.c status_counts.c steps.c
          timeline.c worker.c
  USES mgs_base mgs_cpu mgs_device mgs_io mgs_topo)
