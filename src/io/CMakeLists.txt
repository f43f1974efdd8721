mgs_library(io
  SOURCES array.c convert.c hdf5_output.c input.c interleaved.c mark.c npy.c output.c ranges.c receipt.c shape.c
          strided.c strided_copy.c tiles.c unpack.c watch.c
  USES mgs_config)
add_subdirectory(formats)
