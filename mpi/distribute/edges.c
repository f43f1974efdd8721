#include "mpi/distribute/edges.h"

#include "base/sizes.h"

#include <string.h>

/* Some bytes of a file, at hand in memory. */
typedef struct span {
    char *data;
    int64_t begin, end;
} span;

static span span_of(const mgs_file_layout *outputs, mgs_role role, mgs_range range, void *data) {
    const int64_t begin = outputs->offset[role] + range.first * outputs->system_bytes[role];
    return (span){data, begin, begin + range.count * outputs->system_bytes[role]};
}

mgs_edges mgs_edges_of(const mgs_distributed_batch *batch, mgs_portion portion, char *held) {
    mgs_edges edges = {.outputs = &batch->outputs, .held = held};
    const int64_t page = batch->page_bytes;
    const bool ends_file = portion.granted.first + portion.granted.count == batch->systems;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const span all = span_of(edges.outputs, role, portion.range, NULL);
        const span granted = span_of(edges.outputs, role, portion.granted, NULL);
        const int64_t own_begin = mgs_clamp(mgs_round_up(granted.begin, page), all.begin, all.end);
        const int64_t own_end =
            mgs_clamp(granted.end - (ends_file ? 0 : granted.end % page), own_begin, all.end);
        edges.cuts[role] = (mgs_cut){all.begin, own_begin, own_end, all.end, edges.bytes};
        edges.bytes += (own_begin - all.begin) + (all.end - own_end);
    }
    return edges;
}

int64_t mgs_edges_most_bytes(const mgs_distributed_batch *batch) {
    int64_t bytes = 0;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        bytes += batch->outputs.system_bytes[role] > 0 ? 2 * batch->page_bytes : 0;
    return bytes;
}

int64_t mgs_edges_systems_in_page(const mgs_distributed_batch *batch) {
    int64_t systems = 0;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (batch->outputs.system_bytes[role] > 0)
            systems = mgs_max(systems, mgs_divide_up(batch->page_bytes, batch->outputs.system_bytes[role]));
    return systems;
}

void mgs_edges_find_page_starts(const mgs_distributed_batch *batch, int64_t *period, int64_t *phase) {
    const int64_t page = batch->page_bytes;
    int64_t largest = 0;
    *period = 1;
    *phase = 0;
    for (mgs_role role = 0; role < MGS_ROLES && page > 0; role++) {
        const int64_t bytes = batch->outputs.system_bytes[role];
        const int64_t repeat = bytes > largest ? mgs_max(page / (bytes & -bytes), 1) : 0;
        for (int64_t system = 0; system < repeat; system++)
            if ((batch->outputs.offset[role] + system * bytes) % page == 0) {
                largest = bytes;
                *period = repeat;
                *phase = system;
            }
    }
}

static span held_edge(const mgs_edges *edges, mgs_role role, bool tail) {
    const mgs_cut *cut = &edges->cuts[role];
    char *head = edges->held + cut->held_at;
    return tail ? (span){head + (cut->own_begin - cut->begin), cut->own_end, cut->end}
                : (span){head, cut->begin, cut->own_begin};
}

static span overlap(span whole, span bounds) {
    const int64_t begin = mgs_clamp(bounds.begin, whole.begin, whole.end);
    return (span){whole.data + (begin - whole.begin), begin, mgs_clamp(bounds.end, begin, whole.end)};
}

static mgs_code write_span(const mgs_file_layout *outputs, mgs_role role, span part, mgs_error *error) {
    return part.end > part.begin
               ? outputs->write(outputs->context, role, part.data, part.end - part.begin, part.begin, error)
               : MGS_OK;
}

static mgs_code split_results(void *context, mgs_range range, void *const arrays[MGS_ROLES],
                              mgs_error *error) {
    const mgs_edges *edges = context;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const span whole = span_of(edges->outputs, role, range, arrays[role]);
        if (whole.end == whole.begin)
            continue;
        for (int tail = 0; tail < 2; tail++) {
            const span edge = held_edge(edges, role, tail), part = overlap(whole, edge);
            memcpy(overlap(edge, whole).data, part.data, (size_t)(part.end - part.begin));
        }
        const span pages = {NULL, edges->cuts[role].own_begin, edges->cuts[role].own_end};
        MGS_TRY(write_span(edges->outputs, role, overlap(whole, pages), error));
    }
    return MGS_OK;
}

mgs_sink mgs_edges_sink(mgs_edges *edges) {
    return (mgs_sink){MGS_SINK_WRITER, split_results, edges};
}

mgs_code mgs_edges_write(const mgs_edges *edges, mgs_range part, mgs_error *error) {
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const span bounds = span_of(edges->outputs, role, part, NULL);
        for (int tail = 0; tail < 2; tail++)
            MGS_TRY(write_span(edges->outputs, role, overlap(held_edge(edges, role, tail), bounds), error));
    }
    return MGS_OK;
}
