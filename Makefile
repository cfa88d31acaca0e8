EXTENSION = username_bloom

MODULE_big = $(EXTENSION)
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
DATA = $(wildcard sql/$(EXTENSION)--*.sql)
SHLIB_LINK = -lm
PG_CPPFLAGS = -iquote src

REGRESS = $(sort $(basename $(notdir $(filter-out $(DATA),$(wildcard sql/*.sql)))))
REGRESS_OPTS = --load-extension=$(EXTENSION) --encoding=UTF8
REGRESS_PREP = check-preloaded
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = $(REGRESS_OPTS) --inputdir=test

# A test build has pause points and assertions.  Those work on any server,
# whether or not it was built with its own.
TEST_OBJS = src/base/pause_point.o
ifdef TEST_BUILD
PG_CPPFLAGS += -DUSE_ASSERT_CHECKING=1 -DUSE_PAUSE_POINTS
else
OBJS := $(filter-out $(TEST_OBJS),$(OBJS))
EXTRA_CLEAN = $(TEST_OBJS)
endif

ifdef WERROR
PG_CFLAGS = -Wextra -Wno-unused-parameter -Werror -isystem $(includedir_server)
endif

# These install what they need and use throwaway clusters, so they work before
# PostgreSQL is installed.  CONTRIBUTING.md describes them.
TASKS = demo example bench test test-all test-cassert test-sanitize \
	test-model test-client test-recipes test-packages torture lint format dist deb

ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PostgreSQL's build files were not found; install postgresql-server-dev-NN, or set PG_CONFIG)
endif

# Code that the JIT inlined from bitcode could not call the hidden symbols.
override with_llvm = no
include $(PGXS)

# The server loads all libraries into one namespace, where our internal names
# could clash with another's.
override CFLAGS += -fvisibility=hidden

# Earlier versions did install bitcode, which the JIT would inline with this library.
install uninstall: remove-bitcode
remove-bitcode:
	rm -rf '$(DESTDIR)$(bitcodedir)/$(EXTENSION)' '$(DESTDIR)$(bitcodedir)/$(EXTENSION).index.bc'

$(OBJS): $(wildcard src/*/*.h)

check-preloaded:
	@'$(bindir)/psql' -Xq -d postgres -c "DO \$$\$$ BEGIN \
		IF current_setting('shared_preload_libraries') !~ '$(EXTENSION)' THEN \
		RAISE 'add $(EXTENSION) to shared_preload_libraries and restart the server'; \
		END IF; END \$$\$$"
endif

.PHONY: $(TASKS) check-preloaded remove-bitcode

# A file's name may hold a dollar sign.
override NAMES := $(value NAMES)
export NAMES

demo:          ; @exec examples/demo/run $(if $(PSQL),--psql) $${NAMES:+"$$NAMES"}
example:       ; @examples/signup/run
bench:         ; @bench/run
test:          ; @test/harness/run-tests $(TESTS)
test-all:      ; @test/harness/run-versions $(VERSIONS)
test-cassert:  ; @test/harness/run-cassert $(TESTS)
test-sanitize: ; @test/harness/run-sanitized
test-model:    ; @test/model/run
test-client:   ; @clients/node/check
test-recipes:  ; @test/recipes/run
test-packages: ; @test/packaging/run
torture:       ; @test/torture/run
lint:          ; @test/lint/run
format:        ; @test/lint/run --fix
dist:          ; @packaging/make-archive dist
deb:           ; @packaging/make-deb dist
