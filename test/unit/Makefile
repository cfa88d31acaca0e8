# The core's tests, which need no PostgreSQL.  Each prints TAP.

CFLAGS = -O2 -g
WARNINGS = -Wall $(if $(WERROR),-Wextra -Werror)
SHARED = support.c ../../src/bloom/bloom.c ../../src/bloom/bloom_size.c

all: $(basename $(wildcard *_test.c))

%_test: %_test.c $(SHARED) support.h ../../src/bloom/bloom.h
	$(CC) $(WARNINGS) $(CFLAGS) -iquote ../../src -pthread -o $@ $< $(SHARED) -lm
