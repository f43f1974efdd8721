#include "tests/support/environment.hpp"
#include "tests/topo/cpus.hpp"

#include <algorithm>
#include <random>
#include <sched.h>
#include <thread>
#include <vector>

namespace {

using mgs_test::contains;

// two-sockets.xml has CPUs 0-3 with GPUs 0 and 1, and CPUs 4-7 with GPUs 2 and 3. CPU c + 8 is the second
// thread of CPU c's core. Each socket also has a PCI device that is no NVIDIA GPU.
class Node : public testing::Test {
  protected:
    void SetUp() override {
        load(FIXTURES "/two-sockets.xml");
    }
    void TearDown() override {
        mgs_topo_free(topology);
    }

    void load(const char *path) {
        mgs_topo_free(topology);
        ASSERT_OK(mgs_topo_load(path, &topology, &error));
    }

    void launch(int ranks) {
        mgs_config config;
        mgs_config_defaults(&config);
        mgs_claim claim{};
        claim.options = config.placement;
        mgs_topo_survey(topology, &claim, peers);
        claims.assign(ranks, claim);
    }

    // For one rank, or for all.
    void set(const char *key, const char *value, int only = -1) {
        for (size_t rank = 0; rank < claims.size(); rank++) {
            mgs_config config;
            config.placement = claims[rank].options;
            ASSERT_OK(mgs_config_set(&config, key, value, &error));
            if (only < 0 || only == static_cast<int>(rank))
                claims[rank].options = config.placement;
        }
    }

    void grant(int rank, const char *cpus) {
        claims[rank].granted = cpus_of(cpus);
    }

    // As CUDA_VISIBLE_DEVICES does.
    void show(int rank, const std::vector<int> &ordinals) {
        const mgs_claim all = claims[rank];
        claims[rank].gpu_count = 0;
        for (int ordinal : ordinals) {
            const int shown = claims[rank].gpu_count++;
            claims[rank].gpus[shown] = all.gpus[ordinal];
            claims[rank].gpus[shown].ordinal = shown;
        }
    }

    // Each rank as "BUS@CPUS", where BUS is that of its GPU; or the error.
    std::string plan() {
        std::string text;
        notes.clear();
        placements.resize(claims.size());
        for (size_t rank = 0; rank < claims.size(); rank++) {
            mgs_placement &own = placements[rank];
            if (mgs_topo_place(topology, claims.data(), claims.size(), rank, &log, &own, &error) != MGS_OK)
                return error.message;
            text += rank ? " " : "";
            text += own.gpu < 0 ? "" : std::string(claims[rank].gpus[own.gpu].pci_address + 5, 2);
            text += "@" + text_of(own.cpus);
        }
        return text;
    }

    std::vector<uint64_t> groups() {
        std::vector<uint64_t> masks(MGS_MAX_GPUS);
        masks.resize(mgs_topo_peer_groups(peers, claims[0].gpu_count, masks.data()));
        return masks;
    }

    int note_count() const {
        return std::count(notes.begin(), notes.end(), '\n');
    }

    mgs_error error{};
    mgs_topology *topology = nullptr;
    std::vector<mgs_claim> claims;
    std::vector<mgs_placement> placements;
    uint64_t peers[MGS_MAX_GPUS] = {};
    std::string notes;
    mgs_log log{1,
                [](void *lines, mgs_log_level, const char *line) {
                    static_cast<std::string *>(lines)->append(line).append("\n");
                },
                &notes};
};

TEST_F(Node, OneRankPerGpuSplitsTheNearCores) {
    launch(4);
    EXPECT_EQ(plan(), "1a@0-1,8-9 1b@2-3,10-11 9a@4-5,12-13 9b@6-7,14-15");
    EXPECT_EQ(notes, "");
    EXPECT_EQ(placements[3].cores, 2);
    EXPECT_EQ(placements[3].numa_node, 1);
    EXPECT_EQ(placements[3].gpu_sharers, 1);
}

TEST_F(Node, FewerRanksThanGpusInterleave) {
    launch(2);
    EXPECT_EQ(plan(), "1a@0-3,8-11 9a@4-7,12-15");
    launch(3);
    EXPECT_EQ(plan(), "1a@0-1,8-9 9a@4-7,12-15 1b@2-3,10-11");
}

TEST_F(Node, MoreRanksThanGpusShareEvenly) {
    launch(6);
    EXPECT_EQ(plan(), "1a@0-1,8-9 1b@2,10 9a@4-5,12-13 9b@6,14 1a@3,11 9a@7,15");
    EXPECT_EQ(placements[0].gpu_sharers, 2);
    EXPECT_EQ(placements[1].gpu_sharers, 1);
    EXPECT_TRUE(contains(notes, "share a GPU")) << notes;
    EXPECT_TRUE(contains(notes, "one core")) << notes;
}

TEST_F(Node, ARankMayBorrowOnlyCpusThatItsGrantAndKeysAllowNearItsGpu) {
    launch(3);
    set("devices", "0");
    grant(1, "1-7");
    set("exclude_cores", "2,10", 2);
    plan();
    EXPECT_EQ(text_of(placements[0].allowed), "0-3,8-11");
    EXPECT_EQ(text_of(placements[1].allowed), "1-3");
    EXPECT_EQ(text_of(placements[2].allowed), "0-1,3,8-9,11");
}

TEST_F(Node, AWiderPlacementCountsACoreOnceAndMaySpanNumaNodes) {
    launch(4);
    plan();
    const mgs_cpu_set near = cpus_of("0-2,8-10"), all = cpus_of("0-15");
    const mgs_placement wide = mgs_topo_widen(topology, &placements[0], &near, 6),
                        widest = mgs_topo_widen(topology, &placements[0], &all, 4);
    EXPECT_EQ(text_of(wide.cpus), "0-2,8-10");
    EXPECT_EQ(wide.cores, 3);
    EXPECT_EQ(wide.numa_node, 0);
    EXPECT_EQ(widest.cores, 4);
    EXPECT_EQ(widest.numa_node, -1);
}

TEST_F(Node, CoresAreSplitOnlyWhereTheyRunOut) {
    launch(9);
    EXPECT_EQ(plan(), "1a@0,8 1b@1,9 9a@4,12 9b@5,13 1a@2,10 1b@3 9a@6,14 9b@7,15 1a@11");
}

TEST_F(Node, MoreRanksThanCpusFloatWithOneThreadEach) {
    launch(3);
    for (int rank = 0; rank < 3; rank++) {
        show(rank, {});
        grant(rank, "0-1");
    }
    EXPECT_EQ(plan(), "@0-1 @0-1 @0-1");
    EXPECT_EQ(placements[0].cores, 1);
    EXPECT_TRUE(contains(notes, "share CPUs")) << notes;
}

TEST_F(Node, RanksWithoutGpusLeaveTheNearCores) {
    launch(2);
    show(0, {});
    EXPECT_EQ(plan(), "@4-7,12-15 1a@0-3,8-11");
    launch(1);
    show(0, {});
    set("devices", "3");
    EXPECT_EQ(plan(), "@0-15");
    EXPECT_EQ(placements[0].numa_node, -1);
    EXPECT_EQ(placements[0].cores, 8);
}

TEST_F(Node, GpusAreKnownByUuidNotOrdinal) {
    launch(2);
    show(0, {3});
    show(1, {1});
    EXPECT_EQ(plan(), "9b@4-7,12-15 1b@0-3,8-11");
    EXPECT_EQ(notes, "");

    launch(2);
    show(0, {0, 1});
    show(1, {1, 0});
    EXPECT_EQ(plan(), "1a@0-1,8-9 1b@2-3,10-11");
    EXPECT_EQ(placements[1].gpu, 0);

    launch(2);
    show(0, {2});
    show(1, {2});
    plan();
    EXPECT_EQ(placements[1].gpu_sharers, 2);
}

TEST_F(Node, OverlappingViewsStillGiveDistinctGpus) {
    launch(3);
    show(0, {0, 1});
    show(1, {1, 2});
    show(2, {0, 1});
    EXPECT_EQ(plan(), "1a@0-1,8-9 9a@4-7,12-15 1b@2-3,10-11");
}

TEST_F(Node, RanksBoundToSocketsTakeNearGpus) {
    launch(4);
    for (int rank = 0; rank < 4; rank++)
        grant(rank, rank % 2 ? "0-3,8-11" : "4-7,12-15");
    EXPECT_EQ(plan(), "9a@4-5,12-13 1a@0-1,8-9 9b@6-7,14-15 1b@2-3,10-11");
    EXPECT_EQ(notes, "");
}

TEST_F(Node, AFarGrantIsKeptWithOneNote) {
    launch(1);
    show(0, {3});
    grant(0, "0-2");
    EXPECT_EQ(plan(), "9b@0-2");
    EXPECT_EQ(note_count(), 1);
    EXPECT_TRUE(contains(notes, "far from its GPU")) << notes;
}

TEST_F(Node, StarvationByTheLauncherNamesTheCure) {
    launch(1);
    grant(0, "0,8");
    EXPECT_EQ(plan(), "1a@0,8");
    EXPECT_EQ(note_count(), 1);
    EXPECT_TRUE(contains(notes, "--bind-to none")) << notes;
}

TEST_F(Node, DevicesChoosesAndOrders) {
    launch(3);
    set("devices", "3,GPU-A1,2-3");
    EXPECT_EQ(plan(), "9b@4-5,12-13 1b@0-3,8-11 9a@6-7,14-15");
    launch(2);
    set("devices", "0", 1);
    EXPECT_EQ(plan(), "9a@4-7,12-15 1a@0-3,8-11");
}

TEST_F(Node, KeysChooseCpus) {
    launch(2);
    set("cores", "2-5");
    EXPECT_EQ(plan(), "1a@2-3 9a@4-5");
    launch(2);
    set("exclude_cores", "0,8-15,99");
    EXPECT_EQ(plan(), "1a@1-3 9a@4-7");
    launch(1);
    set("numa_node", "1");
    EXPECT_EQ(plan(), "9a@4-7,12-15");
    EXPECT_EQ(notes, "");
}

TEST_F(Node, NamedCoresGoToNoOtherRank) {
    launch(4);
    set("cores", "4-6", 2);
    EXPECT_EQ(plan(), "1a@0-1,8-9 1b@2-3,10-11 9a@4-6 9b@7,15");
    set("cores", "4-7", 2);
    plan();
    EXPECT_EQ(text_of(placements[2].cpus), "4-7");
    EXPECT_TRUE(contains(notes, "far from its GPU")) << notes;
}

TEST_F(Node, SharedOrFarKeptCoresAreNoted) {
    for (const std::string key : {"feeder_core", "mpi_core"}) {
        launch(2);
        set(key.c_str(), "0", 0);
        set(key.c_str(), "4", 1);
        plan();
        EXPECT_EQ(notes, "");
        set(key.c_str(), "8", 1);
        plan();
        EXPECT_TRUE(contains(notes, key + " is on a core that another rank")) << notes;
        EXPECT_TRUE(contains(notes, key + " is far") && note_count() == 3) << notes;
    }
}

TEST_F(Node, KeptCoresLeaveEveryShare) {
    launch(2);
    set("devices", "0,1");
    set("feeder_core", "3", 0);
    set("mpi_core", "8", 1);
    EXPECT_EQ(plan(), "1a@1,9 1b@2,10");
    EXPECT_EQ(placements[0].feeder_cpu, 3);
    EXPECT_EQ(placements[0].mpi_cpu, -1);
    EXPECT_EQ(placements[1].mpi_cpu, 8);
}

TEST_F(Node, UnboundRanksKeepTheGrantButNotAllItsThreads) {
    launch(2);
    set("bind", "false");
    for (const char *key : {"cores", "exclude_cores", "feeder_core", "mpi_core", "numa_node"})
        set(key, "99");
    EXPECT_EQ(plan(), "1a@0-15 9a@0-15");
    EXPECT_EQ(placements[0].cores, 4);
}

TEST_F(Node, NoKeyLeadsOutOfTheGrant) {
    for (auto [key, value] : {std::pair{"cores", "4-5"},
                              {"numa_node", "1"},
                              {"feeder_core", "7"},
                              {"mpi_core", "7"},
                              {"exclude_cores", "0-3"}}) {
        launch(1);
        grant(0, "0-1");
        set(key, value);
        EXPECT_EQ(plan(), "1a@0-1") << key;
        EXPECT_EQ(placements[0].feeder_cpu + placements[0].mpi_cpu, -2);
        EXPECT_TRUE(contains(notes, key) && note_count() == 1) << notes;
    }
}

TEST_F(Node, WhatTheNodeLacksIsAnError) {
    const char *const cases[][3] = {{"devices", "2-4", "local rank 0: devices names GPU 4"},
                                    {"devices", "GPU-c", "no usable GPU"},
                                    {"devices", "GPU-a", "more than one"},
                                    {"cores", "16-20", "its CPUs are 0-15"},
                                    {"cores", "0-3,999", "cores names a CPU that this node lacks"},
                                    {"feeder_core", "16", "feeder_core names a CPU"},
                                    {"mpi_core", "16", "mpi_core names a CPU"},
                                    {"numa_node", "2", "NUMA nodes are 0-1"}};
    for (const auto &[key, value, message] : cases) {
        launch(1);
        set(key, value);
        EXPECT_TRUE(contains(plan(), message)) << plan();
        EXPECT_EQ(error.code, MGS_INVALID);
    }
}

TEST_F(Node, AnyGrantsAreRespectedAndOverlapIsAlwaysNoted) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 500; trial++) {
        launch(1 + random() % 9);
        for (mgs_claim &claim : claims) {
            uint64_t bits = random();
            claim.granted.word[0] = (bits & bits >> 16) | 1U << random() % 16;
        }
        plan();
        uint64_t used = 0, twice = 0;
        for (size_t rank = 0; rank < claims.size(); rank++) {
            uint64_t own = placements[rank].cpus.word[0];
            ASSERT_TRUE(own && !(own & ~claims[rank].granted.word[0])) << trial;
            ASSERT_LE(placements[rank].gpu_sharers, static_cast<int>(claims.size() + 3) / 4) << trial;
            twice |= used & own;
            used |= own;
        }
        ASSERT_TRUE(!twice || contains(notes, "share CPUs") || contains(notes, "only one")) << trial;
    }
}

TEST_F(Node, BadDescriptionsAreRefused) {
    mgs_test::Scratch scratch;
    mgs_topology *other = nullptr;
    EXPECT_EQ(mgs_topo_load(scratch.path("missing.xml").c_str(), &other, &error), MGS_INVALID);
    EXPECT_TRUE(contains(error.message, "missing.xml': No such file")) << error.message;
    EXPECT_EQ(mgs_topo_load(scratch.write("text.xml", "hello").c_str(), &other, &error), MGS_INVALID);
    EXPECT_TRUE(contains(error.message, "lstopo")) << error.message;
}

class RealMachine : public Node {
  protected:
    void SetUp() override {
        if (mgs_test::data_folder().empty())
            GTEST_SKIP() << "MGSOLVE_TEST_DATA is not set";
    }
    void launch_on(const char *name, int ranks) {
        load((mgs_test::data_folder() + "/topologies/" + name).c_str());
        launch(ranks);
    }
};

TEST_F(RealMachine, Dgx2) {
    launch_on("nvidiaDGX2.xml", 4);
    EXPECT_EQ(claims[0].gpu_count, 16);
    EXPECT_STREQ(claims[0].gpus[0].uuid, "GPU-d3977428-7a30-086b-2e20-5c1eeed647c6");
    EXPECT_EQ(plan(), "34@0 b7@24 36@1 b9@25");
    EXPECT_EQ(groups(), std::vector<uint64_t>{0xffff});
}

TEST_F(RealMachine, Power8) {
    launch_on("power8gpudistances.xml", 4);
    EXPECT_EQ(plan(), "01@0-1,8-9 01@16-17,24-25 01@80-81,88-89 01@96-97,104-105");
    EXPECT_STREQ(claims[2].gpus[placements[2].gpu].pci_address, "000a:01:00.0");
    EXPECT_EQ(groups(), (std::vector<uint64_t>{0x3, 0xc}));
}

TEST_F(RealMachine, CpusNumberedAcrossSockets) {
    launch_on("24em64t-2n6c2t-pci.xml", 3);
    EXPECT_EQ(plan(), "06@0,2,4,6,8,10,12,14,16,18,20,22 11@1,3,5,13,15,17 14@7,9,11,19,21,23");
    EXPECT_EQ(groups(), (std::vector<uint64_t>{1, 2, 4}));
}

TEST_F(RealMachine, OtherVendorsCardsAreIgnored) {
    launch_on("32em64t-2n8c2t-pci-normalio.xml", 3);
    EXPECT_EQ(claims[0].gpu_count, 3);
    EXPECT_EQ(plan(), "03@0-7,16-23 83@8-11,24-27 84@12-15,28-31");
}

// Asks the kernel, not hwloc.
std::string bound_cpus() {
    mgs_cpu_set cpus{};
    EXPECT_EQ(sched_getaffinity(0, sizeof cpus, reinterpret_cast<cpu_set_t *>(&cpus)), 0);
    return text_of(cpus);
}

class ThisMachine : public Node {
  protected:
    void SetUp() override {
        load(nullptr);
        granted = mgs_topo_granted(topology);
        for (int cpu = 0; cpu < MGS_MAX_CPUS; cpu++)
            if (granted.word[cpu / 64] >> cpu % 64 & 1)
                cpus.push_back(std::to_string(cpu));
        launch(1);
        claims[0].granted = granted;
    }

    mgs_cpu_set granted{};
    std::vector<std::string> cpus;
};

TEST_F(ThisMachine, BindingIsReadBackAndInherited) {
    EXPECT_EQ(text_of(granted), bound_cpus());
    if (cpus.size() < 2)
        GTEST_SKIP() << "needs two CPUs";
    set("cores", cpus[1].c_str());
    set("feeder_core", cpus[0].c_str());
    ASSERT_EQ(plan(), "@" + cpus[1]);
    std::thread([&] {
        mgs_topo_bind_rank(topology, placements.data(), &log);
        EXPECT_EQ(text_of(mgs_topo_granted(topology)), cpus[1]);
        std::thread([&] {
            EXPECT_EQ(bound_cpus(), cpus[1]);
            mgs_topo_bind_thread(topology, placements.data(), MGS_THREAD_FEEDER, 0);
            EXPECT_EQ(bound_cpus(), cpus[0]);
            mgs_topo_bind_thread(topology, placements.data(), MGS_THREAD_WORKER, 5);
            EXPECT_EQ(bound_cpus(), cpus[1]);
        }).join();
    }).join();
    EXPECT_EQ(bound_cpus(), text_of(granted)) << "another thread's binding reached this one";
}

TEST_F(ThisMachine, ARefusalIsOneNote) {
    plan();
    notes.clear();
    placements[0].cpus = cpus_of("2047");
    mgs_topo_bind_rank(topology, placements.data(), &log);
    EXPECT_TRUE(contains(notes, "refused") && note_count() == 1) << notes;
    EXPECT_EQ(bound_cpus(), text_of(granted));
}

} // namespace
