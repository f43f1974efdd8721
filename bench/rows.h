/* The results as a table and as CSV. Check the streams for errors at the end. */
#ifndef MGS_BENCH_ROWS_H
#define MGS_BENCH_ROWS_H

#include "bench/bench.h"

typedef struct mgs_row {
    const mgs_bench *bench;
    const mgs_bench_case *which;
    const mgs_bench_result *result;
    const mgs_measurement *peers; /* one for each row of mgs_peers */
} mgs_row;

/* Whether the peer in that row of mgs_peers runs beside this level. */
bool mgs_rows_have_peer(const mgs_bench *bench, int peer);
bool mgs_rows_peer_does(const mgs_bench *bench, int peer, int64_t operation);

const char *mgs_rows_backend_name(mgs_bench_backend backend);

void mgs_rows_print_heading(FILE *stream, const mgs_bench *bench);
void mgs_rows_print(FILE *stream, const mgs_row *row);

void mgs_rows_save_heading(FILE *stream);
void mgs_rows_save(FILE *stream, const mgs_row *row);

#endif
