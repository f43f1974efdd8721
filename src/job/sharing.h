/* Lets the other ranks open rank 0's files, if they can. Both calls are collective. Where a rank cannot, they
 * clear `files->direct` with a note, or fail if the job insists on direct access. */
#ifndef MGS_JOB_SHARING_H
#define MGS_JOB_SHARING_H

#include "job/files.h"

/* Comes first. A copy of an input is read in full, as is rank 0's file, to see that they are the same. */
mgs_code mgs_sharing_open_input(mgs_files *files, mgs_comm *comm, const mgs_files_request *request,
                                mgs_error *error);

/* All ranks learn the outputs' layout, whether or not they can write them. */
mgs_code mgs_sharing_join_outputs(mgs_files *files, mgs_comm *comm, const mgs_files_request *request,
                                  mgs_error *error);

#endif
