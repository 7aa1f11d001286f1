# The front door. CMake does the building: see CONTRIBUTING.md.
JOBS ?= $(shell nproc)
# Tests of servers, streams and ranks often wait, so one more of them keeps the cores busy.
WAITING_JOBS = $(shell expr $(JOBS) + 1)
VENV := .venv
PREFIX ?= /usr/local
PYTHON := $(VENV)/bin/python
REPORTS := $(CURDIR)/build/reports
C_FILES = $(shell git ls-files -co --exclude-standard '*.c' '*.h' '*.cpp' '*.cu' '*.cuh')
TYPED_PYTHON := python/ferrule examples bench scripts
SERVER_AND_VIDEO := tests/python/serve tests/python/video
DROP_INS := $(wildcard tests/python/compat/test_compat*.py)
# The stand-in is built where nvcc is.
STAND_IN_GPU := $(CURDIR)/build/release/stand-in-gpu
ON_STAND_IN := tests/python/ops tests/stand_in_gpu $(wildcard tests/python/compat/test_acl[no]*.py) \
	$(patsubst %,tests/python/%.py,compat/test_acl_refusals runtime/test_in_place runtime/test_state \
	kernels/test_attention kernels/test_layers kernels/test_high_ranks)
# FFmpeg is not instrumented, so TSan would see its frees and not the atomics that order them.
FFMPEG_UNDER_TSAN := ignore_noninstrumented_modules=1:atexit_sleep_ms=0
# The other Python tests, and so any new file, run again on the library as built with ASan and UBSan.
NOT_OF_OPERATORS := '--ignore-glob=*/test_compat*' \
	$(addprefix --ignore=tests/python/,comm package product serve video)
# Python frees nothing at exit. ASan must come first, and finds C++'s exceptions only if it is there.
UNDER_ASAN = FERRULE_BUILD=$(CURDIR)/build/asan ASAN_OPTIONS=detect_leaks=0:detect_odr_violation=1 \
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)"
# A make that runs jobs side by side shares its slots with the builds below it.
PARALLEL = $(if $(findstring jobserver,$(MAKEFLAGS)),,-j $(JOBS))
MAKEFLAGS += --no-print-directory

# $(call ctest,PRESET) and $(call pytest,NAME,ARGUMENTS) leave a report in $(REPORTS).
ctest = ctest --test-dir build/$(1) -j $(JOBS) --output-on-failure --no-tests=error \
	--output-junit $(REPORTS)/c-$(1).xml
pytest = $(PYTHON) -m pytest -q --junitxml $(REPORTS)/$(1).xml $(2)
# $(call programs,PRESET,NAME,FILES) runs the tests that are marked for it on sanitized programs.
programs = TSAN_OPTIONS=$(FFMPEG_UNDER_TSAN) FERRULE_PROGRAM=build/$(1)/ferrule \
	$(call pytest,$(2)-$(1),-n $(WAITING_JOBS) -m sanitized $(3))
OPERATORS_UNDER_ASAN = $(UNDER_ASAN) \
	$(call pytest,operators-asan,-n $(JOBS) --capture=sys tests/python $(NOT_OF_OPERATORS))

.PHONY: all install wheel demo test test-full lint lint-sources lint-tidy format interface bench fuzz \
	gpu-check scaling-check clean

all:
	@scripts/need --no-install build
	cmake -B build/default -S . --log-level=WARNING
	cmake --build build/default -j $(JOBS)
	@sed '1i These optional parts were left out. To add one, install what it needs and run make again.' \
		build/default/left-out.txt

# It does not build, so that `sudo make install` compiles nothing as root.
install:
	@test -e build/default/ferrule || { echo "Run make first." >&2; exit 1; }
	cmake --install build/default --prefix "$(PREFIX)"
	@if [ "$$(id -u)" = 0 ] && [ -z "$(DESTDIR)" ]; then ldconfig; fi

wheel:
	@scripts/wheel $(JOBS)

demo:
	@scripts/need build demo
	@cmake -B build/demo -S . -DFERRULE_EXAMPLES=ON -DFERRULE_CUDA=OFF -DFERRULE_MPI=OFF \
		-DFERRULE_VIDEO=OFF -DFERRULE_SERVE=OFF -DFERRULE_COMPAT=OFF --log-level=WARNING
	@cmake --build build/demo -j $(JOBS) -- -s
	@examples/search/demo.sh build/demo

# The other presets have no Python extension, and so are built while pip works.
configure-release configure-asan: $(VENV)/tests.stamp
$(addprefix configure-,release asan tsan aarch64 fuzz): configure-%:
	@scripts/need build test
	@cmake --preset $* --log-level=WARNING

build-%: configure-%
	@+cmake --build build/$* $(PARALLEL)

$(VENV)/tests.stamp: tests/requirements.txt
	@scripts/need python
	test -x $(PYTHON) || python3 -m venv $(VENV)
	$(PYTHON) -m pip install -q -r $<
	@touch $@

# Paddle 2 lies apart, since Paddle 3 can no longer write the older format.
$(VENV)/full.stamp: tests/full/requirements.txt $(VENV)/tests.stamp
	$(PYTHON) -m pip install -q -r $<
	$(PYTHON) -m pip install -q --upgrade --target $(VENV)/paddle2 --no-warn-conflicts \
		paddlepaddle==2.6.2 'numpy<2' setuptools
	@touch $@

# A suite that fails does not stop the next, so that the counts are of all.
test:
	@scripts/need build test python
	@rm -rf $(REPORTS) && mkdir -p $(REPORTS)
	@$(MAKE) $(PARALLEL) build-release build-tsan build-aarch64 build-asan
	@status=0; \
	$(call ctest,release) || status=1; \
	$(call pytest,python,-n $(WAITING_JOBS) tests/python) || status=1; \
	if [ -d $(STAND_IN_GPU) ]; then \
		FERRULE_TEST_DEVICE=cuda LD_LIBRARY_PATH=$(STAND_IN_GPU) \
			$(call pytest,stand-in-gpu,-n $(JOBS) $(ON_STAND_IN) -k "not tf32 and not bf16") || status=1; \
	fi; \
	$(call ctest,asan) || status=1; \
	FERRULE_TEST_ONE_SET=1 $(OPERATORS_UNDER_ASAN) || status=1; \
	$(call ctest,tsan) || status=1; \
	$(call programs,asan,programs,$(SERVER_AND_VIDEO) $(DROP_INS)) || status=1; \
	$(call programs,tsan,programs,$(SERVER_AND_VIDEO)) || status=1; \
	$(PYTHON) scripts/count_results.py $(REPORTS) && exit $$status

test-full: test $(VENV)/full.stamp
	$(OPERATORS_UNDER_ASAN)
	$(call programs,tsan,drop-ins,$(DROP_INS))
	$(call pytest,full,tests/full)
	@$(PYTHON) scripts/count_results.py $(REPORTS)

lint:
	@scripts/need build test python lint
	@$(MAKE) $(PARALLEL) lint-sources lint-tidy build-release

lint-sources: $(VENV)/tests.stamp
	@echo clang-format; clang-format-14 --dry-run -Werror $(C_FILES)
	$(VENV)/bin/ruff format --check -q .
	$(VENV)/bin/ruff check -q .
	$(VENV)/bin/mypy $(TYPED_PYTHON)
	$(PYTHON) scripts/layers.py

lint-tidy: configure-release
	$(PYTHON) scripts/tidy.py build/release $(JOBS)

format: build-release
	@scripts/need lint
	build/release/list_operators > docs/operators.md
	@clang-format-14 -i $(C_FILES)
	$(VENV)/bin/ruff format -q .

# Adds to interface/*.txt what is new, and refuses what would break a program.
interface: build-release
	cd scripts && ../$(PYTHON) -m interface ../build/release --write

BENCH_PATH := bench/models:tests/python:tests/python/video:tests/python/serve:build/release/python
BENCH := PYTHONPATH=$(BENCH_PATH) $(PYTHON)
bench: build-release $(VENV)/full.stamp
	@scripts/need bench
	CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF" $(PYTHON) -m pip install -q --no-cache-dir \
		--no-binary llama-cpp-python llama-cpp-python
	$(BENCH) bench/deployed.py --chart docs/performance.png
	$(BENCH) bench/sweep.py
	$(BENCH) bench/cpu.py --rounds 7
	$(BENCH) bench/cpu_modes.py
	$(BENCH) bench/language.py
	$(BENCH) bench/dropin.py
	$(BENCH) bench/dropin_c.py
	$(BENCH) bench/lifetimes.py
	$(BENCH) bench/graph_size.py
	mpirun --allow-run-as-root --oversubscribe -n 2 build/release/bench_collectives
	build/release/bench_operators
	$(BENCH) bench/python_call.py
	$(BENCH) bench/video.py
	$(BENCH) bench/detection.py
	$(BENCH) bench/serving.py
	PYTHONPATH=$(VENV)/paddle2:$(BENCH_PATH) $(PYTHON) bench/paddle_models.py

# Findings are left in build/fuzz/; run the target on one to see it again.
FUZZ_SECONDS ?= 600
fuzz: build-release configure-fuzz
	@cmake --build build/fuzz -j $(JOBS) --target $(addprefix fuzz_,model npy request settings regex flat ascend stills)
	PYTHONPATH=$(BENCH_PATH):tests/python/paddle:tests/python/runtime $(PYTHON) tests/fuzz/seeds.py build/fuzz/corpus
	$(PYTHON) tests/fuzz/extremes.py build/fuzz/corpus/model 50000
	tests/fuzz/run build/fuzz $(FUZZ_SECONDS) model pdmodel pir npy request message settings regex flat \
		ascend stills

# Both are offline, with the machine's own Python and its packages.
gpu-check:
	scripts/gpu-check $(JOBS) $(STEPS)

RESULTS ?= build/scaling/results
scaling-check:
	scripts/scaling-check $(JOBS) "$(RESULTS)"

clean:
	rm -rf build
