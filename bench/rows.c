#include "bench/rows.h"

#include <inttypes.h>
#include <math.h>

enum { CSV_VERSION = 1 };

/* NaN stands for a figure that was not measured. */
typedef struct figures {
    double nanoseconds, gflops, floor_nanoseconds, floor_share, residual;
} figures;

static double nanoseconds(const mgs_row *row, const mgs_measurement *measurement) {
    return measurement->seconds > 0 ? 1e9 * measurement->seconds / (double)row->which->count : NAN;
}

static double residual(const mgs_measurement *measurement) {
    return measurement->seconds > 0 ? measurement->residual : NAN;
}

static figures work_out(const mgs_row *row) {
    const bool starts_on_device = row->bench->level->start == MGS_START_DEVICE;
    const int sizes = row->which->mixed_sizes ? row->which->mixed_sizes->count : 1;
    double bytes = 0, flops = 0; /* of the mean system */
    for (int i = 0; i < sizes; i++) {
        const mgs_problem problem = mgs_bench_problem(row->which, i);
        bytes += (double)(mgs_problem_input_bytes(&problem) +
                          (starts_on_device ? mgs_problem_output_bytes(&problem) : 0)) /
                 sizes;
        flops += mgs_problem_flops(&problem) / sizes;
    }
    const double ours = nanoseconds(row, &row->result->measurement);
    const double least =
        row->bench->floor_bytes_per_second > 0 ? 1e9 * bytes / row->bench->floor_bytes_per_second : NAN;
    return (figures){ours, flops / ours, least, least / ours, residual(&row->result->measurement)};
}

bool mgs_rows_peer_does(const mgs_bench *bench, int peer, int64_t operation) {
    if (bench->options->shifted || bench->options->mixed)
        return mgs_peers[peer].measure == mgs_plain_measure_peer;
    const unsigned operations = mgs_peers[peer].operations;
    return operations ? operations >> operation & 1 : operation == MGS_OPERATION_SOLVE;
}

bool mgs_rows_have_peer(const mgs_bench *bench, int peer) {
    bool of_use = false;
    for (int i = 0; i < bench->options->operations.count; i++)
        of_use |= mgs_rows_peer_does(bench, peer, bench->options->operations.value[i]);
    const mgs_sweep *wanted = &bench->options->peers;
    for (int i = 0; i < wanted->count; i++)
        if (wanted->value[i] == peer)
            return of_use && (mgs_peers[peer].level ? mgs_peers[peer].level == bench->level
                                                    : bench->level->start == MGS_START_DEVICE);
    return false;
}

const char *mgs_rows_backend_name(mgs_bench_backend backend) {
    return backend == MGS_BENCH_EACH ? "by row" : mgs_bench_backend_names[backend];
}

void mgs_rows_print_heading(FILE *stream, const mgs_bench *bench) {
    char least[48] = "no floor";
    if (bench->floor_bytes_per_second > 0)
        snprintf(least, sizeof least, "floor at %.1f GB/s", bench->floor_bytes_per_second / 1e9);
    fprintf(stream, "%% level %s, backend %s: %s; %s; times in ns a system\n",
            mgs_bench_level_names[bench->level->start], mgs_rows_backend_name(bench->level->backend),
            bench->hardware, least);
    fprintf(stream, "%-10s %-6s %8s %5s %9s %10s %8s %7s", "dtype", "layout", "n", "nrhs", "batch", "mgsolve",
            "GFLOP/s", "floor %");
    for (int peer = 0; mgs_peers[peer].name; peer++)
        if (mgs_rows_have_peer(bench, peer))
            fprintf(stream, " %10s %6s", mgs_peers[peer].name, "ratio");
    fprintf(stream, " %8s %-6s %s\n", "residual", "result", "kernel");
}

static void print_figure(FILE *stream, int width, int digits, double value) {
    if (isnan(value))
        fprintf(stream, " %*s", width, "-");
    else if (value >= pow(10, digits - 1) && value < pow(10, width - 1))
        fprintf(stream, " %*.0f", width, value);
    else
        fprintf(stream, " %*.*g", width, digits, value);
}

void mgs_rows_print(FILE *stream, const mgs_row *row) {
    const mgs_problem *problem = &row->which->problem;
    const figures ours = work_out(row);
    char size[32];
    snprintf(size, sizeof size, "%.0d%s%d", problem->m, problem->m ? "x" : "", problem->n);
    fprintf(stream, "%-10s %-6s %8s %5" PRId64 " %9" PRId64, mgs_dtype_name(problem->dtype),
            mgs_bench_layout_names[problem->layout], size, problem->nrhs, row->which->count);
    print_figure(stream, 10, 4, ours.nanoseconds);
    print_figure(stream, 8, 3, ours.gflops);
    print_figure(stream, 7, 3, 100 * ours.floor_share);
    for (int peer = 0; mgs_peers[peer].name; peer++) {
        if (!mgs_rows_have_peer(row->bench, peer))
            continue;
        print_figure(stream, 10, 4, nanoseconds(row, &row->peers[peer]));
        print_figure(stream, 6, 3, nanoseconds(row, &row->peers[peer]) / ours.nanoseconds);
    }
    print_figure(stream, 8, 2, ours.residual);
    const char *failure = row->result->failure;
    fprintf(stream, " %-6s %s\n", *failure ? "failed" : "ok", row->result->kernel);
    if (*failure)
        fprintf(stream, "%%   %s\n", failure);
}

void mgs_rows_save_heading(FILE *stream) {
    fputs("format,level,backend,hardware,operation,dtype,layout,n,nrhs,batch,kernel,ns,gflops,floor_ns,"
          "floor_share,residual",
          stream);
    for (int peer = 0; mgs_peers[peer].name; peer++)
        fprintf(stream, ",%s_ns,%s_residual", mgs_peers[peer].name, mgs_peers[peer].name);
    fputs(",result,failure,m\n", stream);
}

static void save_text(FILE *stream, const char *text) {
    fputs(",\"", stream);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        fputc(*text, stream);
    }
    fputc('"', stream);
}

static void save_figure(FILE *stream, double value) {
    fputc(',', stream);
    if (!isnan(value))
        fprintf(stream, "%.6g", value);
}

void mgs_rows_save(FILE *stream, const mgs_row *row) {
    const mgs_problem *problem = &row->which->problem;
    const mgs_level *level = row->bench->level;
    const figures ours = work_out(row);
    fprintf(
        stream, "%d,%s,%s", CSV_VERSION, mgs_bench_level_names[level->start],
        mgs_bench_backend_names[level->backend == MGS_BENCH_EACH ? row->result->backend : level->backend]);
    save_text(stream, row->bench->hardware);
    fprintf(stream, ",%s%s%s,%s,%s,%d,%" PRId64 ",%" PRId64, mgs_bench_operation_names[problem->operation],
            row->bench->options->shifted ? "-shifted" : "", row->which->mixed_sizes ? "-mixed" : "",
            mgs_dtype_name(problem->dtype), mgs_bench_layout_names[problem->layout], problem->n,
            problem->nrhs, row->which->count);
    save_text(stream, row->result->kernel);
    save_figure(stream, ours.nanoseconds);
    save_figure(stream, ours.gflops);
    save_figure(stream, ours.floor_nanoseconds);
    save_figure(stream, ours.floor_share);
    save_figure(stream, ours.residual);
    for (int peer = 0; mgs_peers[peer].name; peer++) {
        save_figure(stream, nanoseconds(row, &row->peers[peer]));
        save_figure(stream, residual(&row->peers[peer]));
    }
    fputs(row->result->failure[0] ? ",failed" : ",ok", stream);
    save_text(stream, row->result->failure);
    fprintf(stream, ",%d\n", mgs_problem_rows(problem));
}
