#include "tests/support/environment.hpp"

#include <algorithm>
#include <clocale>
#include <fstream>
#include <glob.h>
#include <random>
#include <vector>

extern "C" {
#include "config/arguments.h"
#include "config/value.h"
}

namespace {

using mgs_test::contains;

template <class Write> std::string captured(Write write) {
    char *data = nullptr;
    size_t size = 0;
    FILE *stream = open_memstream(&data, &size);
    write(stream);
    fclose(stream);
    std::string text(data, size);
    free(data);
    return text;
}

std::string content_of(const std::string &path) {
    std::ostringstream content;
    content << std::ifstream(path).rdbuf();
    return content.str();
}

class Config : public testing::Test {
  protected:
    void SetUp() override {
        mgs_config_defaults(&config);
    }

    mgs_code read(std::string text, mgs_identity identity = {0, 0, "gpu07.example.org"}) {
        mgs_config_defaults(&config);
        mgs_bytes content{text.data(), static_cast<int64_t>(text.size())};
        return mgs_config_apply_file(&config, "job.conf", &content, &identity, &error);
    }

    mgs_code command(const std::vector<const char *> &words, const char *const *extra_flags = nullptr) {
        MGS_TRY(mgs_arguments_parse(words.size(), const_cast<char *const *>(words.data()), extra_flags,
                                    &arguments, &error));
        return mgs_arguments_apply(&arguments, &config, &error);
    }

    std::string printed() const {
        return captured([this](FILE *stream) { mgs_config_write(&config, stream); });
    }

    void expect_refusal(mgs_code code, const std::string &message) const {
        EXPECT_EQ(code, MGS_INVALID) << message;
        EXPECT_TRUE(contains(error.message, message)) << error.message << "\nlacks: " << message;
    }

    mgs_config config{};
    mgs_arguments arguments{};
    mgs_error error{};
};

TEST_F(Config, Defaults) {
    for (int i = 0; i < mgs_option_count; i++)
        ASSERT_OK(mgs_config_set(&config, mgs_option_table[i].key, mgs_option_table[i].initial, &error));
    const mgs_job_options &job = config.job;
    const mgs_execution_options &execution = config.execution;
    EXPECT_TRUE(job.n == MGS_UNSET && job.batch == MGS_UNSET && job.nrhs == 1 && job.dtype == MGS_FLOAT64);
    EXPECT_TRUE(job.cond == 1e6 && job.tolerance == 16 && job.verify == MGS_VERIFY_ALL && job.verbose == 1);
    EXPECT_TRUE(execution.gpu_ratio == -1 && execution.weight == 1 && execution.threads == MGS_UNSET);
    EXPECT_TRUE(execution.stream_mode == MGS_STREAMS_DEDICATED_MULTI && config.placement.bind);
}

TEST_F(Config, ChoicesAreInTheOrderOfTheirEnums) {
    ASSERT_OK(read(R"(batch_axis: "last"; dtype: "complex64"; generator: "dominant"; verify: "sample"
        backend: "cuda"; stream_mode: "dedicated_multi"; distribution: "scatter"; schedule: "static"
        memory_policy: "interleave"; tune: "off")"));
    const mgs_job_options &job = config.job;
    EXPECT_TRUE(job.batch_axis == MGS_AXIS_LAST && job.dtype == MGS_COMPLEX64);
    EXPECT_TRUE(job.generator == MGS_GENERATOR_DOMINANT && job.verify == MGS_VERIFY_SAMPLE);
    EXPECT_TRUE(job.distribution == MGS_DISTRIBUTION_SCATTER && job.schedule == MGS_SCHEDULE_STATIC);
    EXPECT_TRUE(config.execution.backend == MGS_BACKEND_CUDA && config.execution.tune == MGS_TUNE_OFF);
    EXPECT_EQ(config.execution.stream_mode, MGS_STREAMS_DEDICATED_MULTI);
    EXPECT_EQ(config.placement.memory_policy, MGS_MEMORY_INTERLEAVE);
}

TEST_F(Config, FilesAreReadAsMeant) {
    const char *const cases[][2] = {{"batch: 5000000000", "batch: 5000000000L"},
                                    {"batch: 5000000000L;", "batch: 5000000000L"},
                                    {"seed: 9223372036854775807", "seed: 9223372036854775807L"},
                                    {"seed: 0xFFFFFFFF", "seed: 4294967295L"},
                                    {"batch: 1e6", "batch: 1000000"},
                                    {"batch: \"12\"", "batch: 12"},
                                    {"tolerance: 8", "tolerance: 8.0"},
                                    {"cond: 10000000000", "cond: 10000000000.0"},
                                    {"weight = .25;", "weight: 0.25"},
                                    {"gpu_ratio: 0.5 gpu_ratio: -1", "gpu_ratio: \"auto\""},
                                    {"backend: \"CPU\"", "backend: \"cpu\""},
                                    {"chunk: \"16M\"", "chunk: 16777216"},
                                    {"device_memory: \"1.5 GiB\"", "device_memory: 1610612736"},
                                    {"bind: FALSE", "bind: false"},
                                    {"allow_flagged: 1", "allow_flagged: true"},
                                    {"devices: 1", "devices: \"1\""},
                                    {"cores: [0,\n2]", "cores: \"0,2\""},
                                    {"\xef\xbb\xbfn:\t3\r\nm: 4\r\n", "n: 3\nm: 4"},
                                    {"# old line ends\rn: 3\rm: 4", "n: 3\nm: 4"},
                                    {"n: 3 # with no last newline", "n: 3"},
                                    {"n: 3, m = 4; /* n: 5\n\" */ // n: 6", "n: 3\nm: 4"},
                                    {"n:\u00a03\u00a0# pasted", "n: 3"},
                                    {"n: 3\nn: 4", "n: 4"},
                                    {"n =\n  3;", "n: 3"},
                                    {"rhs: \"a#b//c/*d: \\\"e\"\n \".npy\"", "rhs: \"a#b//c/*d: \\\"e.npy\""},
                                    {"", "verbose: 1"}};
    for (const auto &[text, expected] : cases) {
        ASSERT_OK(read(text));
        EXPECT_TRUE(contains(printed(), std::string("\n") + expected + "\n")) << text << "\n" << printed();
    }
}

TEST_F(Config, MistakesNameFileLineAndCure) {
    const char *const cases[][2] = {
        {"n: 3\n\nthraeds: 4", "job.conf:3: unknown key 'thraeds'; the nearest is 'threads'"},
        {"tol: 4", "the nearest is 'tolerance'"},
        {"GPU-ratio: 1", "the nearest is 'gpu_ratio'"},
        {"/* a\nb */ backend: cpu", "job.conf:2: the value needs double quotes: write backend: \"cpu\""},
        {"backend: 'cpu'", "write backend: \"cpu\""},
        {"matrices: data/A.npy", "write matrices: \"data/A.npy\""},
        {"rhs: \u201cb.npy\u201d", "write rhs: \"b.npy\""},
        {"chunk: 16M", "write chunk: \"16M\""},
        {"cores: 0-3", "write cores: \"0-3\""},
        {"backend: cdua", "the nearest is \"cuda\""},
        {"operation: \"invert\"", "the nearest is \"inverse\""},
        {"n: 1025", "n must be a whole number from 1 to 1024, or auto, not '1025'"},
        {"n: 4294967298", "not '4294967298'"},
        {"batch: 9223372036854775808", "batch must be a whole number"},
        {"batch: 1.5", "batch must be a whole number"},
        {"batch: 1,000", "not '1,000'"},
        {"threads: -1", "threads must be"},
        {"tolerance: \"nan\"", "tolerance must be"},
        {"cond: 1e999", "cond must be"},
        {"gpu_ratio: -1.5", "gpu_ratio must be"},
        {"chunk: \"16X\"", "chunk must be"},
        {"cores: \"3-1\"", "cores must be"},
        {"cores: \"GPU-1\"", "cores must be"},
        {"solution: 5", "path in double quotes"},
        {"n: { a: 1 }", "n must be"},
        {"n:\nbatch: 4", "job.conf:1: n has no value"},
        {"n: 3\nbatch 4", "job.conf:2: expected a setting"},
        {"rhs: \"b.npy\nstatus: \"s\"", "job.conf:1: a closing quote is missing"},
        {"rhs: \"b\" c", "syntax error in the value of rhs"},
        {"n: 3\n/* never closed\nbatch: 4", "job.conf:2: the comment opened by /* is never closed"},
        {"@include \"/\"", "@include is not supported"},
        {"cores: [\n@include \"/\"\n]", "@include is not supported"},
        {"!%0,0 threads: 1", "job.conf:1: selector '!%0,0' needs a divisor"},
        {"!%2,2 threads: 1", "needs a divisor"},
        {"!#x threads: 1", "needs a list of ranks"},
        {"!X1 threads: 1", "unknown selector '!X1'"},
        {"!#0\nthreads: 1", "must be followed by a setting"},
        {"!#9 n: 4", "n describes the whole job"},
        {"\n!Nelsewhere threads: 0", "job.conf:2: threads must be"},
        {"new_key: 1\nconfig_version: 2", "job.conf:2: config_version 2 needs a newer mgsolve"}};
    for (const auto &[text, message] : cases)
        expect_refusal(read(text), message);
    expect_refusal(read("cores: [" + std::string(900000, '\n') + " \t@include]"), "@include is not");
    expect_refusal(read(std::string("n\0:\0", 4)), "not a text file");
    expect_refusal(read("rhs: \"" + std::string(5000, 'x') + "\""), "longer than the limit");
}

TEST_F(Config, SelectorsFollowPlainLinesTopToBottom) {
    const std::string text = "!%2,1 threads: 2\n"
                             "!#3-4,9 threads: 3 # a comment\n"
                             "!L2 threads: 4; streams: 4\n"
                             "!Ngpu0* threads: 5\n"
                             "!Ngpu07 threads: 6\n"
                             "threads: 1\n";
    const std::pair<mgs_identity, int> cases[] = {{{0, 0, "cpu"}, 1},   {{1, 0, "cpu"}, 2},
                                                  {{3, 0, "cpu"}, 3},   {{9, 2, "cpu"}, 4},
                                                  {{1, 0, "gpu01"}, 5}, {{1, 0, "GPU07.example.org"}, 6}};
    for (const auto &[identity, threads] : cases) {
        ASSERT_OK(read(text, identity));
        EXPECT_EQ(config.execution.threads, threads);
        EXPECT_EQ(config.execution.streams, threads == 4 ? 4 : MGS_UNSET);
    }
}

TEST_F(Config, ScrambledFilesAreReadOrRefusedWithALine) {
    const char *const pieces[] = {"n", "rhs", "cores", ":", "=",  "\"", "\\", "3",  "\n", " ", ";", ",",
                                  "[", "]",   "{",     "!", "#0", "%",  "/*", "*/", "\r", "@", "L", "-"};
    std::mt19937 random(1);
    for (int trial = 0; trial < 20000; trial++) {
        std::string text = trial % 2 ? "cores:" : "";
        for (int count = 1 + random() % 10; count--;)
            text += pieces[random() % std::size(pieces)];
        mgs_code code = read(text);
        ASSERT_TRUE(code == MGS_OK || (code == MGS_INVALID && contains(error.message, "job.conf:"))) << text;
    }
}

TEST_F(Config, EnvironmentThenCommandLineWin) {
    ASSERT_OK(read("!#0 threads: 2\nstreams: 2\nweight: 2"));
    const char *const variables[][2] = {
        {"MGSOLVE_THREADS", "3"}, {"MGSOLVE_STREAMS", "3"}, {"MGSOLVE_WEIGHT", ""}, {"MGSOLVE_MPI", "OFF"}};
    for (const auto &[name, value] : variables)
        setenv(name, value, 1);
    EXPECT_EQ(mgs_config_apply_environment(&config, &error), MGS_OK);
    EXPECT_EQ(command({"--streams", "4"}), MGS_OK);
    EXPECT_TRUE(config.execution.weight == 2 && config.execution.threads == 3 &&
                config.execution.streams == 4);
    setenv("MGSOLVE_THREADS", "many", 1);
    expect_refusal(mgs_config_apply_environment(&config, &error),
                   "MGSOLVE_THREADS in the environment: threads");
    for (const auto &[name, value] : variables)
        unsetenv(name);
}

TEST_F(Config, CommandLineForms) {
    const char *const extra[] = {"topology", "n", nullptr};
    ASSERT_OK(
        command({"-c", "a.conf", "-A", "a=b.npy", "--gpu-ratio=1", "--allow-flagged", "--no-bind", "--n",
                 "2,4", "--stream_mode", "round_robin", "--dry-run", "-h", "--topology=m.xml", "-o", "-x"},
                extra));
    EXPECT_STREQ(arguments.config_path, "a.conf");
    EXPECT_STREQ(arguments.extra[0], "m.xml");
    EXPECT_STREQ(arguments.extra[1], "2,4");
    EXPECT_TRUE(arguments.dry_run && arguments.help && !arguments.force && !arguments.print_config);
    EXPECT_STREQ(config.job.matrices, "a=b.npy");
    EXPECT_STREQ(config.job.solution, "-x");
    EXPECT_TRUE(config.execution.gpu_ratio == 1 && config.job.allow_flagged && !config.placement.bind);
    EXPECT_TRUE(config.execution.stream_mode == MGS_STREAMS_ROUND_ROBIN && config.job.n == MGS_UNSET);
    ASSERT_OK(command({"--allow-flagged", "false", "--bind=yes", "--gpu-ratio", "-1", "--solution="}));
    EXPECT_TRUE(!config.job.allow_flagged && config.placement.bind && config.execution.gpu_ratio == -1);
    EXPECT_STREQ(config.job.solution, "");
}

TEST_F(Config, CommandLineMistakes) {
    expect_refusal(command({"--gpu-ration", "1"}), "'--gpu-ration'; the nearest is '--gpu-ratio'");
    expect_refusal(command({"--dryrun"}), "'--dry-run'");
    expect_refusal(command({"-batch", "1"}), "'--batch'");
    expect_refusal(command({"-n", "1"}), "'--n'");
    expect_refusal(command({"--no-threads"}), "unknown option");
    expect_refusal(command({"-"}), "unknown option");
    expect_refusal(command({"--report", "--force"}), "--report needs a value");
    expect_refusal(command({"-c"}), "-c needs a value");
    expect_refusal(command({"--force=no"}), "--force takes no value");
    expect_refusal(command({"--n=0", "--n=1"}), "--n: n must be");
    expect_refusal(command({"A.npy"}), "unexpected argument 'A.npy'");
}

TEST_F(Config, RulesAcrossKeys) {
    auto check = [this](const std::vector<const char *> &words, mgs_purpose purpose = MGS_PURPOSE_SOLVE) {
        mgs_config_defaults(&config);
        MGS_TRY(command(words));
        return mgs_config_check(&config, purpose, &error);
    };
    ASSERT_OK(check({"--n=2", "--batch=0"}));
    ASSERT_OK(check({"-A=a", "-b=b", "--n=2", "--n=auto"}));
    ASSERT_OK(check({"-A=a", "-b=b", "--n=2", "--batch=1"}, MGS_PURPOSE_GENERATE));
    ASSERT_OK(check({"-A=a", "--operation=inverse", "--refine=2"}));
    expect_refusal(check({"-A=a", "-b=b", "--operation=inverse"}), "remove rhs");
    expect_refusal(check({"-A=a", "--operation=logdet", "--refine=1"}), "set refine to 0");
    expect_refusal(check({}), "there is no input");
    expect_refusal(check({"--n=2"}), "batch is not given");
    expect_refusal(check({"-A=a"}), "rhs is not given");
    expect_refusal(check({"-A=a", "-b=b", "--batch=1"}),
                   "batch asks for generated input, but matrices names");
    expect_refusal(check({"-A=a", "--n=2", "--batch=1"}, MGS_PURPOSE_GENERATE), "rhs is not given");
}

TEST_F(Config, PrintedConfigurationReadsBack) {
    std::string every_byte = "\\x41 \\n /* ";
    for (int byte = 1; byte < 256; byte++)
        every_byte += static_cast<char>(byte);
    every_byte += '\\';
    ASSERT_OK(command({"-A", every_byte.c_str(), "--cond=1.0000000000000002", "--tolerance=1e-300",
                       "--batch=9007199254740993", "--devices=GPU-5f,1-2"}));
    const std::string first = printed();
    ASSERT_OK(read(first));
    EXPECT_EQ(printed(), first);
    EXPECT_EQ(config.job.matrices, every_byte);
    EXPECT_EQ(config.job.cond, 1.0000000000000002);
    EXPECT_EQ(config.job.batch, 9007199254740993);
}

TEST_F(Config, ADecimalCommaLocaleChangesNothing) {
    // Few machines have such a locale installed, so the test compiles the part it needs.
    mgs_test::Scratch scratch;
    std::string source = scratch.write(
        "source", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n");
    // NOLINTNEXTLINE(cert-env33-c): localedef has no library form. It complains of the missing categories.
    std::ignore = std::system(("localedef -c -i " + source + " " + scratch.path("comma") + " 2>&-").c_str());
    setenv("LOCPATH", scratch.folder().c_str(), 1);
    bool has_comma = std::setlocale(LC_NUMERIC, "comma") && *std::localeconv()->decimal_point == ',';
    unsetenv("LOCPATH");
    if (!has_comma)
        GTEST_SKIP() << "localedef could not make a locale";
    EXPECT_EQ(read("weight: 0.5\nchunk: \"1.5K\""), MGS_OK) << error.message;
    EXPECT_TRUE(contains(printed(), "weight: 0.5\n") && contains(printed(), "chunk: 1536\n"));
    std::setlocale(LC_NUMERIC, "C");
}

TEST_F(Config, EveryKeyHasAValueOfItsType) {
    std::string seen;
    for (int i = 0; i < mgs_option_count; i++)
        seen += std::string(" ") + mgs_option_table[i].key + "=" +
                "TIRB"[mgs_value_get(&mgs_option_table[i], &config).type];
    for (const char *expected : {" dtype=T", " nrhs=I", " cond=R", " bind=B", " threads=T"})
        EXPECT_TRUE(contains(seen, expected)) << seen;
}

TEST_F(Config, HelpListsEveryKey) {
    std::string help =
        captured([](FILE *stream) { mgs_options_write_help(mgs_option_table, mgs_option_count, stream); });
    EXPECT_TRUE(contains(help, "-A, --matrices PATH") && contains(help, "--[no-]allow-flagged")) << help;
    std::replace(help.begin(), help.end(), '-', '_');
    for (int i = 0; i < mgs_option_count; i++)
        EXPECT_TRUE(contains(help, std::string(mgs_option_table[i].key) + " ")) << mgs_option_table[i].key;
}

TEST_F(Config, ReferencePageIsCurrent) {
    const std::string page = content_of(PROJECT_FOLDER "/docs/configuration.md"), heading = "\n## Keys\n";
    const std::string current =
        page.substr(0, page.find(heading)) + heading + captured(mgs_config_write_reference);
    std::ofstream(BUILD_FOLDER "/configuration.md") << current;
    EXPECT_TRUE(page == current) << "to update it: cp " BUILD_FOLDER "/configuration.md " PROJECT_FOLDER
                                    "/docs";
}

TEST_F(Config, EverySampleIsAJob) {
    glob_t samples;
    ASSERT_EQ(glob(PROJECT_FOLDER "/config/*.conf", 0, nullptr, &samples), 0);
    for (size_t i = 0; i < samples.gl_pathc; i++) {
        EXPECT_EQ(read(content_of(samples.gl_pathv[i])), MGS_OK) << samples.gl_pathv[i] << error.message;
        EXPECT_EQ(mgs_config_check(&config, MGS_PURPOSE_SOLVE, &error), MGS_OK) << samples.gl_pathv[i];
    }
    globfree(&samples);
}

} // namespace
