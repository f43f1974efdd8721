/* A .npy file or an HDF5 array of packed systems that is filled in any order, and appears only when complete.
 */
#ifndef MGS_IO_OUTPUT_H
#define MGS_IO_OUTPUT_H

#include "io/formats/hdf5_write.h"
#include "io/shape.h"

/* Stands where the format's header will, so that no reader takes an unfinished file. */
typedef struct mgs_partial_header {
    char magic[8];
    uint64_t tag;         /* of the job that the content belongs to */
    uint64_t visit;       /* new in every run */
    uint64_t checkpoint;  /* rises with every flush, so that an older copy can be told */
    uint64_t has_journal; /* 1 if the job's journal is named after this file */
} mgs_partial_header;

/* Plain data, which the rank that made the file can send to others. Zeroed, it is an output that nobody
 * asked for, and writing to it does nothing. */
typedef struct mgs_output {
    int64_t data_offset;
    int64_t system_bytes;
    mgs_partial_file partial_file; /* open where this rank can write */
    bool joined;                   /* another rank owns the partial file */

    int64_t file_bytes;
    mgs_partial_header partial_header; /* as the creator last read or wrote it */
    bool complete;                     /* has its header */
    bool has_room_for_next;            /* output of the same HDF5 file, after its own data */
    mgs_array_path place;
    mgs_npy npy;                        /* as its readers will see it */
    char header[MGS_HDF5_HEADER_BYTES]; /* of either format */
} mgs_output;

/* A job's x and status. */
enum { MGS_OUTPUT_SOLUTION, MGS_OUTPUT_STATUS, MGS_OUTPUTS };

static inline mgs_role mgs_output_role(int output) {
    return output == MGS_OUTPUT_SOLUTION ? MGS_X : MGS_STATUS;
}

/* Where an output goes. An HDF5 array that is given no name gets its role's. */
mgs_array_path mgs_output_place(const char *path, mgs_role role);

/* Claims the output's partial file, as mgs_partial_file_claim does. */
mgs_code mgs_output_claim_file(mgs_partial_file *file, const char *path, mgs_role role, mgs_error *error);

/* Fails if the output could not be made, and changes nothing. Says whether it would replace something. */
mgs_code mgs_output_check(const char *path, mgs_role role, bool *exists, mgs_error *error);

/* Makes the file at its full size, so that a full disk shows at once. Close it even if this fails. */
mgs_code mgs_output_create(mgs_output *output, const char *path, const mgs_shape *shape, mgs_role role,
                           mgs_error *error);

/* Creating in two steps, for a caller that may continue what an earlier run left. Claiming changes nothing in
 * a file that it finds. Starting empties it, and taking over continues it; both set `magic` and `visit`. */
mgs_code mgs_output_claim(mgs_output *output, const char *path, const mgs_shape *shape, mgs_role role,
                          mgs_error *error);
mgs_code mgs_output_start(mgs_output *output, mgs_partial_header header, mgs_error *error);
mgs_code mgs_output_take_over(mgs_output *output, mgs_partial_header header, mgs_error *error);

/* For the creator: puts the checkpoint's number in the header, once all that it covers is written. */
mgs_code mgs_output_count(mgs_output *output, uint64_t checkpoint, mgs_error *error);

/* Reads the first bytes of a claimed file. They are no sound header if it is empty, complete or text. */
mgs_code mgs_partial_header_read(const mgs_partial_file *file, mgs_partial_header *header, mgs_error *error);
bool mgs_partial_header_is_sound(const mgs_partial_header *header);

/* A number, never 0, that tells the file from others once it has no partial header. Taken before completing,
 * it fits only the partial file. Taken after, it includes the last write's time and holds for either name. */
mgs_code mgs_output_identify(const mgs_output *output, uint64_t *identity, mgs_error *error);

/* Whether the claimed file has this tag and has reached this checkpoint, or has this identity. */
bool mgs_output_continues(const mgs_output *output, uint64_t tag, uint64_t checkpoint, uint64_t identity);

/* Whether the file that has the output's name is the one with this identity. */
bool mgs_output_was_published(const mgs_output *output, uint64_t identity);

/* Makes a copy received from the creating rank this rank's own and, if it `writes`, opens the creator's
 * partial file. Its header is random, so success shows that both see the same file. */
mgs_code mgs_output_join(mgs_output *output, bool writes, mgs_error *error);

/* Thread-safe. */
mgs_code mgs_output_write(const mgs_output *output, mgs_range range, const void *systems, mgs_error *error);
mgs_code mgs_output_read(const mgs_output *output, mgs_range range, void *systems, mgs_error *error);

/* Blocks until what this rank wrote is on the disk. */
mgs_code mgs_output_flush(mgs_output *output, mgs_error *error);

/* For the creator, once all ranks have flushed: writes the format's header over the partial one. */
mgs_code mgs_output_complete(mgs_output *output, mgs_error *error);

/* Takes up to MGS_OUTPUTS, and completes the partial files if that has not been done. The partial file of an
 * array that was copied into an HDF5 file stays open. */
mgs_code mgs_output_publish(mgs_output *outputs, int count, mgs_error *error);

/* The creator's close removes a partial file that was neither published nor is kept. */
void mgs_output_close(mgs_output *output);

/* Writes to both files. Valid while they stay open and in place. */
mgs_sink mgs_output_sink(mgs_output outputs[MGS_OUTPUTS]);
mgs_file_layout mgs_output_layout(mgs_output outputs[MGS_OUTPUTS]);

#endif
