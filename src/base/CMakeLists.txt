mgs_library(base SOURCES clock.c copy.c error.c file.c json.c log.c pages.c stop.c USES Threads::Threads m)
