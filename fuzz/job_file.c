/* A job file from the service's spool. */
#include "fuzz/target.h"

#include "service/job_file.h"

bool mgs_fuzz_read(const uint8_t *data, int64_t size) {
    mgs_job_file job_file;
    mgs_config config;
    mgs_error error;
    mgs_config_defaults(&config);
    if (mgs_job_file_parse(&(mgs_bytes){(void *)data, size}, &job_file, &error) != MGS_OK)
        return false;
    job_file.config_file.size = 0; /* it has a target of its own */
    if (mgs_job_file_apply(&job_file, &(mgs_identity){0, 0, "host"}, &config, &error) != MGS_OK)
        return false;
    mgs_fuzz_require(!config.job.solution[0] || config.job.solution[0] == '/', "a job's paths are absolute");
    return true;
}

void mgs_fuzz_make_seeds(mgs_fuzz_sower *sow) {
    static const char generated[] = "mgsolve job, format 1\0/home\0"
                                    "022\0\0--n=4\0--batch=1e3\0--bind=false\0";
    static const char files[] =
        "mgsolve job, format 2\0/a b\0"
        "077\0threads: 2\n\0f00d 0 12\0beef cafe 0\0--config=job.conf\0--matrices=A.npy\0"
        "--rhs=/b.npy\0--solution=x\n.npy\0--cache_dir=cache\0--cores=0-3\0--chunk=1M\0";
    sow(generated, sizeof generated);
    sow(files, sizeof files);
}
