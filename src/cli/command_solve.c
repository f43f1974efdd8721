#include "cli/commands.h"

#include "job/job.h"

static int solve(mgs_invocation *invocation) {
    mgs_error error;
    if (mgs_comm_agree(invocation->console.comm,
                       mgs_config_check(&invocation->config, MGS_PURPOSE_SOLVE, &error), &error) != MGS_OK)
        return mgs_launch_fail(invocation, &error);
    const mgs_job_request request = {.config = &invocation->config,
                                     .config_path = invocation->arguments->config_path,
                                     .dry_run = invocation->arguments->dry_run};
    return mgs_job_run(&request, &invocation->resources, &invocation->console);
}

const mgs_command mgs_command_solve = {
    .usage = "Usage: mgsolve [-c FILE] [--KEY VALUE]...\n"
             "       mgsolve COMMAND [--help]...\n"
             "\n"
             "Solves a batch of small dense linear systems, alone or under mpirun or srun.\n"
             "\n"
             "  mgsolve -A A.npy -b b.npy -o x.npy\n"
             "  mgsolve --n 16 --batch 1000000\n"
             "  srun -n 8 ./mgsolve -c solver.conf\n"
             "\n"
             "Commands:\n"
             "  generate           write the generated problem to .npy or HDF5 files\n"
             "  topo               show where each rank would run\n"
             "  tune               fill the GPU kernel cache ahead of time\n"
             "  serve              keep the ranks up, and run the jobs in a spool folder\n"
             "  submit, jobs, cancel, stop\n"
             "                     its clients\n"
             "\n"
             "Flags:\n"
             "  -c, --config FILE  read keys from FILE; MGSOLVE_KEY variables, then flags, override it\n"
             "  --print-config     print the keys as resolved, and stop\n"
             "  --dry-run          check the job and show its plan, but solve and write nothing\n"
             "  --version, -h, --help\n"
             "\n"
             "Exit status: 0 all solved; 2 bad options or input; 3 failure while running;\n"
             "4 stopped by USR1, TERM, INT, HUP or the temperature limit; 5 finished, but some systems\n"
             "are flagged. After a stop, a failure or a kill, the same command resumes the job.\n",
    .spreads = true,
    .run = solve,
};
