#include "mpi/distribute/edges.h"

#include <string.h>

static int64_t held_bytes(const mgs_cut *cut) {
    return (cut->own_begin - cut->begin) + (cut->end - cut->own_end);
}

static int64_t offset_of(const mgs_output *output, int64_t system) {
    return output->data_offset + system * output->system_bytes;
}

mgs_edges mgs_edges_of(const mgs_output *outputs, mgs_range range, bool writes_pages) {
    mgs_edges edges = {.outputs = outputs, .range = range};
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        const int64_t begin = offset_of(&outputs[i], range.first),
                      end = offset_of(&outputs[i], range.first + range.count);
        mgs_cut cut = {begin, mgs_round_up(begin, MGS_PAGE_BYTES), end - end % MGS_PAGE_BYTES, end};
        if (!writes_pages || cut.own_begin >= cut.own_end)
            cut.own_begin = cut.own_end = end;
        edges.cuts[i] = cut;
        edges.bytes += held_bytes(&cut);
    }
    return edges;
}

/* Some bytes of a file, at hand in memory. */
typedef struct piece {
    const char *data;
    int64_t begin, end;
} piece;

static piece overlap(piece whole, int64_t begin, int64_t end) {
    begin = mgs_clamp(begin, whole.begin, whole.end);
    return (piece){whole.data + (begin - whole.begin), begin, mgs_clamp(end, begin, whole.end)};
}

static void hold(piece whole, int64_t begin, int64_t end, char *held) {
    const piece part = overlap(whole, begin, end);
    if (part.end > part.begin)
        memcpy(held + (part.begin - begin), part.data, (size_t)(part.end - part.begin));
}

static mgs_code write_piece(const mgs_output *output, piece part, mgs_error *error) {
    return mgs_file_write_at(output->partial_file.fd, output->partial_file.path, part.data,
                             part.end - part.begin, part.begin, error);
}

static mgs_code split_results(void *context, mgs_range range, void *const arrays[MGS_ROLES],
                              mgs_error *error) {
    const mgs_edges *edges = context;
    char *held = edges->held;
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        const mgs_output *output = &edges->outputs[i];
        const mgs_cut *cut = &edges->cuts[i];
        const piece whole = {arrays[mgs_output_role(i)], offset_of(output, range.first),
                             offset_of(output, range.first + range.count)};
        hold(whole, cut->begin, cut->own_begin, held);
        hold(whole, cut->own_end, cut->end, held + (cut->own_begin - cut->begin));
        MGS_TRY(write_piece(output, overlap(whole, cut->own_begin, cut->own_end), error));
        held += held_bytes(cut);
    }
    return MGS_OK;
}

mgs_sink mgs_edges_sink(mgs_edges *edges) {
    bool wanted = false;
    for (int i = 0; i < MGS_OUTPUTS; i++)
        wanted |= edges->cuts[i].end > edges->cuts[i].begin;
    return (mgs_sink){
        .kind = wanted ? MGS_SINK_WRITER : MGS_SINK_NONE, .write = split_results, .context = edges};
}

mgs_code mgs_edges_write_part(const mgs_edges *edges, mgs_range part, mgs_error *error) {
    const char *held = edges->held;
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        const mgs_output *output = &edges->outputs[i];
        const mgs_cut *cut = &edges->cuts[i];
        const int64_t begin = offset_of(output, part.first), end = offset_of(output, part.first + part.count);
        const piece head = {held, cut->begin, cut->own_begin};
        const piece tail = {held + (cut->own_begin - cut->begin), cut->own_end, cut->end};
        MGS_TRY(write_piece(output, overlap(head, begin, end), error));
        MGS_TRY(write_piece(output, overlap(tail, begin, end), error));
        held += held_bytes(cut);
    }
    return MGS_OK;
}

mgs_code mgs_edges_hand_over(const mgs_edges *edges, mgs_range part, const mgs_sink *sink, mgs_error *error) {
    const int64_t skipped = part.first - edges->range.first;
    void *arrays[MGS_ROLES] = {0};
    char *held = edges->held;
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        arrays[mgs_output_role(i)] = held + skipped * edges->outputs[i].system_bytes;
        held += held_bytes(&edges->cuts[i]);
    }
    return sink->write(sink->context, part, arrays, error);
}
