mgs_room(io SOURCES array.c convert.c input.c interleaved.c npy.c output.c shape.c strided.c tiles.c USES mgs_base)
target_sources(mgs_io PRIVATE journal.c mark.c ranges.c receipt.c watch.c)
