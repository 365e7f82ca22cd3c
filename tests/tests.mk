# make demo          an ordinary MPI + CUDA program, without and with the library
# make check         the units and the launch tests; PYTEST_FLAGS='-k NAME' picks some
# make test          the same, but it never installs a package
# make check-mpi     the launch tests under the MPI installed in MPI=/its/prefix
# make check-slurm   under a real Slurm in a namespace of its own; needs root
# make check-packages builds the Debian and RPM packages, and installs and removes the first; needs root
# make check-gpu     on a real GPU; needs nvcc
# make check-aarch64 cross-compiles, and runs the hooks under qemu
# make fuzz          each fuzz target for FUZZ_SECONDS; needs clang
# make coverage      the share of branches that the units and launch tests take; needs gcovr
# make bench         the benchmarks; BENCH='NAME...' picks some
# make lint          clang-format, clang-tidy, shellcheck, flake8, and what may use what

.PHONY: demo check test check-unit check-launch check-mpi check-slurm check-aarch64 check-gpu
.PHONY: check-packages fuzz bench coverage lint sim

CORES := $(shell nproc)
SIM := $(BUILD)/sim
SIM_COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(WERROR) -O1 -gdwarf-4 -fPIC
SIM_LIBRARY = @mkdir -p $(@D); $(SIM_COMPILE) -shared -Wl,-Bsymbolic,-soname,$(@F) \
	$(filter %.c,$^) $(GLIBC_LIBS) -o $@
SIM_HEADERS := $(wildcard tests/sim/*.h tests/sim/include/*.h) $(wildcard shim/gpu/vendor*.h)
SIM_RUNTIMES := $(addprefix $(SIM)/runtime/libcudart.so.,11.0 12 13)

sim: $(SIM)/driver/libcuda.so.1 $(SIM)/nvml/libnvidia-ml.so.1 $(SIM_RUNTIMES) \
	$(SIM)/runtime/static.o $(SIM)/runtime/libwitness.so $(SIM)/bin/nvidia-cuda-mps-control

$(SIM)/driver/libcuda.so.1: $(addprefix tests/sim/,driver.c contexts.c copies.c graphs.c offloading.c visible.c mps_client.c machine.c memory.c) $(SIM_HEADERS)
	$(SIM_LIBRARY)
$(SIM)/bin/nvidia-cuda-mps-control: $(addprefix tests/sim/,mps_control.c visible.c mps_client.c machine.c) $(SIM_HEADERS)
	@mkdir -p $(@D); $(SIM_COMPILE) $(filter %.c,$^) $(GLIBC_LIBS) -o $@
$(SIM)/nvml/libnvidia-ml.so.1: $(addprefix tests/sim/,nvml.c nvml_usage.c machine.c memory.c) $(SIM_HEADERS)
	$(SIM_LIBRARY)
$(SIM)/runtime/libwitness.so: tests/sim/witness.c tests/sim/machine.c $(SIM_HEADERS)
	$(SIM_LIBRARY)
$(SIM)/runtime/libcudart.so.%: tests/sim/runtime.c $(SIM_HEADERS)
	$(SIM_LIBRARY) -DRUNTIME_VERSION=$(basename $*)080 -Wl,--default-symver
$(SIM)/runtime/static.o: tests/sim/runtime.c $(SIM_HEADERS)
	@mkdir -p $(@D); $(SIM_COMPILE) -fvisibility=hidden -c $< -o $@

# Packages are installed first, and the build after that, so that it finds hwloc.
demo:
	@sh scripts/need-packages mpi
	@$(MAKE) --no-print-directory -s all sim
	@sh tests/demo $(BUILD)

check:
	@sh scripts/need-packages mpi check hwloc jansson pytest
	@$(MAKE) --no-print-directory test

test:
	@$(MAKE) --no-print-directory -s -j$(CORES) all sim check-unit
	@$(MAKE) --no-print-directory -s check-launch

UNITS := $(call objects,$(wildcard tests/unit/*.c) shim/hooks/fold.c \
	$(addprefix launcher/,common/memory_claim_store.c common/figures.c helper/usage_tally.c \
	queue/auto_limit.c queue/auto_memory.c tune/search.c))
$(BUILD)/units: $(UNITS) $(CORE)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(shell pkg-config --libs check) $(GLIBC_LIBS) -o $@

check-unit: $(BUILD)/units
	$(BUILD)/units

# The first Python that has pytest with xdist: one from pyenv or conda may hide the system's.
PYTHON ?= $(shell for p in python3 /usr/bin/python3; do \
	$$p -c 'import xdist' 2>/dev/null && echo $$p && break; done)
PYTEST = TEST_BUILD=$(BUILD) $(or $(PYTHON),python3) -B -m pytest -c tests/pytest.ini $(PYTEST_FLAGS)

# Launch tests spend much of their time waiting for launchers.
ON_ALL_CORES = -n $$(($(CORES) + 2)) tests/launch

check-launch: all sim
	$(PYTEST) $(ON_ALL_CORES)

check-mpi: all sim
	$(if $(MPI),,$(error name the MPI to test, as in make check-mpi MPI=/opt/openmpi-5))
	TEST_MPI='$(MPI)' $(PYTEST) -m mpi $(ON_ALL_CORES)

check-slurm:
	@sh scripts/need-packages mpi pytest slurm
	@$(MAKE) --no-print-directory -s all sim
	unshare --net --uts --pid --mount-proc --fork --kill-child \
		env TEST_IN_NAMESPACE=1 $(PYTEST) tests/slurm

check-aarch64:
	$(MAKE) BUILD=$(BUILD)/aarch64 CC=aarch64-linux-gnu-gcc HWLOC=no JANSSON=no WERROR=-Werror all sim
	$(subst =$(BUILD),=$(BUILD)/aarch64,$(PYTEST)) tests/aarch64

check-packages: sim
	$(PYTEST) tests/packages

check-gpu: all sim
	$(PYTEST) tests/gpu

bench: all sim
	TEST_BUILD=$(BUILD) $(or $(PYTHON),python3) -B tests/bench/bench.py $(BENCH)

# The counters add symbols, files and system calls, so the tests that count those fail here.
# Only in a GNU dialect does gcc save them before an exec.
coverage:
	rm -rf $(BUILD)/coverage
	-$(MAKE) -k BUILD=$(BUILD)/coverage CFLAGS='-O0 -g --coverage -fprofile-update=atomic -std=gnu11' \
		CPPFLAGS='-include tests/coverage.h' check-unit check-launch
	gcovr --root . --filter shim/ --filter launcher/ --print-summary --txt $(BUILD)/coverage/lines.txt \
		$(BUILD)/coverage/obj

FUZZ_SECONDS ?= 600
FUZZ_FLAGS ?= -max_total_time=$(FUZZ_SECONDS)
FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
$(BUILD)/fuzz/%: tests/fuzz/%.c $(wildcard shim/*/*) | $(BUILD)/paths.h
	@mkdir -p $(@D)
	clang $(LANGUAGE) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		$< $(CORE_SOURCES) -o $@

.PRECIOUS: $(BUILD)/fuzz/%
fuzz: $(addprefix fuzz-,$(FUZZERS))
fuzz-%: $(BUILD)/fuzz/%
	@mkdir -p $<-corpus && cp conf/*.conf conf/examples/*.conf $<-corpus
	$< -seed=1 -dict=tests/fuzz/words.dict -artifact_prefix=$<- -verbosity=0 -print_final_stats=1 \
		$(FUZZ_FLAGS) $<-corpus

# Each file in assembly is one module with its C half.
lint: $(HOOKS) $(LAUNCHER) $(CORE) $(LIBRARY)
	size $(LIBRARY) | awk 'NR == 2 && ($$1 >= 250000 || $$3 >= 32000) { print "too large:", $$0; exit 1 }'
	sh scripts/check-calls $(filter-out %/dlsym_entry.o %/stubs.o,$(HOOKS)) $(CORE)
	sh scripts/check-calls $(LAUNCHER) $(CORE)
	sh scripts/lint $(BUILD)
