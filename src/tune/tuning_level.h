/* How much preparation a job repays. A pure function. */
#ifndef MGS_TUNE_TUNING_LEVEL_H
#define MGS_TUNE_TUNING_LEVEL_H

#include "tune/tune.h"

typedef enum mgs_tuning_level {
    MGS_TUNING_LEVEL_NONE,
    MGS_TUNING_LEVEL_COMPILE,
    MGS_TUNING_LEVEL_TUNE
} mgs_tuning_level;

enum { MGS_TUNE_BUDGET_SECONDS = 10 };

mgs_tuning_level mgs_tuning_level_for(const mgs_tune_request *request, const mgs_gpu_limits *limits);

#endif
