#include "mpi/distribute/lending.h"

#include "base/hash.h"

#include <string.h>

uint64_t mgs_lending_kind(const mgs_execution_options *options, const char *gpu_uuid) {
    const int64_t sizes[] = {options->backend, options->threads == MGS_UNSET, options->streams,
                             options->chunk,   options->device_memory,        options->stream_mode};
    const uint64_t kind =
        mgs_hash(mgs_hash(0, sizes, sizeof sizes), &options->gpu_ratio, sizeof options->gpu_ratio);
    return (gpu_uuid ? mgs_hash(kind, gpu_uuid, (int64_t)strlen(gpu_uuid) + 1) : kind) | 1;
}

static bool can_borrow(const mgs_offer *borrower, const mgs_offer *lender) {
    bool can = borrower->borrower == borrower->rank && lender->kind != 0 && borrower->kind == lender->kind;
    for (int i = 0; can && i < MGS_COUNT(lender->cpus.word); i++)
        can = (lender->cpus.word[i] & ~borrower->allowed.word[i]) == 0;
    return can;
}

static int find_borrower(const mgs_offer *first, const mgs_offer *leader, const mgs_offer *lender) {
    if (lender == leader || can_borrow(leader, lender))
        return leader->rank;
    for (const mgs_offer *other = first; other < lender; other++)
        if (can_borrow(other, lender))
            return other->rank;
    return lender->rank;
}

static void borrow(mgs_loan *loan, const mgs_offer *lender) {
    loan->lenders++;
    loan->cores += lender->cores;
    loan->threads += lender->threads == MGS_UNSET ? 0 : lender->threads;
    for (int i = 0; i < MGS_COUNT(lender->cpus.word); i++)
        loan->cpus.word[i] |= lender->cpus.word[i];
}

mgs_loan mgs_lending_settle(const mgs_node *node, mgs_comm *comm, mgs_offer offer) {
    if (node->most_ranks == 1)
        return (mgs_loan){0};
    offer.rank = offer.borrower = comm->rank;
    comm->ops->share_on_node(comm, &offer, sizeof offer, node->offers);

    mgs_loan loan = {.cpus = offer.cpus, .cores = offer.cores, .threads = offer.threads};
    mgs_offer *first = &node->offers[node->first];
    const mgs_offer *own = &node->offers[comm->local_rank];
    for (mgs_offer *other = first; other < first + node->size; other++) {
        other->borrower = find_borrower(first, &node->offers[mgs_node_leader(node, comm)], other);
        if (other->borrower == other->rank)
            continue;
        loan.resting++;
        loan.resting_before += other < own;
        if (other->borrower == own->rank)
            borrow(&loan, other);
    }
    loan.rests = own->borrower != own->rank;
    loan.borrower = own->borrower;
    return loan;
}

void mgs_loan_enlarge(const mgs_loan *loan, mgs_plan_request *request, mgs_execution_options *options) {
    if (loan->lenders == 0)
        return;
    const int ranks = 1 + loan->lenders;
    request->options = memcpy(options, request->options, sizeof *options);
    options->threads = loan->threads;
    request->pooled_cores = loan->cores;
    request->local_size = (int)mgs_divide_up(request->local_size, ranks);
    request->count *= ranks;
    request->systems *= ranks;
}
