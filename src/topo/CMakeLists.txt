pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)
mgs_library(topo
  SOURCES bind.c gpus.c machine.c place.c shares.c survey.c
  USES mgs_config PkgConfig::HWLOC)
