pkg_check_modules(LIBCONFIG REQUIRED IMPORTED_TARGET libconfig>=1.5)
mgs_library(config
  SOURCES arguments.c config.c describe.c devices.c file.c list.c options.c selector.c settings.c spelling.c value.c
  USES mgs_base PkgConfig::LIBCONFIG)
