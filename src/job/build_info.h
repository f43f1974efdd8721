/* Defined in a file that cmake/BuildInfo.cmake writes at each build. */
#ifndef MGS_JOB_BUILD_INFO_H
#define MGS_JOB_BUILD_INFO_H

extern const char mgs_build_commit[]; /* ends in "-dirty" if tracked files had changes */
extern const char mgs_build_options[];

#endif
