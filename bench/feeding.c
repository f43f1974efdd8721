/* mgsolve-bench-feeding NEW_FILE MIB THREADS: how fast this host can bring data to the GPU when nothing is
 * solved. Each thread copies its share into pinned buffers of its own, and uploads one while it fills the
 * next. In the last column it also writes to another file as much as a solve at n = 16 would. */
#include "base/file.h"
#include "base/pages.h"
#include "bench/team.h"

#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFERS = 3, MOST_THREADS = 256, ROUNDS = 3, INPUT_OVER_OUTPUT = 17 };
#define LARGEST_BUFFER_BYTES (16 * MGS_MIB)

typedef enum way { UPLOAD_ONLY, CACHED_COPY, STREAMING_COPY, FILE_READ, FILE_READ_AND_WRITE, WAYS } way;

typedef struct feeding {
    const char *path; /* that both files had */
    int threads, fd, output_fd;
    int64_t share, buffer_bytes;
    way filling;
    mgs_bytes source;
    struct {
        char *pinned, *device;
        cudaStream_t stream;
        cudaEvent_t uploaded[BUFFERS];
    } each[MOST_THREADS];
} feeding;

static mgs_code outcome(cudaError_t result, mgs_error *error) {
    return result == cudaSuccess ? MGS_OK
                                 : mgs_error_set(error, MGS_FAILED, "%s", cudaGetErrorString(result));
}

static mgs_code prepare(void *context, int member, mgs_error *error) {
    feeding *self = context;
    char *own = (char *)self->source.data + member * self->share;
    memset(own, member + 1, (size_t)self->share);
    MGS_TRY(mgs_file_write_at(self->fd, self->path, own, self->share, member * self->share, error));
    MGS_TRY(
        outcome(cudaMallocHost((void **)&self->each[member].pinned, BUFFERS * LARGEST_BUFFER_BYTES), error));
    MGS_TRY(outcome(cudaMalloc((void **)&self->each[member].device, LARGEST_BUFFER_BYTES), error));
    for (int i = 0; i < BUFFERS; i++)
        MGS_TRY(outcome(cudaEventCreateWithFlags(&self->each[member].uploaded[i], cudaEventDisableTiming),
                        error));
    return outcome(cudaStreamCreateWithFlags(&self->each[member].stream, cudaStreamNonBlocking), error);
}

static mgs_code feed(void *context, int member, mgs_error *error) {
    const feeding *self = context;
    const size_t bytes = (size_t)self->buffer_bytes;
    cudaStream_t stream = self->each[member].stream;
    for (int64_t turn = 0; turn < self->share / self->buffer_bytes; turn++) {
        const int64_t at = member * self->share + turn * self->buffer_bytes;
        char *buffer = self->each[member].pinned + turn % BUFFERS * self->buffer_bytes;
        cudaEvent_t uploaded = self->each[member].uploaded[turn % BUFFERS];
        MGS_TRY(outcome(cudaEventSynchronize(uploaded), error));
        if (self->filling == CACHED_COPY)
            memcpy(buffer, (const char *)self->source.data + at, bytes);
        else if (self->filling == STREAMING_COPY)
            mgs_copy_streaming(buffer, (const char *)self->source.data + at, self->buffer_bytes);
        else if (self->filling >= FILE_READ)
            MGS_TRY(mgs_file_read_at(self->fd, self->path, buffer, self->buffer_bytes, at, error));
        MGS_TRY(
            outcome(cudaMemcpyAsync(self->each[member].device, buffer, bytes, cudaMemcpyHostToDevice, stream),
                    error));
        MGS_TRY(outcome(cudaEventRecord(uploaded, stream), error));
        const int64_t written = self->buffer_bytes / INPUT_OVER_OUTPUT;
        if (self->filling == FILE_READ_AND_WRITE)
            MGS_TRY(mgs_file_write_at(self->output_fd, self->path, buffer, written,
                                      at / self->buffer_bytes * written, error));
    }
    return outcome(cudaStreamSynchronize(stream), error);
}

static mgs_code measure(feeding *self, mgs_team *team, mgs_error *error) {
    MGS_TRY(mgs_pages_allocate(self->threads * self->share, "the data", &self->source, error));
    MGS_TRY(mgs_team_run(team, prepare, self, NULL, error));
    printf("GB/s, the best of %d rounds\n%10s %12s %12s %12s %12s %12s\n", ROUNDS, "buffer KiB",
           "upload only", "memcpy", "streaming", "pread", "with pwrite");
    for (self->buffer_bytes = 256 * MGS_KIB; self->buffer_bytes <= LARGEST_BUFFER_BYTES;
         self->buffer_bytes *= 4) {
        printf("%10d", (int)(self->buffer_bytes / MGS_KIB));
        for (self->filling = 0; self->filling < WAYS; self->filling++) {
            double least = INFINITY, seconds = 0;
            for (int round = 0; round < ROUNDS; round++) {
                if (ftruncate(self->output_fd, 0) != 0 || ftruncate(self->output_fd, self->source.size) != 0)
                    return mgs_error_set(error, MGS_FAILED, "the second file cannot be emptied");
                MGS_TRY(mgs_team_run(team, feed, self, &seconds, error));
                least = fmin(least, seconds);
            }
            printf(" %12.1f", (double)self->source.size / least / 1e9);
        }
        printf("\n");
    }
    return MGS_OK;
}

static int open_unnamed(const char *path) {
    const int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        unlink(path);
    return fd;
}

int main(int argc, char **argv) {
    static feeding self;
    self.threads = argc == 4 ? (int)strtol(argv[3], NULL, 10) : 0;
    if (self.threads > 0 && self.threads <= MOST_THREADS)
        self.share =
            strtol(argv[2], NULL, 10) * MGS_MIB / self.threads / LARGEST_BUFFER_BYTES * LARGEST_BUFFER_BYTES;
    if (self.share <= 0 || self.share > MGS_GIB) {
        fprintf(stderr,
                "Usage: mgsolve-bench-feeding NEW_FILE MIB THREADS, with 16 to 1024 MiB for each thread\n");
        return 2;
    }
    self.path = argv[1];
    self.fd = open_unnamed(self.path);
    self.output_fd = open_unnamed(self.path);
    if (self.fd < 0 || self.output_fd < 0) {
        perror(self.path);
        return 2;
    }
    mgs_team *team = NULL;
    mgs_error error;
    mgs_code code = mgs_team_open(self.threads, &team, &error);
    code = code == MGS_OK ? measure(&self, team, &error) : code;
    mgs_team_close(team);
    if (code != MGS_OK)
        fprintf(stderr, "mgsolve-bench-feeding: %s\n", error.message);
    return code;
}
