#include "mpi/distribute/edges.h"

#include "base/sizes.h"

#include <string.h>

/* Some bytes of a file, at hand in memory. */
typedef struct piece {
    char *data;
    int64_t begin, end;
} piece;

static piece piece_of(const mgs_file_layout *outputs, mgs_role role, mgs_range range, void *data) {
    const int64_t begin = outputs->offset[role] + range.first * outputs->system_bytes[role];
    return (piece){data, begin, begin + range.count * outputs->system_bytes[role]};
}

mgs_edges mgs_edges_of(const mgs_file_layout *outputs, mgs_range range, bool writes_pages) {
    mgs_edges edges = {.outputs = outputs, .range = range};
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const piece all = piece_of(outputs, role, range, NULL);
        mgs_cut cut = {all.begin, mgs_round_up(all.begin, MGS_PAGE_BYTES), all.end - all.end % MGS_PAGE_BYTES,
                       all.end, edges.bytes};
        if (!writes_pages || cut.own_begin >= cut.own_end)
            cut.own_begin = cut.own_end = all.end;
        edges.cuts[role] = cut;
        edges.bytes += (cut.own_begin - cut.begin) + (cut.end - cut.own_end);
    }
    return edges;
}

static piece held_edge(const mgs_edges *edges, mgs_role role, bool tail) {
    const mgs_cut *cut = &edges->cuts[role];
    char *head = edges->held + cut->held_at;
    return tail ? (piece){head + (cut->own_begin - cut->begin), cut->own_end, cut->end}
                : (piece){head, cut->begin, cut->own_begin};
}

static piece overlap(piece whole, piece bounds) {
    const int64_t begin = mgs_clamp(bounds.begin, whole.begin, whole.end);
    return (piece){whole.data + (begin - whole.begin), begin, mgs_clamp(bounds.end, begin, whole.end)};
}

static mgs_code write_piece(const mgs_file_layout *outputs, mgs_role role, piece part, mgs_error *error) {
    return part.end > part.begin
               ? outputs->write(outputs->context, role, part.data, part.end - part.begin, part.begin, error)
               : MGS_OK;
}

static mgs_code split_results(void *context, mgs_range range, void *const arrays[MGS_ROLES],
                              mgs_error *error) {
    const mgs_edges *edges = context;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const piece whole = piece_of(edges->outputs, role, range, arrays[role]);
        if (whole.end == whole.begin)
            continue;
        for (int tail = 0; tail < 2; tail++) {
            const piece edge = held_edge(edges, role, tail), part = overlap(whole, edge);
            memcpy(overlap(edge, whole).data, part.data, (size_t)(part.end - part.begin));
        }
        const piece pages = {NULL, edges->cuts[role].own_begin, edges->cuts[role].own_end};
        MGS_TRY(write_piece(edges->outputs, role, overlap(whole, pages), error));
    }
    return MGS_OK;
}

mgs_sink mgs_edges_sink(mgs_edges *edges) {
    bool wanted = false;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        wanted |= edges->outputs->system_bytes[role] > 0;
    return (mgs_sink){.kind = wanted ? MGS_SINK_WRITER : MGS_SINK_NONE, split_results, edges};
}

mgs_code mgs_edges_write_part(const mgs_edges *edges, mgs_range part, const mgs_sink *whole,
                              mgs_error *error) {
    void *arrays[MGS_ROLES];
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const piece bounds = piece_of(edges->outputs, role, part, NULL);
        arrays[role] = overlap(held_edge(edges, role, false), bounds).data;
        for (int tail = 0; tail < 2 && !whole; tail++)
            MGS_TRY(write_piece(edges->outputs, role, overlap(held_edge(edges, role, tail), bounds), error));
    }
    return whole && whole->write ? whole->write(whole->context, part, arrays, error) : MGS_OK;
}
