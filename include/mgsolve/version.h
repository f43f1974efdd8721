#ifndef MGSOLVE_VERSION_H
#define MGSOLVE_VERSION_H

#define MGSOLVE_VERSION "0.1.0"
#define MGSOLVE_VERSION_MAJOR 0
#define MGSOLVE_VERSION_MINOR 1
#define MGSOLVE_VERSION_PATCH 0

/* For comparing in #if: 1.2.3 is 10203. */
#define MGSOLVE_VERSION_NUMBER                                                                               \
    (MGSOLVE_VERSION_MAJOR * 10000 + MGSOLVE_VERSION_MINOR * 100 + MGSOLVE_VERSION_PATCH)

#endif
