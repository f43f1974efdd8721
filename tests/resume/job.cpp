#include "tests/resume/job.hpp"
#include "tests/support/words.hpp"

#include <cmath>
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

extern "C" {
#include "base/clock.h"
#include "checkpoint/journal.h"
#include "cli/commands.h"
#include "tests/resume/fake_nvml.h"
}

namespace mgs_test {

namespace {

// The counts and the worst residual, without `resumed`, which lies between them.
std::string totals_of(const std::string &report) {
    const size_t counts = report.find("\"solved\""), flagged = report.find("\"first_flagged\"");
    return report.substr(counts, report.find("\"resumed\"") - counts) +
           report.substr(flagged, report.find("\"seconds\"") - flagged);
}

std::string drain(FILE *stream) {
    std::string text(static_cast<size_t>(ftell(stream)), ' ');
    text.resize(fseek(stream, 0, SEEK_SET) == 0 ? fread(text.data(), 1, text.size(), stream) : 0);
    fclose(stream);
    return text;
}

} // namespace

File file_of(const call &seen) {
    char path[MGS_PATH_BYTES] = "";
    if (readlink(("/proc/self/fd/" + std::to_string(seen.fd)).c_str(), path, sizeof path - 1) < 0)
        return File::other;
    if (contains(path, ".journal"))
        return File::journal;
    if (contains(path, "/x.npy"))
        return File::solution;
    return contains(path, "/status.npy") ? File::status : File::other;
}

bool writes_solution(const call &seen) {
    return seen.kind == CALL_WRITE && seen.offset > 0 && file_of(seen) == File::solution;
}

// The hook and the GPU access are plain functions, so they find the test here.
struct Job::Launch {
    static inline Job *test;
    static inline thread_local int rank;
    mgs_arguments arguments;
    FILE *out, *err;
    std::atomic<int> status;

    static mgs_code list(mgs_gpu_info *gpus, int *count, mgs_error *) {
        gpus[0] = test->gpus[rank]->device()->info;
        snprintf(gpus[0].uuid, sizeof gpus[0].uuid, "GPU-%d", test->ranks_share_a_gpu ? 0 : rank);
        *count = 1;
        return MGS_OK;
    }

    static mgs_code open(const mgs_gpu_info *, mgs_device **device, mgs_error *) {
        *device = test->gpus[rank]->device();
        return MGS_OK;
    }

    static int run_rank(mgs_comm *comm, void *context) {
        auto *self = static_cast<Launch *>(context);
        rank = comm->rank;
        mgs_error error;
        mgs_config config;
        mgs_config_defaults(&config);
        EXPECT_EQ(mgs_arguments_apply(&self->arguments, &config, &error), MGS_OK) << error.message;
        mgs_console console;
        mgs_console_open(&console, comm, 1, self->out, self->err);
        const mgs_gpu_access access{list, open, mgs_sensor_open};
        mgs_rank_resources resources{};
        resources.access = &access;
        mgs_job_request request{};
        request.config = &config;
        request.dry_run = self->arguments.dry_run;
        request.ask = [](void *) {
            return test->cancelled ? MGS_JOB_CANCEL : test->stopped ? MGS_JOB_STOP : MGS_JOB_GO_ON;
        };

        calls_watch(rank, [](const call *seen) { return test->hook ? test->hook(*seen) : 0; });
        const int status = mgs_job_run(&request, &resources, &console);
        calls_watch(rank, nullptr);
        mgs_rank_resources_close(&resources);
        const int others = self->status.exchange(status);
        EXPECT_TRUE(others < 0 || others == status) << "ranks ended with " << others << " and " << status;
        return status;
    }
};

void Job::SetUp() {
    char folder[MGS_PATH_BYTES];
    ASSERT_TRUE(getcwd(folder, sizeof folder));
    former_folder_ = folder;
    ASSERT_EQ(chdir(scratch.folder().c_str()) | mkdir("in", 0777) | mkdir("out", 0777), 0);
    for (auto &gpu : gpus)
        gpu = std::make_unique<SimulatedDevice>();
    fake_nvml_set_celsius(40);
    Launch::test = this;
}

void Job::TearDown() {
    EXPECT_EQ(chdir(former_folder_.c_str()), 0);
    EXPECT_EQ(fake_nvml_users(), 0);
}

void Job::pose(int n, int nrhs, int systems, bool from_files) {
    batch = systems;
    problem_ = "--n " + std::to_string(n) + " --nrhs " + std::to_string(nrhs) + " --batch " +
               std::to_string(systems);
    if (from_files) {
        Words line(problem_ + " -A in/A.npy -b in/b.npy --verbose 0");
        ASSERT_EQ(mgs_launch_command(&mgs_command_generate, line.count, line.words, &mgs_cuda_access), 0);
        problem_ = "-A in/A.npy -b in/b.npy";
    }
    problem_ += " --allow-flagged --backend cpu --threads 2 --chunk 16K --no-bind --cache-dir cache -o "
                "out/x.npy --status out/status.npy --report out/report.json ";
    ASSERT_EQ(run(1).status, 0);
    problem_ += "--tolerance " + std::to_string(0.7 * reported("max_scaled_residual")) + " ";
    const Outcome outcome = run(1);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    expected_x = scratch.read("out/x.npy");
    expected_status = scratch.read("out/status.npy");
    expected_totals_ = totals_of(scratch.read("out/report.json"));
    ASSERT_GT(reported("solved"), 0);
    ASSERT_GT(reported("inaccurate"), 0);
    for (const char *name : {"out/x.npy", "out/status.npy", "out/report.json"})
        scratch.write(name, "older");
}

Job::Outcome Job::run(int ranks, const std::string &more) {
    Words line(problem_ + more);
    Launch launch{{}, tmpfile(), tmpfile(), -1};
    mgs_error error;
    int status = -1;
    EXPECT_EQ(mgs_arguments_parse(line.count, line.words, nullptr, &launch.arguments, &error), MGS_OK)
        << error.message;
    EXPECT_EQ(mgs_comm_run_threads(ranks, Launch::run_rank, &launch, &status, &error), MGS_OK);
    hook = nullptr;
    stopped = cancelled = false;
    for (auto &gpu : gpus) {
        EXPECT_EQ(gpu->counts().live_objects, 0);
        EXPECT_TRUE(gpu->misuses().empty()) << gpu->misuses()[0];
    }
    return {status, drain(launch.out), drain(launch.err)};
}

void Job::after_writes(int writes, const std::function<void()> &event) {
    hook = [=, count = std::make_shared<std::atomic<int>>()](const call &seen) {
        const int ordinal = writes_solution(seen) ? ++*count : 0;
        if (ordinal == writes)
            event();
        if (ordinal >= writes && !seen.on_main_thread)
            mgs_clock_sleep(0.02);
        return 0;
    };
}

Job::Outcome Job::run_until(int writes, int ranks, const std::string &more, bool cancels) {
    after_writes(writes, [=] { (cancels ? cancelled : stopped) = true; });
    return run(ranks, more);
}

Job::Outcome Job::finish(int ranks, const std::string &more) {
    Outcome outcome = run(ranks, more);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    if (outcome.status == 0)
        expect_finished();
    return outcome;
}

void Job::expect_finished() {
    EXPECT_TRUE(scratch.read("out/x.npy") == expected_x);
    EXPECT_TRUE(scratch.read("out/status.npy") == expected_status);
    EXPECT_EQ(totals_of(scratch.read("out/report.json")), expected_totals_);
    EXPECT_TRUE(leftovers().empty()) << leftovers()[0];
}

mgs_config Job::configured() const {
    Words line(problem_);
    mgs_arguments arguments;
    mgs_config config;
    mgs_error error;
    mgs_config_defaults(&config);
    EXPECT_EQ(mgs_arguments_parse(line.count, line.words, nullptr, &arguments, &error), MGS_OK);
    EXPECT_EQ(mgs_arguments_apply(&arguments, &config, &error), MGS_OK);
    return config;
}

double Job::reported(const std::string &key) const {
    const std::string report = scratch.read("out/report.json");
    const std::string value = report.substr(report.find("\"" + key + "\": ")).substr(key.size() + 4);
    return value.rfind("null", 0) == 0 ? NAN : std::stod(value);
}

int64_t Job::saved() const {
    const std::string bytes = scratch.read("out/x.npy.mgsolve.journal");
    mgs_journal journal;
    mgs_error error;
    mgs_journal_parse(bytes.data(), static_cast<int64_t>(bytes.size()), &journal, &error);
    const int64_t systems = journal.done.systems;
    mgs_journal_free(&journal);
    return systems;
}

std::vector<std::string> Job::leftovers() const {
    std::vector<std::string> names;
    DIR *folder = opendir("out");
    while (const dirent *entry = folder ? readdir(folder) : nullptr) {
        const std::string name = entry->d_name;
        if (!contains(" . .. x.npy status.npy report.json trace.json ", " " + name + " "))
            names.push_back(name);
    }
    if (folder)
        closedir(folder);
    return names;
}

} // namespace mgs_test
