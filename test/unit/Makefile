# The core's tests, which need no PostgreSQL.  Each prints TAP.

CFLAGS = -O2 -g
WARNINGS = -Wall $(if $(WERROR),-Wextra -Werror)
SHARED = support.c $(wildcard ../../src/bloom/*.c)

all: $(basename $(wildcard *_test.c))

%_test: %_test.c $(SHARED) support.h $(wildcard ../../src/bloom/*.h)
	$(CC) $(WARNINGS) $(CFLAGS) -iquote ../../src -pthread -o $@ $< $(SHARED) -lm
