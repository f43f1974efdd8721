#include "device/workspace.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* cudaStreamPerThread is another stream in each thread. */
typedef struct queue {
    mgs_stream *stream;
    pthread_t thread;
} queue;

typedef struct graph_memory {
    struct graph_memory *next;
    void *memory;
    uint64_t capture;
    queue captured;
    atomic_int owners; /* the workspace, and perhaps a graph, of which either may go first */
} graph_memory;

struct mgs_workspace {
    mgs_device *device;
    int64_t bytes;
    pthread_mutex_t lock;
    void *memory;
    void *abandoned;     /* to a stream that left no event to wait for */
    mgs_event *last_use; /* null while only one stream is expected */
    bool was_used;
    uint64_t last_user;
    graph_memory *graphs;
};

static bool is_same_queue(queue one, queue other) {
    return one.stream == other.stream && pthread_equal(one.thread, other.thread);
}

static void disown(void *owned) {
    graph_memory *entry = owned;
    if (atomic_fetch_sub(&entry->owners, 1) == 1)
        free(entry);
}

mgs_code mgs_workspace_open(mgs_device *device, int64_t bytes, bool one_stream, mgs_workspace **workspace,
                            mgs_error *error) {
    mgs_workspace *self = *workspace = malloc(sizeof *self);
    if (!self)
        return mgs_error_memory(error, "a plan's workspace");
    *self = (mgs_workspace){device, bytes, PTHREAD_MUTEX_INITIALIZER};
    if (device->ops->allocate(device, bytes, &self->memory, error) == MGS_OK &&
        (one_stream || device->ops->event_create(device, false, &self->last_use, error) == MGS_OK))
        return MGS_OK;
    return mgs_error_prefix(error, "a plan's workspace");
}

void mgs_workspace_close(mgs_workspace *workspace) {
    if (!workspace)
        return;
    mgs_device *device = workspace->device;
    for (graph_memory *entry = workspace->graphs, *next; entry; entry = next) {
        next = entry->next;
        device->ops->release(device, entry->memory);
        disown(entry);
    }
    device->ops->release(device, workspace->memory);
    device->ops->release(device, workspace->abandoned);
    device->ops->event_destroy(device, workspace->last_use);
    free(workspace);
}

static graph_memory *add_graph_memory(mgs_workspace *self, mgs_error *error) {
    graph_memory *entry = calloc(1, sizeof *entry);
    if (!entry) {
        (void)mgs_error_memory(error, "its record");
    } else if (self->device->ops->allocate(self->device, self->bytes, &entry->memory, error) == MGS_OK) {
        atomic_init(&entry->owners, 1);
        entry->next = self->graphs;
        return self->graphs = entry;
    }
    free(entry);
    return NULL;
}

/* The calls that one stream adds to a graph run in order, so they share. */
static mgs_code find_graph_memory(mgs_workspace *self, uint64_t capture, queue from, void **memory,
                                  mgs_error *error) {
    graph_memory *unused = NULL;
    for (graph_memory *entry = self->graphs; entry; entry = entry->next) {
        if (atomic_load(&entry->owners) == 1) {
            unused = entry;
        } else if (entry->capture == capture && is_same_queue(entry->captured, from)) {
            *memory = entry->memory;
            return MGS_OK;
        }
    }
    if (!unused)
        unused = add_graph_memory(self, error);
    if (!unused)
        return mgs_error_prefix(error, "a graph's workspace");
    unused->capture = capture;
    unused->captured = from;
    *memory = unused->memory;
    atomic_fetch_add(&unused->owners, 1);
    return self->device->ops->graph_hold(self->device, from.stream, disown, unused, error);
}

static mgs_code follow_other_stream(mgs_workspace *self, mgs_stream *stream, mgs_error *error) {
    mgs_device *device = self->device;
    if (self->last_use)
        return device->ops->stream_wait(device, stream, self->last_use, error);
    mgs_event *event = NULL;
    void *fresh = NULL;
    MGS_TRY(device->ops->event_create(device, false, &event, error));
    const mgs_code code = device->ops->allocate(device, self->bytes, &fresh, error);
    if (code != MGS_OK) {
        device->ops->event_destroy(device, event);
        return code;
    }
    self->abandoned = self->memory;
    self->memory = fresh;
    self->last_use = event;
    return MGS_OK;
}

static mgs_code use(mgs_workspace *self, queue from, mgs_workspace_user *user, void *call, mgs_error *error) {
    mgs_device *device = self->device;
    uint64_t capture = 0;
    if (device->ops->stream_is_capturing(device, from.stream, &capture)) {
        void *memory = NULL;
        MGS_TRY(find_graph_memory(self, capture, from, &memory, error));
        return user(call, from.stream, memory, error);
    }
    uint64_t identity = 0;
    MGS_TRY(device->ops->stream_identify(device, from.stream, &identity, error));
    if (self->was_used && identity != self->last_user)
        MGS_TRY(follow_other_stream(self, from.stream, error));
    self->was_used = true;
    self->last_user = identity;
    if (!self->last_use)
        return user(call, from.stream, self->memory, error);
    mgs_error later; /* a call that fails may have enqueued some of its work */
    const mgs_code code = user(call, from.stream, self->memory, error);
    const mgs_code recorded =
        device->ops->event_record(device, from.stream, self->last_use, code ? &later : error);
    return code ? code : recorded;
}

mgs_code mgs_workspace_use(mgs_workspace *workspace, mgs_stream *stream, mgs_workspace_user *user, void *call,
                           mgs_error *error) {
    pthread_mutex_lock(&workspace->lock);
    const mgs_code code = use(workspace, (queue){stream, pthread_self()}, user, call, error);
    pthread_mutex_unlock(&workspace->lock);
    return code;
}
