/* A configuration file. What is accepted must also be written and read back unchanged. */
#include "fuzz/target.h"

#include "config/options.h"

#include <string.h>

/* libconfig 1.5 itself loses the string at which it meets a syntax error. */
const char *__lsan_default_suppressions(void) { // NOLINT: the sanitizer fixes the name
    return "leak:strbuf_append\nleak:libconfig_yylex\n";
}

static bool apply(const mgs_bytes *text, int rank, mgs_config *config) {
    mgs_error error;
    mgs_config_defaults(config);
    const mgs_code code =
        mgs_config_apply_file(config, "file", text, &(mgs_identity){rank, rank % 2, "gpu07"}, &error);
    mgs_fuzz_require(code == MGS_OK || (code == MGS_INVALID && strncmp(error.message, "file:", 5) == 0),
                     "a refusal names the file and the line");
    return code == MGS_OK;
}

static mgs_bytes written(const mgs_config *config) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    mgs_fuzz_require(stream, "there is memory for a configuration");
    mgs_config_write(config, stream);
    fclose(stream);
    return (mgs_bytes){text, (int64_t)size};
}

bool mgs_fuzz_read(const uint8_t *data, int64_t size) {
    const mgs_bytes text = {(void *)data, size};
    mgs_config config;
    const bool accepted = apply(&text, 0, &config);
    mgs_fuzz_require(apply(&text, 3, &config) == accepted, "all ranks judge a file alike");
    if (!accepted)
        return false;
    mgs_error error;
    mgs_config_check(&config, MGS_PURPOSE_SOLVE, &error);

    const mgs_bytes first = written(&config);
    mgs_fuzz_require(apply(&first, 0, &config), "a written configuration can be read");
    const mgs_bytes second = written(&config);
    mgs_fuzz_require(strcmp(first.data, second.data) == 0, "a written configuration keeps its values");
    free(first.data);
    free(second.data);
    return true;
}

void mgs_fuzz_make_seeds(mgs_fuzz_sower *sow) {
    static const char *const seeds[] = {
        "\xef\xbb\xbfmatrices: \"a \\\"b\\\"\\x0a\" \"c.npy\" # note\r\n",
        "rhs = \"b.npy\"; /* a\nnote */ verbose: 2",
        "config_version: 1\nn: 16, batch: 5000000000L\ncond: 1e6 // note\nseed: 0x10\nchunk: \"16M\"\n",
        "!%2,1 exclude_cores: \"8-9,12\"\n!#0-3 weight: 0.5\n!Ngpu0* gpu_ratio: 1.0\n!L1 numa_node: 1\n",
        "devices: [0,\n 1]\ncores: (2, \"4-5\")\nbind: false\nbackend: \"CPU\"\nthreads: \"auto\"\n",
        "devices: \"GPU-12ab,2-3\"\ndtype: \"complex64\"\ntolerance: 8\n"};
    for (int i = 0; i < MGS_COUNT(seeds); i++)
        sow(seeds[i], (int64_t)strlen(seeds[i]));
}
