/* LU of one matrix, with vectors along its rows. Columns are halved recursively down to a panel, which is
 * transposed and factored with vectors along its columns. Rows never move: only their pointers do. */
#ifndef MGS_KERNELS_CPU_LU_BLOCKED_FACTOR_H
#define MGS_KERNELS_CPU_LU_BLOCKED_FACTOR_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/transpose.h"
#include "kernels/cpu/workspace.h"

enum {
    PANEL = LANES > 8 ? LANES : 8,
    TILE_ROWS = REGISTERS == 32 && !IS_COMPLEX ? 8 : 4, /* divides PANEL */
    TILE_PACKS = !IS_COMPLEX ? 3 : REGISTERS / 16,
    MAX_DEPTH = 128 /* keeps a strip of U in the first-level cache */
};

typedef struct blocked_matrix {
    int n;
    int packs;      /* of a row of A, padded to whole panels; a strip of b follows them */
    int64_t stride; /* in packs */
    pack *entries;  /* n rows in the caller's order, then one of zeros that stands in for all padding rows */
    pack **rows;    /* in pivot order, with padding */
    int32_t *origin, *place; /* the caller's row at each place in `rows`, and the reverse */
    word *tags;              /* for each place; negative once used, and for padding */
    real *reciprocals;       /* of the pivots, parts adjacent */
    pack *panel;             /* PANEL columns for each LANES rows */
    pack *strip;             /* rows of U, y or x in pivot order, TILE_PACKS apart */
    bool large;              /* too large for the second-level cache */
    prefetcher ahead;
} blocked_matrix;

/* The entry in `column` of a row, in every lane. */
INLINE pack splat_entry(const pack *row, unsigned column) {
    return splat_pack((const real *)row + column + (IS_COMPLEX ? column / LANES * LANES : 0), LANES);
}

static void panel_load(const blocked_matrix *m, int first, int blocks) {
    for (int64_t block = 0; block < blocks; block++) {
        const real *runs[LANES];
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            runs[lane] = (const real *)(m->rows[first + block * LANES + lane] + first / LANES);
        for (int64_t v = 0; v < PANEL / LANES * PARTS; v++) {
            pack *to = m->panel + block * PANEL + v / PARTS * LANES;
            vector tile[LANES];
            gather_tile(runs, v * LANES, LANES, tile);
            UNROLL
            for (int j = 0; j < LANES; j++)
                to[j].part[v % PARTS] = tile[j];
        }
    }
}

/* Transposes the same way as panel_load, which stores whole vectors. */
static void panel_store(const blocked_matrix *m, int first, int blocks) {
    for (int64_t block = 0; block < blocks; block++) {
        pack *const *rows = m->rows + first + block * LANES;
        for (int64_t v = 0; v < PANEL / LANES * PARTS; v++) {
            const pack *from = m->panel + block * PANEL + v / PARTS * LANES;
            const real *runs[LANES];
            vector tile[LANES];
            UNROLL
            for (int j = 0; j < LANES; j++)
                runs[j] = (const real *)&from[j].part[v % PARTS];
            gather_tile(runs, 0, LANES, tile);
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                ((vector *)(rows[lane] + first / LANES))[v] = tile[lane];
        }
    }
}

static void move_pivot_up(const blocked_matrix *m, int k, int32_t origin) {
    const int32_t from = m->place[origin], displaced = m->origin[k];
    pack *row = m->rows[from];
    m->rows[from] = m->rows[k];
    m->origin[from] = displaced;
    m->tags[from] = m->tags[k];
    m->place[displaced] = from;
    m->rows[k] = row;
    m->origin[k] = origin;
    m->place[origin] = k;
}

/* Used rows stay where they are until the end, with a multiplier of zero. Returns false at a pivot that is
 * not a normal number. */
static bool panel_factor(blocked_matrix *m, int first) {
    const int blocks = (m->n - first + LANES - 1) / LANES, width = (int)smaller(PANEL, m->n - first);
    words *tags = (words *)(m->tags + first);
    pack *panel = m->panel;
    int32_t pivots[PANEL];
    prefetcher ahead = m->ahead;
    panel_load(m, first, blocks);

    words best = splat_word(-1);
    for (int64_t block = 0; block < blocks; block++)
        best = larger_key(best, pivot_key(panel[block * PANEL], tags[block]));
    for (int k = 0; k < width; k++) {
        best = largest_key(best);
        const words pivot_tag = best & row_tag(0);
        pivots[k] = MGS_ROW_TAG_MASK - (int32_t)(pivot_tag[0] >> KEY_SHIFT);
        const unsigned place = m->place[pivots[k]] - first;
        const real *u = (const real *)(panel + (size_t)(place / LANES) * PANEL) + place % LANES;
        const pack pivot = splat_pack(u + (int64_t)k * PARTS * LANES, LANES), r = reciprocal(pivot);
        const word exponent = best[0] & EXPONENT_BITS;
        if (exponent == 0 || exponent == EXPONENT_BITS)
            return false;
        UNROLL
        for (int part = 0; part < PARTS; part++)
            m->reciprocals[(first + k) * PARTS + part] = r.part[part][0];

        /* The next column comes first, so that its search overlaps the other columns' updates. */
        const int next = k + 1 < width ? k + 1 : k;
        const pack u_next = splat_pack(u + (int64_t)next * PARTS * LANES, LANES);
        best = splat_word(-1);
        for (int64_t block = 0; block < blocks; block++) {
            pack *columns = panel + block * PANEL;
            const words tag = tags[block] =
                choose_words(equal(tags[block], pivot_tag), splat_word(-1), tags[block]);
            const mask unused = greater(tag, splat_word(-1));
            const pack l = choose_pack(unused, product(columns[k], r), zero_pack());
            columns[k] = choose_pack(unused, l, columns[k]);
            if (next == k)
                continue;
            columns[next] = minus_product(columns[next], l, u_next);
            best = larger_key(best, pivot_key(columns[next], tag));
            for (int64_t j = k + 2; j < width; j++) {
                columns[j] = minus_product(columns[j], l, splat_pack(u + j * PARTS * LANES, LANES));
                prefetch_step(&ahead);
            }
        }
    }
    m->ahead.next = ahead.next;
    panel_store(m, first, blocks);
    for (int k = 0; k < width; k++)
        move_pivot_up(m, first + k, pivots[k]);
    return true;
}

typedef struct tile {
    pack at[TILE_ROWS][TILE_PACKS];
} tile;

/* tile -= (column k of `rows`) u */
INLINE void tile_update(tile *c, pack *const rows[TILE_ROWS], unsigned k, const pack *u, int width) {
    pack loaded[TILE_PACKS];
    UNROLL
    for (int j = 0; j < width; j++)
        loaded[j] = held_pack(u[j]);
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        const pack l = splat_entry(rows[i], k);
        UNROLL
        for (int j = 0; j < width; j++)
            c->at[i][j] = minus_product(c->at[i][j], l, loaded[j]);
    }
}

/* Applies pivots first .. last - 1 to `width` packs from `column` on. Their own rows also go to m->strip. */
INLINE void eliminate_strip(blocked_matrix *m, int first, int last, int column, int width) {
    pack *strip = m->strip;
    prefetcher ahead = m->ahead;
    for (int top = first, n = m->n; top < n; top += TILE_ROWS) {
        pack *rows[TILE_ROWS];
        tile c;
        UNROLL
        for (int i = 0; i < TILE_ROWS; i++) {
            rows[i] = m->rows[top + i];
            UNROLL
            for (int j = 0; j < width; j++)
                c.at[i][j] = rows[i][column + j];
        }
        if (top + TILE_ROWS < n && m->large) { /* the sums begin with the tile, so it must not be late */
            UNROLL
            for (int i = 0; i < TILE_ROWS; i++)
                prefetch_bytes(m->rows[top + TILE_ROWS + i] + column,
                               sizeof(pack) * width + LINE_BYTES - VECTOR_BYTES);
        }
        const pack *u = strip;
        for (unsigned k = first, end = smaller(top, last); k < end; k++, u += TILE_PACKS) {
            tile_update(&c, rows, k, u, width);
            prefetch_step(&ahead);
        }
        if (top < last) {
            UNROLL
            for (int i = 0; i < TILE_ROWS; i++) {
                UNROLL
                for (int k = 0; k < i; k++) {
                    const pack l = splat_entry(rows[i], top + k);
                    UNROLL
                    for (int j = 0; j < width; j++)
                        c.at[i][j] = minus_product(c.at[i][j], l, c.at[k][j]);
                }
                UNROLL
                for (int j = 0; j < width; j++)
                    strip[(top - first + i) * TILE_PACKS + j] = c.at[i][j];
            }
        }
        UNROLL
        for (int i = 0; i < TILE_ROWS; i++) {
            UNROLL
            for (int j = 0; j < width; j++)
                rows[i][column + j] = c.at[i][j];
        }
    }
    m->ahead.next = ahead.next;
}

static void eliminate(blocked_matrix *m, int first, int last, int column, int end_column) {
    while (column < end_column) {
        const int left = end_column - column;
        const int width = left == 4 && TILE_PACKS == 3 ? 2 : (int)smaller(left, TILE_PACKS); /* not 3 + 1 */
        UNROLL
        for (int fixed = 1; fixed <= TILE_PACKS; fixed++) {
            if (width == fixed)
                eliminate_strip(m, first, last, column, fixed);
        }
        column += width;
    }
}

/* Factors columns first .. last - 1, whole panels that have taken all earlier pivots. */
static bool factor_columns(blocked_matrix *m, int first, int last) {
    while (last - first > PANEL) {
        const int middle = first + (int)smaller(round_up((last - first) / 2, PANEL), MAX_DEPTH);
        if (!factor_columns(m, first, middle))
            return false;
        eliminate(m, first, middle, middle / LANES, last / LANES);
        first = middle;
    }
    return panel_factor(m, first);
}

static bool blocked_factor(blocked_matrix *m) {
    const int n = m->n;
    for (int i = 0; i < n; i++) {
        m->rows[i] = m->entries + i * m->stride;
        m->origin[i] = m->place[i] = i;
        m->tags[i] = row_tag(i);
    }
    for (int i = n; i < m->packs * LANES; i++) {
        m->rows[i] = m->entries + n * m->stride;
        m->tags[i] = -1;
    }
    memset(m->entries + n * m->stride, 0, sizeof(pack) * m->stride);
    return factor_columns(m, 0, m->packs * LANES);
}

#endif
