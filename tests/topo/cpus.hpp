// Sets of CPUs, to and from text.
#pragma once

#include <string>

extern "C" {
#include "topo/machine.h"
}

inline mgs_cpu_set cpus_of(const char *list) {
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(bitmap, list);
    const mgs_cpu_set cpus = mgs_machine_pack(bitmap);
    hwloc_bitmap_free(bitmap);
    return cpus;
}

inline std::string text_of(const mgs_cpu_set &cpus) {
    char text[256];
    mgs_topo_format_cpus(&cpus, text, sizeof text);
    return text;
}
