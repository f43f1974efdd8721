/* Where each rank of a node runs: worked out as a pure function of the machine, then applied. */
#ifndef MGS_TOPO_TOPO_H
#define MGS_TOPO_TOPO_H

#include "base/log.h"
#include "config/config.h"
#include "config/devices.h"

/* An hwloc bitmap as plain data, for sending between ranks. Bit i is the operating system's CPU i. */
typedef struct mgs_cpu_set {
    unsigned long word[MGS_MAX_CPUS / (8 * sizeof(long))];
} mgs_cpu_set;

/* What a rank brings to its node. Plain data, which the ranks of a node exchange. */
typedef struct mgs_claim {
    mgs_cpu_set granted;
    mgs_placement_options options;
    int gpu_count; /* that this rank sees; 0 also if it wants none */
    struct {
        char uuid[48], pci_address[16];
        int ordinal;
        bool ruled_out; /* the rank cannot take it, though `devices` may name it */
    } gpus[MGS_MAX_GPUS];
} mgs_claim;

/* Plain data. */
typedef struct mgs_placement {
    int gpu;             /* index into the rank's claim, or -1 */
    int gpu_sharers;     /* ranks on that GPU, this one included */
    int numa_node;       /* -1 if the rank's CPUs span several */
    mgs_cpu_set cpus;    /* less the cores kept for feeder_cpu and mpi_cpu, if others remain */
    mgs_cpu_set allowed; /* those that its grant, its keys and its GPU's place would let it have */
    int cores;           /* whole cores it need not share, at least 1: the default number of threads */
    bool bind;
    int feeder_cpu, mpi_cpu; /* -1 for anywhere in `cpus` */
    mgs_memory_policy memory_policy;
} mgs_placement;

typedef enum mgs_thread_role { MGS_THREAD_MAIN, MGS_THREAD_FEEDER, MGS_THREAD_WORKER } mgs_thread_role;

/* Read-only once loaded, so threads may share it. */
typedef struct mgs_topology mgs_topology;

/* This machine, or with `xml_path` the one described there, on which nothing can be bound. */
mgs_code mgs_topo_load(const char *xml_path, mgs_topology **topology, mgs_error *error);
void mgs_topo_free(mgs_topology *topology); /* accepts null */

/* The CPUs that the calling thread may use. */
mgs_cpu_set mgs_topo_granted(const mgs_topology *topology);

/* Places the rank `local_rank` among the `count` that share the node; all of them reach the same plan.
 * Whatever will cost this rank speed is logged as a note. */
mgs_code mgs_topo_place(const mgs_topology *topology, const mgs_claim *claims, int count, int local_rank,
                        const mgs_log *log, mgs_placement *placement, mgs_error *error);

/* Binds the calling thread, and the memory it touches from now on, to all of the placement. Threads started
 * later, CUDA's among them, inherit that. A refusal is a note, not an error. */
void mgs_topo_bind_rank(const mgs_topology *topology, const mgs_placement *placement, const mgs_log *log);

/* Gives a rank more of its allowed CPUs, in which ranks had `cores` in all. */
mgs_placement mgs_topo_widen(const mgs_topology *topology, const mgs_placement *placement,
                             const mgs_cpu_set *cpus, int cores);

/* As mgs_topo_bind_rank, for a thread that is bound to `narrow`. */
void mgs_topo_bind_wider(const mgs_topology *topology, const mgs_placement *narrow,
                         const mgs_placement *wide);

/* Narrows the calling thread to the CPUs of its role. Worker `index` stays on the NUMA node of the rank's
 * core of that number, but free to move there, in case other jobs share it. Refusals are ignored. */
void mgs_topo_bind_thread(const mgs_topology *topology, const mgs_placement *placement, mgs_thread_role role,
                          int index);

/* What a rank would claim on a machine loaded from XML if no launcher confined it: every CPU, and the NVIDIA
 * GPUs in order of PCI address. The caller sets `options`. Bit j of peers[i] says that NVLink joins GPUs i
 * and j. */
void mgs_topo_survey(const mgs_topology *topology, mgs_claim *claim, uint64_t peers[MGS_MAX_GPUS]);

/* The host name recorded in a description, or null. The topology owns it. */
const char *mgs_topo_host_name(const mgs_topology *topology);

/* Sorts GPUs into groups joined by peer access, as masks like those in `peers`, and returns their number. A
 * GPU without peers is a group of one. */
int mgs_topo_peer_groups(const uint64_t *peers, int gpu_count, uint64_t groups[MGS_MAX_GPUS]);

/* Writes a set as "0-3,8". */
void mgs_topo_format_cpus(const mgs_cpu_set *set, char *text, int size);

#endif
