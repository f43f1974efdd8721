/* The Trace Event format: a process for each rank, and a track for each worker and stream. */
#include "job/report.h"

#include "base/json.h"

#include <math.h>
#include <stdlib.h>

enum { FIRST_WORKER_TRACK = 100, EVENT_DEPTH = 3 };

typedef struct trace {
    mgs_json json;
    const mgs_outcome *outcome;
    double *starts; /* each rank's own clock at the shared moment */
} trace;

static void begin_event(mgs_json *json, const char *phase, const char *name, int rank, int track) {
    mgs_json_open(json, NULL, '{');
    mgs_json_string(json, "ph", phase);
    mgs_json_string(json, "name", name);
    mgs_json_integer(json, "pid", rank);
    mgs_json_integer(json, "tid", track);
}

static void write_label(mgs_json *json, const char *kind, int rank, int track, const char *label) {
    begin_event(json, "M", kind, rank, track);
    mgs_json_open(json, "args", '{');
    mgs_json_string(json, "name", label);
    mgs_json_close(json, '}');
    mgs_json_close(json, '}');
}

static void write_labels(mgs_json *json, int rank, const mgs_rank_record *record, int streams) {
    char label[128];
    snprintf(label, sizeof label, "rank %d on %s", rank, record->host);
    write_label(json, "process_name", rank, 0, label);
    for (int lane = 0; lane < streams + record->sizing.threads; lane++) {
        const bool stream = lane < streams;
        snprintf(label, sizeof label, "%s %d", stream ? "stream" : "worker", stream ? lane : lane - streams);
        write_label(json, "thread_name", rank, stream ? 1 + lane : FIRST_WORKER_TRACK + lane - streams,
                    label);
    }
}

static double microseconds(double seconds) {
    return round(seconds * 1e9) / 1e3;
}

static void write_rank(void *context, int rank, const mgs_bytes *bytes) {
    trace *self = context;
    mgs_json *json = &self->json;
    const mgs_span *spans = bytes->data;
    int streams = 0;
    for (int64_t i = 0; i < bytes->size / (int64_t)sizeof *spans; i++) {
        const mgs_span *span = &spans[i];
        const bool on_gpu = mgs_stage_is_on_gpu(span->stage);
        streams = on_gpu && span->lane >= streams ? span->lane + 1 : streams;
        begin_event(json, "X", mgs_stage_name(span->stage), rank,
                    span->lane + (on_gpu ? 1 : FIRST_WORKER_TRACK));
        mgs_json_number(json, "ts", microseconds(fmax(span->start - self->starts[rank], 0)));
        mgs_json_number(json, "dur", microseconds(span->end - span->start));
        mgs_json_open(json, "args", '{');
        mgs_json_integer(json, "first", span->range.first);
        mgs_json_integer(json, "systems", span->range.count);
        mgs_json_close(json, '}');
        mgs_json_close(json, '}');
    }
    write_labels(json, rank, &self->outcome->records[rank], streams);
}

static mgs_code write_all(trace *self, mgs_partial_file *file, mgs_comm *comm, const mgs_bytes *spans,
                          mgs_error *error) {
    mgs_json *json = &self->json;
    const bool root = mgs_comm_is_root(comm);
    MGS_TRY(mgs_comm_agree(comm, root ? mgs_partial_file_open_stream(file, &json->stream, error) : MGS_OK,
                           error));
    if (!root)
        return mgs_comm_agree(comm, mgs_comm_visit(comm, spans, NULL, NULL, error), error);

    mgs_json_open(json, NULL, '{');
    mgs_json_integer(json, "format_version", MGS_REPORT_FORMAT);
    mgs_json_open(json, "traceEvents", '[');
    mgs_code code = mgs_comm_visit(comm, spans, write_rank, self, error);
    mgs_json_close(json, ']');
    mgs_json_close(json, '}');
    mgs_error later;
    mgs_code closed = mgs_partial_file_close_stream(file, json->stream, code == MGS_OK ? error : &later);
    return mgs_comm_agree(comm, code == MGS_OK ? closed : code, error);
}

mgs_code mgs_trace_write(mgs_partial_file *file, mgs_comm *comm, const mgs_outcome *outcome,
                         const mgs_timeline *timeline, double start, mgs_error *error) {
    void *starts = NULL;
    MGS_TRY(mgs_comm_collect(comm, &start, sizeof start, &starts, error));
    trace self = {{.inline_from = EVENT_DEPTH}, outcome, starts};
    const mgs_bytes spans = {timeline->spans, timeline->span_count * (int64_t)sizeof(mgs_span)};
    mgs_code code = write_all(&self, file, comm, &spans, error);
    free(starts);
    return code;
}
