#include "job/files.h"

#include "base/hash.h"

#include <sys/stat.h>
#include <unistd.h>

/* What the other ranks need in order to reach rank 0's input. Plain data. */
typedef struct directions {
    char paths[MGS_INPUTS][MGS_PATH_BYTES]; /* absolute, since their working directories may differ */
    mgs_file_mark marks[MGS_INPUTS];
    mgs_unpacked_copy unpacked[MGS_INPUTS];
} directions;

static mgs_code give_directions(const mgs_input *input, directions *way, mgs_error *error) {
    for (int i = 0; i < MGS_INPUTS; i++) {
        const mgs_array *array = mgs_input_array(input, i);
        way->marks[i] = array->mark;
        way->unpacked[i] = mgs_unpack_offer(array);
        if (array->open)
            MGS_TRY(mgs_array_path_resolve(&array->place, way->paths[i], error));
    }
    return MGS_OK;
}

static mgs_code refuse_other_file(const mgs_array *array, mgs_error *error) {
    return mgs_error_set(error, MGS_INVALID, "'%s' is not the file that rank 0 sees", array->path);
}

/* A user who insists on direct access may have staged copies. Otherwise it must be the very file. */
static mgs_code follow_directions(mgs_files *files, const mgs_job_options *job, const directions *way,
                                  mgs_error *error) {
    mgs_input *input = &files->input;
    bool has_copy = false;
    MGS_TRY(mgs_job_open_input(job, way->paths[0], way->paths[1], input, error));
    for (int i = 0; i < MGS_INPUTS; i++) {
        const mgs_array *array = mgs_input_array(input, i);
        const bool is_copy = !mgs_mark_is_same(&array->mark, &way->marks[i]);
        if (job->distribution == MGS_DISTRIBUTION_DIRECT ? array->mark.bytes != way->marks[i].bytes : is_copy)
            return refuse_other_file(array, error);
        has_copy |= is_copy;
        mgs_unpack_share(array, &way->unpacked[i]);
        if (mgs_unpack_is_needed(array) && job->distribution != MGS_DISTRIBUTION_DIRECT)
            return mgs_error_set(error, MGS_INVALID, "'%s' is unpacked on rank 0's node", array->path);
    }
    if (has_copy)
        mgs_watch_open(&files->watch, input);
    return mgs_files_unpack_input(files, error);
}

static bool tries(const mgs_files *files, const mgs_comm *comm) {
    return files->options->distribution != MGS_DISTRIBUTION_SCATTER ||
           mgs_node_find_root(files->node, comm) >= 0;
}

/* Collective. `mine` is why this rank has not reached the files, if it tried. */
static mgs_code agree_on_access(mgs_files *files, mgs_comm *comm, mgs_code mine, mgs_error *error) {
    if (mgs_comm_agree(comm, mine, error) == MGS_OK)
        return MGS_OK;
    if (files->options->distribution == MGS_DISTRIBUTION_DIRECT)
        return mgs_error_prefix(
            error, "distribution \"direct\" needs the files on every rank (\"scatter\" does not)");
    if (files->options->distribution == MGS_DISTRIBUTION_AUTO && !files->has_noted_scatter)
        mgs_log_note(&files->console->log,
                     "scattering from rank 0 to the ranks that do not see its files (%s)", error->message);
    files->has_noted_scatter = true;
    return MGS_OK;
}

static mgs_code compare_copies(mgs_files *files, mgs_comm *comm, const mgs_array *array,
                               const mgs_file_mark *roots, mgs_error *error) {
    const bool is_copy = !mgs_mark_is_same(&array->mark, roots);
    if (comm->ops->minimum(comm, !is_copy))
        return MGS_OK;
    files->has_copies = true;
    uint64_t own = 0;
    const bool reads = is_copy || mgs_comm_is_root(comm);
    MGS_TRY(mgs_comm_agree(comm, reads ? mgs_audit_hash_file(array, &files->parallel, &own, error) : MGS_OK,
                           error));
    uint64_t expected = own;
    comm->ops->broadcast(comm, &expected, sizeof expected, MGS_ROOT);
    return agree_on_access(files, comm, reads && own != expected ? refuse_other_file(array, error) : MGS_OK,
                           error);
}

mgs_code mgs_sharing_open_input(mgs_files *files, mgs_comm *comm, mgs_error *error) {
    const mgs_job_options *job = files->options;
    const bool root = mgs_comm_is_root(comm);
    files->reads = files->all_read = true;
    if (mgs_job_is_generated(job))
        return MGS_OK;
    directions way = {0};
    MGS_TRY(mgs_comm_agree(comm, root ? give_directions(&files->input, &way, error) : MGS_OK, error));
    comm->ops->broadcast(comm, &way, sizeof way, MGS_ROOT);
    const mgs_code code = !root && tries(files, comm) ? follow_directions(files, job, &way, error) : MGS_OK;
    files->reads = tries(files, comm) && code == MGS_OK;
    files->all_read = comm->ops->minimum(comm, files->reads);
    if (!files->reads)
        mgs_input_close(&files->input);
    MGS_TRY(agree_on_access(files, comm, code, error));
    for (int i = 0; i < MGS_INPUTS && job->distribution == MGS_DISTRIBUTION_DIRECT; i++)
        MGS_TRY(compare_copies(files, comm, mgs_input_array(&files->input, i), &way.marks[i], error));
    return MGS_OK;
}

/* Collective. A leader flushes for its node, whose ranks write within one another's pages. So they must have
 * the same files open, and not the same ones through two mounts. */
static void settle_nodes(mgs_files *files, mgs_comm *comm) {
    uint64_t view = 2 * files->reads + files->writes;
    int64_t page_bytes = 0;
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        const mgs_partial_file *file = &files->outputs[i].partial_file;
        struct stat info;
        if (!file->open || fstat(file->fd, &info) != 0)
            continue;
        view = mgs_hash(view, (const uint64_t[]){info.st_dev, info.st_ino}, 2 * sizeof(uint64_t));
        if (!mgs_file_merges_pages(file->fd))
            page_bytes = sysconf(_SC_PAGESIZE);
    }
    if (files->node && !mgs_node_is_unanimous(files->node, comm, (int64_t)view))
        files->node = NULL;
    const int node_size = files->node ? files->node->size : 1;
    files->page_bytes = -comm->ops->minimum(comm, node_size < comm->size ? -page_bytes : 0);
}

mgs_code mgs_sharing_join_outputs(mgs_files *files, mgs_comm *comm, mgs_error *error) {
    comm->ops->broadcast(comm, files->outputs, sizeof files->outputs, MGS_ROOT);
    mgs_code code = MGS_OK;
    for (int i = 0; i < MGS_OUTPUTS && !mgs_comm_is_root(comm); i++)
        if (mgs_output_join(&files->outputs[i], tries(files, comm) && code == MGS_OK, error) != MGS_OK)
            code = error->code;
    files->writes = tries(files, comm) && code == MGS_OK;
    files->all_write = comm->ops->minimum(comm, files->writes);
    for (int i = 0; i < MGS_OUTPUTS && !files->writes; i++)
        mgs_output_close(&files->outputs[i]);
    settle_nodes(files, comm);
    return agree_on_access(files, comm, code, error);
}
