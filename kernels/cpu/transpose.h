/* Moves numbers between memory, where each lane has a run of its own, and vectors. Touches only the runs. */
#ifndef MGS_KERNELS_CPU_TRANSPOSE_H
#define MGS_KERNELS_CPU_TRANSPOSE_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/prefetch.h"

/* Transposes the square that PIECE_LANES vectors make in each piece. */
INLINE void transpose_pieces(vector square[PIECE_LANES]) {
    UNROLL
    for (int round = 1; round < PIECE_LANES; round *= 2) {
        vector zipped[PIECE_LANES];
        UNROLL
        for (int64_t i = 0; i < PIECE_LANES / 2; i++) {
            zipped[2 * i] = zip_low(square[i], square[i + PIECE_LANES / 2]);
            zipped[2 * i + 1] = zip_high(square[i], square[i + PIECE_LANES / 2]);
        }
        UNROLL
        for (int i = 0; i < PIECE_LANES; i++)
            square[i] = zipped[i];
    }
}

/* to[e][lane] = runs[lane][at + e] for e < width, a multiple of PIECE_LANES up to LANES. The loads do the
 * moves across pieces. A run's loads are kept together, since all runs may compete for one set of the cache.
 */
INLINE void gather_tile(const real *const runs[LANES], int64_t at, int width, vector *to) {
    UNROLL
    for (int i = 0; i < PIECE_LANES; i++) {
        UNROLL
        for (int e = 0; e < width; e += PIECE_LANES) {
            piece pieces[PIECES];
            UNROLL
            for (int p = 0; p < PIECES; p++)
                pieces[p] = load_piece(runs[p * PIECE_LANES + i] + at + e);
            to[e + i] = join(pieces);
        }
    }
    UNROLL
    for (int e = 0; e < width; e += PIECE_LANES)
        transpose_pieces(to + e);
}

/* The reverse of gather_tile. Overwrites `from`. */
INLINE void scatter_tile(real *const runs[LANES], int64_t at, int width, vector *from) {
    UNROLL
    for (int e = 0; e < width; e += PIECE_LANES)
        transpose_pieces(from + e);
    UNROLL
    for (int i = 0; i < PIECE_LANES; i++) {
        UNROLL
        for (int e = 0; e < width; e += PIECE_LANES) {
            piece pieces[PIECES];
            split(from[e + i], pieces);
            UNROLL
            for (int p = 0; p < PIECES; p++)
                memcpy(runs[p * PIECE_LANES + i] + at + e, &pieces[p], sizeof(piece));
        }
    }
}

/* For each real number of a matrix in `layout`, its vector among rows of `stride` packs, from pack `first`
 * on. */
NOINLINE void fill_slots(mgs_layout layout, int rows, int columns, int stride, int first, int32_t *slots) {
    const bool row_major = layout == MGS_ROW_MAJOR;
    const int lines = row_major ? rows : columns, length = row_major ? columns : rows;
    const int between = row_major ? stride : 1, along = row_major ? 1 : stride;
    for (int line = 0; line < lines; line++)
        for (int i = 0; i < length; i++)
            for (int part = 0; part < PARTS; part++)
                *slots++ = (first + line * between + i * along) * PARTS + part;
}

/* Steps of the prefetcher for each LANES numbers of a run. */
enum { GATHER_STEPS = (LANES * VECTOR_BYTES / LINE_BYTES + 3) / 4 };

/* to[slots[e]][lane] = runs[lane][e] for e < length. A ragged end overlaps the tile before it. */
static void gather_runs(const real *const runs[LANES], int length, const int32_t *slots, vector *to,
                        prefetcher *ahead) {
    vector tile[LANES];
    int at = 0;
    for (; at + LANES <= length; at += LANES) {
        gather_tile(runs, at, LANES, tile);
        prefetch_steps(ahead, GATHER_STEPS);
        UNROLL
        for (int e = 0; e < LANES; e++)
            to[slots[at + e]] = tile[e];
    }
    for (; at < length && length >= PIECE_LANES; at += PIECE_LANES) {
        at = at + PIECE_LANES <= length ? at : length - PIECE_LANES;
        gather_tile(runs, at, PIECE_LANES, tile);
        UNROLL
        for (int e = 0; e < PIECE_LANES; e++)
            to[slots[at + e]] = tile[e];
    }
    for (; at < length; at++)
        for (int lane = 0; lane < LANES; lane++)
            to[slots[at]][lane] = runs[lane][at];
}

INLINE void find_adjacent_runs(const real *from, int length, const real *runs[LANES]) {
    UNROLL
    for (int64_t lane = 0; lane < LANES; lane++)
        runs[lane] = from + lane * length;
}

/* gather_runs for runs that lie end to end. */
static void gather_adjacent(const real *from, int length, const int32_t *slots, vector *to,
                            prefetcher *ahead) {
    const real *runs[LANES];
    find_adjacent_runs(from, length, runs);
    gather_runs(runs, length, slots, to, ahead);
}

static void scatter_runs(real *const runs[LANES], int length, const int32_t *slots, const vector *from) {
    int at = 0;
    for (; at < length && length >= PIECE_LANES; at += PIECE_LANES) {
        vector tile[PIECE_LANES];
        at = at + PIECE_LANES <= length ? at : length - PIECE_LANES;
        UNROLL
        for (int e = 0; e < PIECE_LANES; e++)
            tile[e] = from[slots[at + e]];
        scatter_tile(runs, at, PIECE_LANES, tile);
    }
    for (; at < length; at++)
        for (int lane = 0; lane < LANES; lane++)
            runs[lane][at] = from[slots[at]][lane];
}

static void scatter_adjacent(real *to, int length, const int32_t *slots, const vector *from) {
    real *runs[LANES];
    for (int64_t lane = 0; lane < LANES; lane++)
        runs[lane] = to + lane * length;
    scatter_runs(runs, length, slots, from);
}

/* Runs up to this length that lie end to end are cheaper to permute than to transpose. */
enum { SHORT_RUN = PIECES > 2 ? 4 : PIECES > 1 ? 3 : PIECE_LANES - 1 };

/* Lane i takes number places[i] of two to four vectors. */
INLINE vector permute_several(const vector *from, int vectors, words places) {
    const vector early = permute_two(from[0], from[1], places);
    if (vectors == 2)
        return early;
    const vector last = from[vectors - 1];
    return choose(greater(places, splat_word(2 * LANES - 1)),
                  vectors == 3 ? permute(last, places) : permute_two(from[2], last, places), early);
}

/* Runs of two can leave the moves across pieces to the loads and stores, which pays where pieces are few. */
enum { ZIPS_PAIRS = PIECES <= 2 };

INLINE void gather_pairs(const real *from, vector to[2]) {
    UNROLL
    for (int64_t e = 0; e < 2; e++) {
        piece pieces[PIECES];
        UNROLL
        for (int64_t p = 0; p < PIECES; p++)
            pieces[p] = load_piece(from + (2 * p + e) * PIECE_LANES);
        to[e] = join(pieces);
    }
    UNROLL
    for (int round = 1; round < PIECE_LANES; round *= 2) {
        const vector low = zip_low(to[0], to[1]);
        to[1] = zip_high(to[0], to[1]);
        to[0] = low;
    }
}

INLINE void scatter_pairs(real *to, const vector from[2]) {
    piece low[PIECES], high[PIECES];
    split(zip_low(from[0], from[1]), low);
    split(zip_high(from[0], from[1]), high);
    UNROLL
    for (int64_t p = 0; p < PIECES; p++) {
        memcpy(to + 2 * p * PIECE_LANES, &low[p], sizeof(piece));
        memcpy(to + (2 * p + 1) * PIECE_LANES, &high[p], sizeof(piece));
    }
}

/* to[e][lane] = from[lane * length + e], for a length known when compiling. */
INLINE void gather_packed(const real *from, int length, vector *to) {
    if (length == 1) {
        to[0] = load_vector(from);
        return;
    }
    if (length == 2 && ZIPS_PAIRS) {
        gather_pairs(from, to);
        return;
    }
    if (length <= SHORT_RUN) {
        vector loaded[SHORT_RUN];
        UNROLL
        for (int64_t v = 0; v < length; v++)
            loaded[v] = load_vector(from + v * LANES);
        UNROLL
        for (int e = 0; e < length; e++)
            to[e] = permute_several(loaded, length, lane_numbers() * length + e);
        return;
    }
    const real *runs[LANES];
    find_adjacent_runs(from, length, runs);
    UNROLL
    for (int at = 0; at + PIECE_LANES <= length; at += PIECE_LANES)
        gather_tile(runs, at, PIECE_LANES, to + at);
    if (length % PIECE_LANES != 0)
        gather_tile(runs, length - PIECE_LANES, PIECE_LANES, to + length - PIECE_LANES);
}

INLINE void scatter_packed(real *to, int length, const vector *from) {
    if (length == 1) {
        store_vector(to, from[0]);
        return;
    }
    if (length == 2 && ZIPS_PAIRS) {
        scatter_pairs(to, from);
        return;
    }
    if (length <= SHORT_RUN) {
        UNROLL
        for (int64_t v = 0; v < length; v++) {
            const words place = lane_numbers() + (word)v * LANES;
            store_vector(to + v * LANES,
                         permute_several(from, length, place % length * LANES + place / length));
        }
        return;
    }
    real *runs[LANES];
    UNROLL
    for (int64_t lane = 0; lane < LANES; lane++)
        runs[lane] = to + lane * length;
    UNROLL
    for (int next = 0; next < length; next += PIECE_LANES) {
        const int at = next + PIECE_LANES <= length ? next : length - PIECE_LANES;
        vector tile[PIECE_LANES];
        UNROLL
        for (int e = 0; e < PIECE_LANES; e++)
            tile[e] = from[at + e];
        scatter_tile(runs, at, PIECE_LANES, tile);
    }
}

#endif
