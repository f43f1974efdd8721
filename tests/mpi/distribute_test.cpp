// The whole protocol, with threads as ranks and real engines. System s is the identity with b = s, so x = s.
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <mutex>

extern "C" {
#include "base/clock.h"
#include "base/hash.h"
#include "mpi/distribute/distribute.h"
#include "plan/planner.h"
}

namespace {

constexpr int n = 3;
constexpr int64_t header_bytes = 128, page_bytes = 4096;

uint64_t hash(const void *data, size_t bytes, uint64_t seed) {
    return mgs_hash(seed, data, static_cast<int64_t>(bytes));
}

struct Cluster {
    int ranks = 6, ranks_per_leader = 2;
    int64_t systems = 30011;
    mgs_schedule schedule = MGS_SCHEDULE_DYNAMIC;
    bool others_fetch = false, others_store = false, pages_matter = false;
    mgs_ranges done{};
    std::vector<mgs_offer> offers; // by rank, or none
    bool apart = false;
    int stopping_rank = -1;
    std::function<mgs_code(int rank, mgs_range, mgs_error *)> on_read, on_write;

    std::mutex lock;
    std::vector<char> files[MGS_ROLES];
    std::vector<int> writers[MGS_ROLES]; // of each byte; -1 for none
    std::vector<int64_t> solved_by;
    std::vector<mgs_loan> loans;
    std::vector<mgs_receipt> recorded;
    std::vector<std::string> messages;
    mgs_status_counts counts{};

    struct Rank {
        Cluster *cluster;
        int rank;
    };

    static mgs_code read(void *context, mgs_range range, void *const arrays[MGS_ROLES], mgs_error *error) {
        const auto [self, rank] = *static_cast<Rank *>(context);
        for (int64_t s = 0; s < range.count; s++)
            for (int i = 0; i < n * n; i++) {
                static_cast<double *>(arrays[MGS_A])[s * n * n + i] = i % (n + 1) == 0;
                static_cast<double *>(arrays[MGS_B])[s * n + i / n] = static_cast<double>(range.first + s);
            }
        return self->on_read ? self->on_read(rank, range, error) : MGS_OK;
    }

    static mgs_code write_bytes(void *context, mgs_role role, const void *data, int64_t bytes, int64_t offset,
                                mgs_error *) {
        const auto [self, rank] = *static_cast<Rank *>(context);
        const std::lock_guard<std::mutex> held(self->lock);
        const auto writer = self->writers[role].begin() + offset;
        EXPECT_EQ(std::count(writer, writer + bytes, -1), bytes) << "written twice from " << offset;
        std::fill(writer, writer + bytes, rank);
        std::memcpy(&self->files[role][offset], data, bytes);
        return MGS_OK;
    }

    static int64_t bytes_of(mgs_role role) {
        return role == MGS_X ? 8 * n : 4;
    }

    static mgs_code write(void *context, mgs_range range, void *const arrays[MGS_ROLES], mgs_error *error) {
        const auto [self, rank] = *static_cast<Rank *>(context);
        if (self->on_write)
            MGS_TRY(self->on_write(rank, range, error));
        for (const mgs_role role : {MGS_X, MGS_STATUS})
            write_bytes(context, role, arrays[role], range.count * bytes_of(role),
                        header_bytes + range.first * bytes_of(role), error);
        return MGS_OK;
    }

    static mgs_code record(void *context, const mgs_completed_ranges *work, mgs_error *) {
        auto &recorded = static_cast<Rank *>(context)->cluster->recorded;
        EXPECT_EQ(work->ranges.systems, mgs_status_counts_systems(&work->status_counts));
        recorded.insert(recorded.end(), work->receipts.receipt,
                        work->receipts.receipt + work->receipts.count);
        return MGS_OK;
    }

    static mgs_code stop(void *, int64_t, mgs_error *error) {
        return mgs_error_set(error, MGS_STOPPED, "a signal");
    }

    mgs_hashing hashing() const {
        return {hash, {0, 0, bytes_of(MGS_X), 0}, systems};
    }

    static int run_rank(mgs_comm *comm, void *context) {
        auto *self = static_cast<Cluster *>(context);
        Rank rank{self, comm->rank};
        mgs_config defaults;
        mgs_config_defaults(&defaults);
        const mgs_log log{};
        mgs_engine_config config{
            {MGS_FLOAT64, MGS_ROW_MAJOR, n, 1}, MGS_VERIFY_NONE, 16, defaults.execution, self->systems};
        config.options.chunk = 16 << 10;
        config.cores = 1;
        config.log = &log;
        mgs_error error{};
        mgs_node node{};
        mgs_distributed_batch batch{config.problem, self->systems, self->schedule};
        EXPECT_EQ(mgs_node_open(&node, comm, self->ranks_per_leader, &error), MGS_OK);
        EXPECT_EQ(node.size, self->ranks_per_leader);
        if (!self->offers.empty())
            batch.loan = self->loans[comm->rank] = mgs_lending_settle(&node, comm, self->offers[comm->rank]);
        EXPECT_EQ(batch.loan.rests ? MGS_OK : mgs_engine_create(&config, &batch.engine, &error), MGS_OK);

        for (const mgs_role role : {MGS_X, MGS_STATUS}) {
            batch.outputs.system_bytes[role] = bytes_of(role);
            batch.outputs.offset[role] = header_bytes;
        }
        batch.outputs.write = write_bytes;
        batch.outputs.context = &rank;
        batch.page_bytes = self->pages_matter ? page_bytes : 0;
        batch.node = &node;
        batch.apart = self->apart;
        batch.watch = comm->rank == self->stopping_rank ? stop : nullptr;
        batch.fetches = self->others_fetch && mgs_node_find_root(&node, comm) < 0;
        batch.stores = self->others_store && mgs_node_find_root(&node, comm) < 0;
        batch.weight = batch.cores = 1;
        batch.source = {MGS_SOURCE_READER, batch.fetches ? nullptr : read, &rank};
        batch.sink = {MGS_SINK_WRITER, batch.stores ? nullptr : write, &rank};
        const mgs_checkpoint_hooks hooks{0, [](void *, mgs_error *) { return MGS_OK; }, record, &rank};
        const mgs_hashing hashed = self->hashing();
        batch.hooks = &hooks;
        batch.hashing = &hashed;
        batch.done = &self->done;

        mgs_distribution_result result;
        const mgs_code code = mgs_distribute(comm, &batch, &result, &error);
        self->messages[comm->rank] = code == MGS_OK ? "" : error.message;
        self->solved_by[comm->rank] = batch.engine ? mgs_engine_progress_of(batch.engine).cpu_systems : 0;
        if (mgs_comm_is_root(comm))
            self->counts = result.status_counts;
        mgs_engine_destroy(batch.engine);
        mgs_node_close(&node);
        return code;
    }

    // Whatever happens, the ranks agree, and all that was recorded is right and has a true receipt.
    int run() {
        for (const mgs_role role : {MGS_X, MGS_STATUS}) {
            files[role].assign(header_bytes + systems * bytes_of(role), 0);
            writers[role].assign(files[role].size(), -1);
        }
        solved_by.assign(ranks, 0);
        loans.assign(ranks, {});
        messages.assign(ranks, "");
        recorded.clear();
        int code = -1;
        mgs_error error;
        EXPECT_EQ(mgs_comm_run_threads(ranks, run_rank, this, &code, &error), MGS_OK);
        EXPECT_EQ(std::count(messages.begin(), messages.end(), messages[0]), ranks);

        const auto *x = reinterpret_cast<const double *>(&files[MGS_X][header_bytes]);
        const mgs_hashing hashed = hashing();
        int64_t saved = 0, wrong = 0;
        for (const mgs_receipt &receipt : recorded) {
            const auto [first, count] = receipt.range;
            mgs_receipt again{receipt.range, receipt.block};
            mgs_receipt_add(&again, &hashed, MGS_HASHED_X, receipt.range, x + first * n);
            EXPECT_EQ(again.hashes[MGS_HASHED_X], receipt.hashes[MGS_HASHED_X]);
            for (int64_t s = first; s < first + count; s++)
                wrong += x[s * n + n - 1] != static_cast<double>(s) ||
                         writers[MGS_STATUS][header_bytes + 4 * s] < 0;
            saved += count;
        }
        EXPECT_EQ(wrong, 0);
        EXPECT_EQ(saved, counts.solved);
        EXPECT_TRUE(code != MGS_OK || saved == systems - done.systems);
        return code;
    }

    void expect_one_node_for_each_page() const {
        for (const mgs_role role : {MGS_X, MGS_STATUS})
            for (size_t page = 0; page < writers[role].size(); page += page_bytes) {
                int node = page == 0 ? 0 : -1; // rank 0 writes the header
                bool shared = false;
                for (size_t at = page; at < std::min<size_t>(page + page_bytes, writers[role].size()); at++)
                    if (writers[role][at] >= 0) {
                        shared |= node >= 0 && node != writers[role][at] / ranks_per_leader;
                        node = writers[role][at] / ranks_per_leader;
                    }
                EXPECT_FALSE(shared) << "the page at " << page;
            }
    }

    int64_t bytes_written_by(int rank) const {
        return std::count(writers[MGS_X].begin(), writers[MGS_X].end(), rank);
    }
};

TEST(Distribute, EverySystemIsSolvedOnceHoweverItsDataTravels) {
    for (int way = 0; way < 16; way++) {
        SCOPED_TRACE(way);
        Cluster cluster;
        cluster.others_fetch = way & 1;
        cluster.others_store = way & 2;
        cluster.pages_matter = way & 4;
        cluster.schedule = way & 8 ? MGS_SCHEDULE_STATIC : MGS_SCHEDULE_DYNAMIC;
        cluster.ranks_per_leader = 1 + way % 3;
        EXPECT_EQ(cluster.run(), MGS_OK);
        EXPECT_EQ(std::count(cluster.solved_by.begin(), cluster.solved_by.end(), 0), 0);
        if (cluster.pages_matter) {
            cluster.expect_one_node_for_each_page();
        } else if (!cluster.others_store) {
            EXPECT_EQ(cluster.bytes_written_by(0), 8 * n * cluster.solved_by[0]); // nothing for others
        }
    }
}

TEST(Distribute, WhatIsDoneIsLeftOut) {
    for (const int ranks_per_leader : {2, 6}) {
        Cluster cluster;
        mgs_error error;
        cluster.ranks_per_leader = ranks_per_leader;
        cluster.pages_matter = true;
        for (int64_t first = 0; first < cluster.systems - 100; first += 211)
            ASSERT_EQ(mgs_ranges_add(&cluster.done, {first, 100}, &error), MGS_OK);
        EXPECT_EQ(cluster.run(), MGS_OK);
        EXPECT_EQ(cluster.writers[MGS_STATUS][header_bytes + 4 * 211], -1);
        cluster.expect_one_node_for_each_page();
        mgs_ranges_free(&cluster.done);
    }
}

// The last rank is stuck in its first chunk until the others have read more than it could have left them by
// keeping its node's first range, which is a 32nd of an even share.
TEST(Distribute, WorkThatAStuckRankHasNotBegunGoesToOthers) {
    for (const int ranks_per_leader : {1, 2}) {
        Cluster cluster;
        cluster.ranks = 2;
        cluster.ranks_per_leader = ranks_per_leader;
        cluster.systems = 600000;
        cluster.pages_matter = true;
        std::atomic<int64_t> read_by_others{0};
        const double deadline = mgs_clock_now() + 60;
        cluster.on_read = [&](int rank, mgs_range range, mgs_error *) {
            read_by_others += rank == 0 ? range.count : 0;
            while (rank == 1 && read_by_others < cluster.systems - 3500 && mgs_clock_now() < deadline)
                mgs_clock_sleep(1e-3);
            return MGS_OK;
        };
        EXPECT_EQ(cluster.run(), MGS_OK);
        EXPECT_LE(cluster.solved_by[1], 3500);
        cluster.expect_one_node_for_each_page();
    }
}

// First each rank fails in its first chunk. Then rank 0 serves the other nodes, and one system cannot be read
// or written, which befalls whichever rank of its node comes to it.
TEST(Distribute, AFailureAnywhereIsAgreedAndFinishedWorkIsKept) {
    for (int way = 0; way < 24; way++) {
        SCOPED_TRACE(way);
        Cluster cluster;
        const bool served = way >= 12;
        const int64_t bad_system = 1500 * (way - 11);
        cluster.others_fetch = cluster.others_store = served;
        cluster.pages_matter = way % 2 == 0;
        std::atomic<int> culprit{-1};
        (way % 2 ? cluster.on_write : cluster.on_read) = [&](int rank, mgs_range range, mgs_error *error) {
            const bool fails = served ? range.first <= bad_system && bad_system < range.first + range.count
                                      : rank == way / 2;
            return fails && culprit.exchange(rank) < 0 ? mgs_error_set(error, MGS_FAILED, "a fault") : MGS_OK;
        };
        EXPECT_EQ(cluster.run(), MGS_FAILED);
        EXPECT_EQ(cluster.messages[0].rfind("rank " + std::to_string(culprit) + " on ", 0), 0U);
    }
}

mgs_offer offer_of(uint64_t kind, unsigned long cpus, unsigned long allowed, int64_t threads = MGS_UNSET) {
    return {kind, {{cpus}}, {{allowed}}, __builtin_popcountl(cpus), threads};
}

TEST(Lending, ARankLendsToTheFirstLikeRankThatMayUseItsCpus) {
    Cluster cluster;
    cluster.ranks = cluster.ranks_per_leader = 8;
    cluster.offers = {offer_of(1, 0x01, 0x0f, 2), offer_of(1, 0x10, 0xf0), offer_of(1, 0x06, 0x06, 3),
                      offer_of(3, 0x08, 0xff),    offer_of(1, 0x20, 0xff), offer_of(1, 0x18, 0x18),
                      offer_of(0, 0x40, 0xff),    offer_of(0, 0x80, 0xff)};
    EXPECT_EQ(cluster.run(), MGS_OK);
    const int borrowers[] = {0, 1, 0, 3, 1, 5, 6, 7};
    for (int rank = 0; rank < cluster.ranks; rank++) {
        EXPECT_EQ(cluster.loans[rank].borrower, borrowers[rank]) << rank;
        EXPECT_EQ(cluster.solved_by[rank] > 0, borrowers[rank] == rank) << rank;
    }
    EXPECT_EQ(cluster.loans[0].cpus.word[0], 0x07U);
    EXPECT_EQ(cluster.loans[0].cores, 3);
    EXPECT_EQ(cluster.loans[0].threads, 5);
    EXPECT_EQ(cluster.loans[1].threads, MGS_UNSET);
}

TEST(Lending, ABorrowerPlansForAllTheCoresThatItHas) {
    mgs_config config;
    mgs_config_defaults(&config);
    mgs_plan_request request{};
    request.options = &config.execution;
    request.local_size = 100000; // so many that an even share is one core
    mgs_loan loan{};
    loan.lenders = 1;
    loan.cores = 2;
    loan.threads = MGS_UNSET;
    mgs_execution_options options;
    mgs_loan_enlarge(&loan, &request, &options);
    EXPECT_EQ(mgs_planner_cores(&request), std::min(2, mgs_planner_likely_cores(1)));
}

TEST(Lending, EverySystemIsSolvedOnceWhileRanksRest) {
    for (int way = 0; way < 24; way++) {
        SCOPED_TRACE(way);
        Cluster cluster;
        cluster.others_fetch = cluster.others_store = way & 1;
        cluster.ranks_per_leader = way & 2 ? 3 : 6;
        cluster.apart = way / 8 == 1;
        cluster.schedule = way / 8 == 2 ? MGS_SCHEDULE_STATIC : MGS_SCHEDULE_DYNAMIC;
        cluster.pages_matter = way < 8;
        for (int rank = 0; rank < cluster.ranks; rank++)
            cluster.offers.push_back(offer_of(way & 4 && rank % 3 == 2 ? 3 : 1, 1, 1));
        EXPECT_EQ(cluster.run(), MGS_OK);
        const int working = (way & 4 ? 2 : 1) * cluster.ranks / cluster.ranks_per_leader;
        EXPECT_EQ(std::count(cluster.solved_by.begin(), cluster.solved_by.end(), 0), cluster.ranks - working);
        if (cluster.pages_matter)
            cluster.expect_one_node_for_each_page();
    }
}

TEST(Lending, ARankThatRestsHearsOfAFailureAndCanStopTheBatch) {
    Cluster cluster;
    cluster.offers.assign(cluster.ranks, offer_of(1, 1, 1));
    cluster.on_read = [](int rank, mgs_range, mgs_error *error) {
        return rank == 2 ? mgs_error_set(error, MGS_FAILED, "a fault") : MGS_OK;
    };
    EXPECT_EQ(cluster.run(), MGS_FAILED);

    cluster.stopping_rank = 3;
    cluster.systems = 600000;
    cluster.on_read = [](int, mgs_range, mgs_error *) { return mgs_clock_sleep(0.02), MGS_OK; };
    EXPECT_EQ(cluster.run(), MGS_STOPPED);
    EXPECT_EQ(cluster.messages[0].rfind("rank 3 on ", 0), 0U);
}

TEST(Receipts, MergingKeepsTheirNumberFromGrowingWithThePieces) {
    const std::vector<char> data(4 << 20, 'x');
    const mgs_hashing hashing{hash, {0, 0, 1, 0}, 1 << 30};
    mgs_receipts list{};
    mgs_error error;
    for (int64_t piece = 1023; piece >= 0; piece--) {
        mgs_receipt receipt{{4096 * piece, 4096}, 1024};
        mgs_receipt_add(&receipt, &hashing, MGS_HASHED_X, receipt.range, data.data());
        ASSERT_EQ(mgs_receipts_add(&list, &receipt, 1, &error), MGS_OK);
    }
    mgs_receipts_merge(&list, &hashing);
    ASSERT_EQ(list.count, 4); // each is a 1024th of the batch
    mgs_receipt whole{{3 << 20, 1 << 20}, 1024};
    mgs_receipt_add(&whole, &hashing, MGS_HASHED_X, whole.range, data.data());
    EXPECT_EQ(std::memcmp(&whole, &list.receipt[3], sizeof whole), 0);
    mgs_receipts_free(&list);
}

} // namespace
