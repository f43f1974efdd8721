<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1f" complete_nodeset="0x1f" allowed_cpuset="0x3" allowed_nodeset="0x1f">
    <object type="NUMANode" os_index="4" cpuset="0x3" complete_cpuset="0x3" nodeset="0x10" complete_nodeset="0x10"/>
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x15" complete_nodeset="0x15">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="NUMANode" os_index="2" cpuset="0x1" complete_cpuset="0x1" nodeset="0x4" complete_nodeset="0x4" subtype="GPUMemory"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x15" complete_nodeset="0x15"/>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1a" complete_nodeset="0x1a">
      <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="NUMANode" os_index="3" cpuset="0x2" complete_cpuset="0x2" nodeset="0x8" complete_nodeset="0x8" subtype="GPUMemory"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1a" complete_nodeset="0x1a"/>
    </object>
  </object>
</topology>
