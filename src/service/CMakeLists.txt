mgs_library(service SOURCES folder.c inputs.c job_file.c queued_job.c spool.c USES mgs_job)
