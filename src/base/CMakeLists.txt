mgs_library(base SOURCES array_path.c clock.c copy.c error.c file.c json.c log.c pages.c stop.c USES Threads::Threads m)
