# Each target installs the conda-forge packages it needs into .deps/ and builds in its own folder
# under build/. The compiler and the CUDA toolkit are the system's. See docs/install.md.

define usage
make demo [ARGS=...]       count the k-mers of two genomes, or of your FASTA files
make demo RANKS=3          the same on three MPI ranks
make test [ARGS=...]       run the suite on every back end present; ARGS go to ctest
make test-python           run only the Python package's tests
make test-gpu [ARGS=...]   the same with the large cases; fails where there is no GPU
make sanitize [ARGS=...]   run the suite on the CPU under ASan and UBSan
make sanitize-threads      the same under TSan
make sanitize-gpu          run each family of calls under compute-sanitizer
make bench [BENCH=name]    time every call, worst first; or run one benchmark, or all
make bench-mpi [RANKS=2]   run the MPI benchmark; ARGS go to it
make bench-python          run the Python benchmark; ARGS go to it
make lint                  run clang-format, clang-tidy, ruff and mypy
make format                reformat the sources
make install [PREFIX=...]  install the library, by default in /usr/local; MPI=ON adds bykey::mpi
make wheel                 build a manylinux wheel of the Python package into dist/
make clean                 delete build/
endef

PREFIX ?= /usr/local
BENCH ?= sweep
JOBS ?= $(shell nproc)
CONDA ?= $(firstword $(shell command -v micromamba mamba conda) $(MAMBA_EXE) $(CONDA_EXE))
NVCC ?= $(firstword $(CUDACXX) $(shell command -v nvcc /usr/local/cuda/bin/nvcc))
# The architecture of the first GPU, such as 90. Empty without a GPU of sm_80 or later.
GPU ?= $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
               awk 'NR == 1 && $$1 + 0 >= 8 { print $$1 * 10 }')

# Later builds of oneTBB need the libstdc++ of GCC 14, which would bind every program that links
# an installed bykey to a newer runtime than its compiler may have.
packages.library := 'cmake>=3.28' ninja libhwy tbb-devel=2021.12
packages.examples := cli11 zlib
packages.tests := catch2=3
packages.benchmarks := benchmark libboost-headers libabseil
packages.linters := clang-tools=22 clang-format=22 clang-22 ruff
packages.python := python=3.11 'nanobind>=2.12,<3' 'numpy>=2.3' hypothesis mypy pandas polars \
                   pyarrow-core libparquet pytest
packages.python-benchmarks := matplotlib-base python-duckdb
packages.mpi := openmpi=5
packages.python-mpi := mpi4py $(packages.mpi)
packages.wheel := auditwheel patchelf pip 'scikit-build-core>=1.1'

# The interpreter that the Python package is built for. Name your own to use its PyTorch or CuPy.
ifdef PYTHON
python := $(shell command -v $(PYTHON))
else
python := $(CURDIR)/.deps/python/bin/python
python_packages = $(addprefix .deps/python/have-,python $(1))
endif

SHELL := bash
.DEFAULT_GOAL := help
.NOTPARALLEL:
.SILENT:
.PHONY: help demo test test-python test-gpu sanitize bench bench-mpi bench-python lint format install wheel \
        clean compiler gpu sanitize-threads sanitize-gpu

missing = { echo "$(1)" >&2; exit 1; }
packages = $(addprefix .deps/build/have-,library $(1))
sources = $(shell find $(wildcard include src tests bench examples python) -type f \
                       -regex '.*\.\(cpp\|hpp\|cu\|cuh\)')

cuda_off := -DBYKEY_CUDA=OFF
cuda_if_nvcc = $(if $(NVCC),-DBYKEY_CUDA=ON -DCMAKE_CUDA_COMPILER=$(NVCC),$(cuda_off))
cuda_for_one_gpu = $(cuda_if_nvcc) $(if $(NVCC),-DCMAKE_CUDA_ARCHITECTURES=$(or $(GPU),90)-real)
cuda_if_gpu = $(if $(GPU),$(cuda_for_one_gpu),$(cuda_off))
# Installs carry the Highway and oneTBB of .deps/, so that they outlive this checkout.
bundle := -DBYKEY_BUNDLE_DEPENDENCIES=ON
suite := -DBYKEY_BUILD_TESTS=ON -DBYKEY_LARGE_TESTS=ON -DBYKEY_BUILD_EXAMPLES=ON $(bundle)
with_python := -DBYKEY_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(python)"
with_mpi := -DBYKEY_BUILD_MPI=ON -DMPI_HOME="$(CURDIR)/.deps/mpi"
mpi := .deps/mpi/have-mpi
mpirun = env $$(grep -v '^\#' cmake/one_host.env) $(1) .deps/mpi/bin/mpirun -n $(or $(RANKS),2)
sanitizers := -O1 -g1 -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all \
              -DBYKEY_EVERY_CPU_TARGET
ctest = .deps/build/bin/ctest --output-on-failure --no-tests=error --parallel $(JOBS)

# $(call build,folder,target,CMake options)
define build
.deps/build/bin/cmake -S . -B build/$(1) -G Ninja $(3) \
  -DCMAKE_MAKE_PROGRAM="$(CURDIR)/.deps/build/bin/ninja" \
  -DCMAKE_PREFIX_PATH="$(CURDIR)/.deps/build" >/dev/null
.deps/build/bin/ninja -C build/$(1) -j $(JOBS) $(2)
endef

# $(call fetch,packages) installs into the environment that holds the rule's target.
define fetch
[ -n "$(CONDA)" ] || $(call missing,Install micromamba (or mamba or conda): it fetches what bykey needs.)
echo Installing into $(@D): $(1)
mkdir -p .deps
$(CONDA) $$([ -d $(@D)/conda-meta ] && echo install || echo create) --yes \
  --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge $(1) &>.deps/log || \
  { cat .deps/log >&2; exit 1; }
touch $@
endef

help:
	$(info $(usage)):

demo: $(call packages,examples) $(if $(RANKS),$(mpi))
	$(if $(GPU),$(if $(NVCC),,echo "Using the CPU: install the CUDA toolkit (nvcc) to use the GPU."))
ifdef RANKS
	$(call build,demo,count_kmers_mpi,-DBYKEY_BUILD_EXAMPLES=ON $(with_mpi) $(cuda_if_gpu))
	$(call mpirun) build/demo/examples/count_kmers_mpi $(ARGS)
else
	$(call build,demo,count_kmers,-DBYKEY_BUILD_EXAMPLES=ON -DBYKEY_BUILD_MPI=OFF $(cuda_if_gpu))
	build/demo/examples/count_kmers $(ARGS)
endif

test: $(call packages,examples tests) $(mpi) $(call python_packages,python-mpi)
	$(call build,test,all,$(suite) $(with_python) $(with_mpi) $(cuda_for_one_gpu))
	$(ctest) --test-dir build/test --label-exclude large $(ARGS)

test-python: $(call packages,examples tests) $(mpi) $(call python_packages,python-mpi)
	$(call build,test,bykey_python,$(suite) $(with_python) $(with_mpi) $(cuda_for_one_gpu))
	$(ctest) --test-dir build/test/python $(ARGS)

test-gpu: gpu $(call packages,examples tests) $(mpi) $(call python_packages,python-mpi)
	$(call build,test,all,$(suite) $(with_python) $(with_mpi) $(cuda_for_one_gpu))
	BYKEY_REQUIRE_GPU=1 $(ctest) --test-dir build/test $(ARGS)

sanitize: $(call packages,examples tests)
	$(call build,sanitize,all,$(suite) $(cuda_off) -DCMAKE_BUILD_TYPE=Sanitize \
	                          -DCMAKE_CXX_FLAGS_SANITIZE="$(sanitizers)")
	ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	  $(ctest) --test-dir build/sanitize --label-exclude 'large|package' $(ARGS)

sanitize-threads: $(call packages,examples tests)
	$(call build,sanitize-threads,all,$(suite) $(cuda_off) -DCMAKE_BUILD_TYPE=Sanitize \
	                                  -DCMAKE_CXX_FLAGS_SANITIZE="-O1 -g1 -fsanitize=thread")
	TSAN_OPTIONS=allocator_may_return_null=1 \
	  $(ctest) --test-dir build/sanitize-threads --label-exclude 'large|package' $(ARGS)

sanitize-gpu: gpu $(call packages,examples tests) $(call python_packages)
	$(call build,test,stress_test,$(suite) $(with_python) $(cuda_for_one_gpu))
	for tool in memcheck initcheck racecheck; do \
	  BYKEY_HEAP=0 BYKEY_DEVICE=cuda $(dir $(NVCC))compute-sanitizer --tool $$tool \
	    --error-exitcode 1 build/test/tests/stress_test '[tour]' || exit; \
	done

bench: $(call packages,examples tests benchmarks)
	rm -f build/bench/bench/*_bench
	$(call build,bench,$(if $(filter all,$(BENCH)),benchmarks,$(BENCH)_bench),\
	             -DBYKEY_BUILD_BENCHMARKS=ON $(cuda_if_gpu))
	for program in build/bench/bench/*_bench; do $$program $(ARGS) || exit; done

bench-mpi: $(call packages) $(mpi)
	$(call build,bench-mpi,mpi_benchmark,$(with_mpi) $(cuda_if_gpu))
	$(call mpirun,OMPI_MCA_mpi_yield_when_idle=0) build/bench-mpi/bench/mpi/mpi_benchmark $(ARGS)

bench-python: $(call packages) $(call python_packages,python-benchmarks)
	$(call build,bench-python,bykey_python,$(with_python) $(cuda_if_gpu))
	PYTHONPATH=build/bench-python/python $(python) python/bench/benchmark.py $(ARGS)

lint: $(call packages,examples tests benchmarks) .deps/lint/have-linters $(mpi) \
      $(call python_packages,python-mpi)
	.deps/lint/bin/clang-format --dry-run --Werror $(sources)
	.deps/lint/bin/ruff check --quiet --no-cache
	.deps/lint/bin/ruff format --quiet --no-cache --diff
	$(python) -m mypy --no-error-summary
	$(call build,lint,-k 0 tidy,$(suite) $(with_python) $(with_mpi) $(cuda_for_one_gpu) \
	                            -DBYKEY_BUILD_BENCHMARKS=ON \
	                            -DBYKEY_CLANG_TIDY="$(CURDIR)/.deps/lint/bin/clang-tidy")

format: .deps/lint/have-linters
	.deps/lint/bin/clang-format -i $(sources)
	.deps/lint/bin/ruff format --quiet --no-cache

install: $(call packages)
	$(call build,install,all,$(bundle) -DBYKEY_BUILD_MPI=$(or $(MPI),OFF) $(cuda_if_nvcc))
	.deps/build/bin/cmake --install build/install --strip --prefix $(PREFIX)

# auditwheel copies Highway and oneTBB in, under names that no other package has. The run path
# leads it to those of .deps/, where it would otherwise take the system's.
wheel: $(call packages) $(call python_packages,wheel)
	rm -rf build/wheel/plain
	PATH="$(CURDIR)/.deps/build/bin:$$PATH" CMAKE_PREFIX_PATH="$(CURDIR)/.deps/build" \
	  CMAKE_ARGS="$(cuda_if_nvcc) -DCMAKE_INSTALL_RPATH=$(CURDIR)/.deps/build/lib" \
	  CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  $(python) -m pip wheel . --no-deps --no-build-isolation --wheel-dir build/wheel/plain \
	                           --config-settings build-dir=build/wheel
	PATH="$(dir $(python)):$$PATH" $(python) -m auditwheel repair --wheel-dir dist \
	                                                             build/wheel/plain/*.whl

clean:
	rm -rf build

.deps/build/have-%: Makefile | compiler
	$(call fetch,$(sort $(packages.library) $(packages.$*)))

# The linters have an environment of their own: LLVM and oneTBB disagree about libxml2.
.deps/lint/have-linters: Makefile
	$(call fetch,$(packages.linters))

# So has Python, so that its packages cannot change those that the library is built with.
.deps/python/have-%: Makefile
	$(call fetch,$(sort $(packages.python) $(packages.$*)))

# And so has MPI, so that no other build finds it or its libraries.
.deps/mpi/have-mpi: Makefile
	$(call fetch,$(packages.mpi))

compiler:
	$(CXX) -std=c++20 -E -x c++ - <<<'#include <ranges>' &>/dev/null || \
	  $(call missing,Install g++ 12 or later (or set CXX): bykey needs a C++20 compiler.)

gpu:
	[ -n "$(GPU)" ] || $(call missing,This needs an NVIDIA GPU of sm_80 or later: nvidia-smi lists none.)
	[ -n "$(NVCC)" ] || $(call missing,Install the CUDA toolkit: this needs nvcc.)
