# The benchmark's programs.  bench/run builds them, in a folder of its own.

here := $(dir $(firstword $(MAKEFILE_LIST)))
PG_CONFIG ?= pg_config
CFLAGS ?= -O2 -g -Wall -Wextra
core_sources := $(wildcard $(here)../src/bloom/bloom*.c)
common := $(here)src/names.c $(wildcard $(here)src/*.h)
link = $(CC) $(CFLAGS) -o $@ $(filter %.c,$^)

.PHONY: server
server: sorted_names short_names callers bench_support.so

sorted_names short_names: %: $(here)src/%.c $(common)
	$(link)

callers: $(here)src/callers.c $(common)
	$(link) -pthread -I$(shell $(PG_CONFIG) --includedir) \
		-L$(shell $(PG_CONFIG) --libdir) -Wl,-rpath,$(shell $(PG_CONFIG) --libdir) -lpq

bench_support.so: $(here)src/support.c $(common)
	$(link) -shared -fPIC -D_GNU_SOURCE -isystem $(shell $(PG_CONFIG) --includedir-server)

core: $(here)src/core.c $(common) $(core_sources) $(here)../src/bloom/bloom.h
	$(link) -iquote $(here)../src -Dbloom_add=core_bloom_add -lbloom -lm
