# make            builds into build/ with nothing but a C compiler; adds locality if hwloc 2 is there,
#                 and `summary` if Jansson is
# make install    honours PREFIX, DESTDIR, BINDIR, LIBDIR, MANDIR and SYSCONFDIR; make uninstall undoes it
# make dist       a tarball of the sources
# tests/tests.mk has demo, check, test, bench and lint.

VERSION := 0.6.0

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
LIBDIR ?= $(PREFIX)/lib
SYSCONFDIR ?= $(PREFIX)/etc
BUILD ?= build
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	-Wno-format-truncation -Wno-unknown-warning-option
LANGUAGE := -std=c11 -D_GNU_SOURCE -Ishim -Ilauncher -I$(BUILD)
# Valgrind 3.19 refuses to run any program that preloads a library with clang's DWARF 5.
DEBUG_FORMAT = $(if $(filter -g%,$(CFLAGS)),-gdwarf-4)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(WERROR) -fPIC -fvisibility=hidden -ffunction-sections \
	-ftls-model=initial-exec -MMD -MP $(DEBUG_FORMAT) $(CPPFLAGS) $(CFLAGS) $(SIZE_FLAGS) $(FILE_FLAGS)
# Parts of libc since glibc 2.34.
GLIBC_LIBS := -Wl,--as-needed -ldl -lpthread

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))
CORE_SOURCES := $(wildcard $(addprefix shim/,$(addsuffix /*.c,util config gpu rank placement mps core)))
CORE := $(call objects,$(CORE_SOURCES))
HOOKS := $(call objects,$(wildcard shim/hooks/*.c shim/hooks/*.S))
LAUNCHER := $(call objects,$(filter-out launcher/json/%,$(wildcard launcher/*.c launcher/*/*.c)))

LIBRARY := $(BUILD)/libgpuaffinity.so
COMMAND := $(BUILD)/gpuaffinity
HWLOC_LIBS ?= -lhwloc
# HWLOC=no builds without the locality module.
HWLOC ?= $(shell echo 'int v2[HWLOC_API_VERSION >= 0x20000 ? 1 : -1];' | \
	$(CC) $(CPPFLAGS) $(HWLOC_CFLAGS) -include hwloc.h -fsyntax-only -xc - 2>/dev/null && echo yes)
JANSSON_LIBS ?= -ljansson
# JANSSON=no builds without the module that `summary` needs.
JANSSON ?= $(shell $(CC) $(CPPFLAGS) $(JANSSON_CFLAGS) -include jansson.h -fsyntax-only -xc /dev/null \
	2>/dev/null && echo yes)
MODULES := $(BUILD)/libgpuaffinity-allocation.so $(if $(filter yes,$(HWLOC)),$(BUILD)/libgpuaffinity-locality.so) \
	$(if $(filter yes,$(JANSSON)),$(BUILD)/libgpuaffinity-json.so)

.PHONY: all install uninstall dist clean FORCE
.DELETE_ON_ERROR:

all: $(LIBRARY) $(COMMAND) $(MODULES)

# Paths reach recipes as variables of the shell, so that they stay text whatever they hold.
export PREFIX BINDIR LIBDIR MANDIR SYSCONFDIR DESTDIR

# Rewritten only when something changed, so `make install PREFIX=...` rebuilds what it must.
$(BUILD)/paths.h: FORCE
	@mkdir -p $(@D)
	@header=$$(sh scripts/paths-header $(VERSION)) && \
		{ printf '%s\n' "$$header" | cmp -s - $@ || printf '%s\n' "$$header" > $@; }

$(BUILD)/obj/%.o: %.c | $(BUILD)/paths.h
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/shim/config/config.o: conf/built-in.conf

# Most of the library runs once in a process, and is mapped into all, so size counts for more there.
RUN_OFTEN := $(call objects,$(addprefix shim/util/,arena loader number_set string_list text) \
	$(addprefix shim/hooks/,communication cuda_contexts cuda_current cuda_runtime dispatch dlsym \
	fold hook_table redirect))
$(filter-out $(RUN_OFTEN),$(CORE) $(HOOKS)): SIZE_FLAGS := $(if $(filter -O2,$(CFLAGS)),-Os)

# Link-time optimisation does not look into asm statements, and drops what only they name.
$(call objects,shim/config/config.c): FILE_FLAGS := -fno-lto

# Every process maps this library, and fewer segments make that cheaper.
$(LIBRARY): $(HOOKS) $(CORE) shim/hooks/exports.map
	$(CC) $(CFLAGS) -shared -Wl,-soname,$(@F),--version-script=shim/hooks/exports.map \
		-Wl,-O1,--gc-sections,--exclude-libs,ALL,-z,defs,-z,nodelete,-z,noseparate-code \
		$(LDFLAGS) $(HOOKS) $(CORE) $(GLIBC_LIBS) -o $@

$(COMMAND): $(LAUNCHER) $(CORE)
	$(CC) $(CFLAGS) -Wl,--gc-sections $(LDFLAGS) $^ $(GLIBC_LIBS) -o $@

$(BUILD)/libgpuaffinity-allocation.so: $(BUILD)/obj/shim/allocation/module.o
	$(CC) $(CFLAGS) -shared -Wl,-soname,$(@F),--exclude-libs,ALL,-z,defs $(LDFLAGS) $< $(GLIBC_LIBS) -o $@

$(BUILD)/obj/shim/locality/module.o: FILE_FLAGS := $(HWLOC_CFLAGS)
$(BUILD)/libgpuaffinity-locality.so: $(BUILD)/obj/shim/locality/module.o
	$(CC) $(CFLAGS) -shared -Wl,-soname,$(@F),--exclude-libs,ALL,-z,defs $(LDFLAGS) $< $(HWLOC_LIBS) -o $@

$(BUILD)/obj/launcher/json/module.o: FILE_FLAGS := $(JANSSON_CFLAGS)
$(BUILD)/libgpuaffinity-json.so: $(BUILD)/obj/launcher/json/module.o
	$(CC) $(CFLAGS) -shared -Wl,-soname,$(@F),--exclude-libs,ALL,-z,defs $(LDFLAGS) $< $(JANSSON_LIBS) -o $@

install: all
	sh scripts/install install $(BUILD) $(VERSION) $(MODULES)

uninstall:
	sh scripts/install uninstall $(BUILD) $(VERSION)

DIST := gpuaffinity-$(VERSION)
# The same sources give the same bytes: times are the last commit's, or in a tarball its files' own.
SOURCE_DATE_EPOCH ?= $(shell { test -e .git && git log -1 --format=%ct; } || stat -c %Y Makefile)
dist:
	@mkdir -p $(BUILD)
	tar -c --use-compress-program='gzip -n' -f $(BUILD)/$(DIST).tar.gz --transform 's,^,$(DIST)/,S' \
		--format=gnu --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX \
		--mtime=@$(SOURCE_DATE_EPOCH) --exclude=__pycache__ Makefile README.md CHANGELOG.md COPYING .ci \
		.clang-format .clang-tidy .flake8 .gitignore conf debian docs launcher rpm samples scripts shim tests

clean:
	rm -rf $(BUILD)

include tests/tests.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
