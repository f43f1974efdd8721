/* Outputs that are arrays of an HDF5 file. Each has a partial file of its own, which is an HDF5 file of that
 * one array once it has its header. The user's file is never changed in place, since HDF5 cannot survive an
 * interrupted change: it is replaced by the partial file if that loses nothing, and otherwise by a copy of
 * itself with the arrays added. */
#ifndef MGS_IO_HDF5_OUTPUT_H
#define MGS_IO_HDF5_OUTPUT_H

#include "io/output.h"

/* Fails if the array could not be put into the file as it is now. Says whether it would replace one. */
mgs_code mgs_hdf5_output_check(const mgs_array_path *place, bool *exists, mgs_error *error);

/* Whether the array exists, in a file that holds more than a job's outputs under their usual names. */
bool mgs_hdf5_output_is_among_others(const mgs_array_path *place);

/* Sets the header, the data's offset and the file's size of an output that has its place and its `npy`. */
mgs_code mgs_hdf5_output_make_header(mgs_output *output, mgs_error *error);

/* For claimed outputs that are yet to be started. If both go to one file, the first one's partial file gets
 * room for the second, so that it can become that file. Gathering then fills the room, before they are
 * completed. */
mgs_code mgs_hdf5_output_pair(mgs_output outputs[MGS_OUTPUTS], mgs_error *error);
mgs_code mgs_hdf5_output_gather(const mgs_output outputs[MGS_OUTPUTS], mgs_error *error);

/* Publishes complete and flushed outputs of one file, all at once. Jobs take turns at this. */
mgs_code mgs_hdf5_output_publish(mgs_output *const *outputs, int count, mgs_error *error);

#endif
