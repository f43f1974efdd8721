/* The GPUs of a machine that is only described, and which of them reach each other's memory. */
#include "topo/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NVIDIA = 0x10de, DISPLAY_CLASS = 0x03 };

typedef struct survey {
    int count;
    struct found_gpu {
        char pci_address[16];
        hwloc_obj_t device;
    } gpus[MGS_MAX_GPUS];
} survey;

static bool is_gpu(hwloc_obj_t device) {
    return device->attr->pcidev.vendor_id == NVIDIA && device->attr->pcidev.class_id >> 8 == DISPLAY_CLASS;
}

static int by_address(const void *left, const void *right) {
    return strcmp(((const struct found_gpu *)left)->pci_address,
                  ((const struct found_gpu *)right)->pci_address);
}

static void find_gpus(hwloc_topology_t hwloc, survey *found) {
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(hwloc, device));) {
        if (!is_gpu(device) || found->count == MGS_MAX_GPUS)
            continue;
        struct found_gpu *gpu = &found->gpus[found->count++];
        const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
        gpu->device = device;
        snprintf(gpu->pci_address, sizeof gpu->pci_address, "%04x:%02x:%02x.%x", pci->domain & 0xffffU,
                 pci->bus, pci->dev, pci->func);
    }
    qsort(found->gpus, (size_t)found->count, sizeof *found->gpus, by_address);
}

/* A description made without NVML has no UUIDs; the address tells its GPUs apart as well. */
static const char *uuid_of(const struct found_gpu *gpu) {
    for (hwloc_obj_t child = gpu->device->io_first_child; child; child = child->next_sibling)
        if (hwloc_obj_get_info_by_name(child, "NVIDIAUUID"))
            return hwloc_obj_get_info_by_name(child, "NVIDIAUUID");
    return gpu->pci_address;
}

/* The GPU's bit, or 0 if this end of a link is something else. */
static uint64_t gpu_bit(const survey *found, hwloc_obj_t end) {
    for (int i = 0; end && i < found->count; i++)
        if (found->gpus[i].device == end || found->gpus[i].device == end->parent)
            return (uint64_t)1 << i;
    return 0;
}

static void join(uint64_t members, uint64_t peers[MGS_MAX_GPUS]) {
    for (int i = 0; i < MGS_MAX_GPUS; i++)
        if ((members >> i) & 1)
            peers[i] |= members & ~((uint64_t)1 << i);
}

/* Links between NVSwitches are not in the matrix; a node's switches form one fabric. */
static void read_links(const struct hwloc_distances_s *matrix, const survey *found,
                       uint64_t peers[MGS_MAX_GPUS]) {
    uint64_t on_fabric = 0;
    for (unsigned from = 0; from < matrix->nbobjs; from++) {
        uint64_t gpu = gpu_bit(found, matrix->objs[from]);
        for (unsigned to = 0; gpu && to < matrix->nbobjs; to++) {
            hwloc_obj_t end = matrix->objs[to];
            if (!matrix->values[from * matrix->nbobjs + to] || !end)
                continue;
            if (end->type == HWLOC_OBJ_PCI_DEVICE && !is_gpu(end))
                on_fabric |= gpu;
            else
                join(gpu | gpu_bit(found, end), peers);
        }
    }
    join(on_fabric, peers);
}

void mgs_topo_survey(const mgs_topology *topology, mgs_claim *claim, uint64_t peers[MGS_MAX_GPUS]) {
    survey found = {0};
    find_gpus(topology->hwloc, &found);
    claim->granted = mgs_machine_pack(topology->all);
    claim->gpu_count = found.count;
    for (int i = 0; i < found.count; i++) {
        claim->gpus[i].ordinal = i;
        snprintf(claim->gpus[i].uuid, sizeof claim->gpus[i].uuid, "%s", uuid_of(&found.gpus[i]));
        memcpy(claim->gpus[i].pci_address, found.gpus[i].pci_address, sizeof claim->gpus[i].pci_address);
    }
    memset(peers, 0, MGS_MAX_GPUS * sizeof *peers);
    struct hwloc_distances_s *matrix = NULL;
    unsigned matrices = 1;
    if (hwloc_distances_get_by_name(topology->hwloc, "NVLinkBandwidth", &matrices, &matrix, 0) == 0 &&
        matrices) {
        read_links(matrix, &found, peers);
        hwloc_distances_release(topology->hwloc, matrix);
    }
}

const char *mgs_topo_host_name(const mgs_topology *topology) {
    return hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology->hwloc), "HostName");
}

int mgs_topo_peer_groups(const uint64_t *peers, int gpu_count, uint64_t groups[MGS_MAX_GPUS]) {
    int count = 0;
    uint64_t grouped = 0;
    for (int first = 0; first < gpu_count; first++) {
        if ((grouped >> first) & 1)
            continue;
        uint64_t group = (uint64_t)1 << first;
        for (uint64_t before = 0; group != before;) {
            before = group;
            for (int i = 0; i < gpu_count; i++)
                if ((group >> i) & 1)
                    group |= peers[i] & ~grouped;
        }
        groups[count++] = group;
        grouped |= group;
    }
    return count;
}
