// Which NUMA nodes a rank's memory goes to. gpu-memory.xml is laid out like a node of two Grace Hopper chips:
// CPU 0 has node 0 and its GPU's node 2, and CPU 1 has nodes 1 and 3. Node 4 stands for a MIG slice's
// memory, which hwloc does not mark as a GPU's.
#include "tests/support/environment.hpp"
#include "tests/topo/cpus.hpp"

namespace {

std::string memory_nodes(const char *cpus, const char *key, const char *value) {
    mgs_error error{};
    mgs_config config;
    mgs_config_defaults(&config);
    mgs_topology *topology = nullptr;
    if (mgs_config_set(&config, key, value, &error) != MGS_OK ||
        mgs_topo_load(FIXTURES "/gpu-memory.xml", &topology, &error) != MGS_OK)
        return error.message;
    const mgs_claim claim{cpus_of(cpus), config.placement};
    mgs_placement placement{};
    EXPECT_EQ(mgs_topo_place(topology, &claim, 1, 0, nullptr, &placement, &error), MGS_OK) << error.message;
    hwloc_nodeset_t nodes = hwloc_bitmap_alloc();
    mgs_machine_memory_nodes(topology, &placement, nodes);
    std::string text = text_of(mgs_machine_pack(nodes));
    hwloc_bitmap_free(nodes);
    mgs_topo_free(topology);
    return text;
}

TEST(Memory, AGpusNodesAreTakenOnlyByNumber) {
    EXPECT_EQ(memory_nodes("0", "memory_policy", "interleave"), "0-1");
    EXPECT_EQ(memory_nodes("1", "memory_policy", "local"), "1");
    EXPECT_EQ(memory_nodes("0-1", "memory_policy", "local"), "");
    EXPECT_EQ(memory_nodes("1", "memory_policy", "none"), "");
    EXPECT_EQ(memory_nodes("1", "numa_node", "3"), "3");
}

} // namespace
