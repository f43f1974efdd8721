#include "mpi/distribute/message.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = sizeof(mgs_message) - offsetof(mgs_message, header) };

static void compose(mgs_message *message, mgs_header header, int64_t payload_bytes, bool on_heap) {
    memset(message, 0, sizeof *message);
    message->send = (mgs_send){.data = &message->header, .bytes = HEADER_BYTES + payload_bytes};
    message->on_heap = on_heap;
    message->header = header;
}

mgs_message *mgs_message_allocate(mgs_header header, int64_t payload_bytes) {
    mgs_message *message = malloc(sizeof *message + (size_t)payload_bytes);
    if (message)
        compose(message, header, payload_bytes, true);
    return message;
}

void mgs_message_release(mgs_message *message) {
    if (message && message->on_heap)
        free(message);
}

mgs_code mgs_message_receive(mgs_comm *comm, mgs_message *bare, int *from, mgs_message **message,
                             mgs_error *error) {
    int64_t bytes = 0;
    *message = NULL;
    if (!comm->ops->probe(comm, from, &bytes))
        return MGS_OK;
    compose(bare, (mgs_header){0}, 0, false);
    *message = bytes == HEADER_BYTES ? bare : mgs_message_allocate((mgs_header){0}, bytes - HEADER_BYTES);
    comm->ops->receive(comm, *from, *message ? &(*message)->header : NULL, bytes);
    return *message ? MGS_OK : mgs_error_memory(error, "a message");
}

void mgs_outbox_open(mgs_outbox *outbox, mgs_comm *comm) {
    *outbox = (mgs_outbox){.comm = comm};
    STAILQ_INIT(&outbox->messages);
}

void mgs_outbox_post(mgs_outbox *outbox, int to, mgs_message *message) {
    outbox->bytes += message->send.bytes;
    outbox->posted++;
    STAILQ_INSERT_TAIL(&outbox->messages, message, link);
    outbox->comm->ops->send(outbox->comm, to, &message->send);
}

mgs_code mgs_outbox_say(mgs_outbox *outbox, int to, mgs_header header, mgs_error *error) {
    mgs_message *message = mgs_message_allocate(header, 0);
    if (!message)
        return mgs_error_memory(error, "a message");
    mgs_outbox_post(outbox, to, message);
    return MGS_OK;
}

void mgs_outbox_post_in(mgs_outbox *outbox, int to, mgs_header header, mgs_message *storage) {
    compose(storage, header, 0, false);
    mgs_outbox_post(outbox, to, storage);
}

bool mgs_outbox_tidy(mgs_outbox *outbox) {
    mgs_message *next = STAILQ_FIRST(&outbox->messages);
    STAILQ_INIT(&outbox->messages);
    while (next) {
        mgs_message *message = next;
        next = STAILQ_NEXT(message, link);
        if (outbox->comm->ops->sent(outbox->comm, &message->send)) {
            outbox->bytes -= message->send.bytes;
            mgs_message_release(message);
        } else {
            STAILQ_INSERT_TAIL(&outbox->messages, message, link);
        }
    }
    return STAILQ_EMPTY(&outbox->messages);
}
