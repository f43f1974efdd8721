#include "mpi/distribute/message.h"

#define FIRST_PROGRESS_SECONDS 0.5
#define PROGRESS_GROWTH 1.1 /* so that the reports grow only with the logarithm of the time */

void mgs_outbox_open(mgs_outbox *outbox, mgs_comm *comm, mgs_delivery *deliver, void *context) {
    *outbox = (mgs_outbox){.comm = comm, .deliver = deliver, .context = context};
    TAILQ_INIT(&outbox->messages);
}

bool mgs_message_receive(mgs_comm *comm, int *from, mgs_header *header) {
    int64_t bytes = 0;
    if (!comm->ops->probe(comm, from, &bytes))
        return false;
    comm->ops->receive(comm, *from, header, sizeof *header);
    return true;
}

static bool free_if_sent(mgs_outbox *outbox, mgs_message *place) {
    mgs_comm *comm = outbox->comm;
    while (place->unsent > 0 && comm->ops->has_ended(comm, &place->envelopes[place->unsent - 1]))
        if (--place->unsent == 0)
            TAILQ_REMOVE(&outbox->messages, place, link);
    return place->unsent == 0;
}

void mgs_outbox_post(mgs_outbox *outbox, int to, mgs_message *place, mgs_header header,
                     const mgs_receipt *receipts) {
    mgs_comm *comm = outbox->comm;
    if (to == comm->rank) {
        outbox->deliver(outbox->context, to, &header, receipts);
        return;
    }
    while (!free_if_sent(outbox, place))
        continue;
    place->header = header;
    place->envelopes[place->unsent++] = (mgs_envelope){&place->header, sizeof header};
    if (receipts && header.work.receipts > 0)
        place->envelopes[place->unsent++] =
            (mgs_envelope){receipts, header.work.receipts * (int64_t)sizeof *receipts};
    for (int i = 0; i < place->unsent; i++)
        comm->ops->send(comm, to, &place->envelopes[i]);
    TAILQ_INSERT_TAIL(&outbox->messages, place, link);
    outbox->posted++;
    free_if_sent(outbox, place);
}

bool mgs_outbox_tidy(mgs_outbox *outbox) {
    for (mgs_message *next, *place = TAILQ_FIRST(&outbox->messages); place; place = next) {
        next = TAILQ_NEXT(place, link);
        free_if_sent(outbox, place);
    }
    return TAILQ_EMPTY(&outbox->messages);
}

bool mgs_progress_is_due(const mgs_message *place, double elapsed, double *due) {
    if (place->unsent > 0 || elapsed < FIRST_PROGRESS_SECONDS || elapsed < *due)
        return false;
    *due = PROGRESS_GROWTH * elapsed;
    return true;
}

void mgs_shipment_add(mgs_shipment *shipment, mgs_comm *comm, bool sends, int peer, int piece, mgs_role role,
                      mgs_bytes array) {
    mgs_envelope *envelope = &shipment->envelopes[shipment->count++];
    *envelope = (mgs_envelope){array.data, array.size, 1 + piece * MGS_ROLES + (int)role};
    (sends ? comm->ops->send : comm->ops->expect)(comm, peer, envelope);
}

bool mgs_shipment_has_arrived(mgs_shipment *shipment, mgs_comm *comm) {
    while (shipment->count > 0 && comm->ops->has_ended(comm, &shipment->envelopes[shipment->count - 1]))
        shipment->count--;
    return shipment->count == 0;
}
