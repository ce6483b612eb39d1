# Demonstration, stored dumps and benchmarks

.PHONY: demo testdata bench accuracy accuracy-symbols

demo: ## show a flame graph of Python and C together, and a crash with its variables
	@+$(IN_PARALLEL) all
	@BUILD=$(BUILD) testdata/demo.sh

testdata: all ## remake the stored dumps; needs root
	BUILD=$(abspath $(BUILD)) testdata/remake.sh
	BUILD=$(abspath $(BUILD)) testdata/remake-interpreters.sh
	BUILD=$(abspath $(BUILD)) testdata/remake-aarch64.sh
	$(MAKE) static ARCH=aarch64
	BUILD=$(abspath $(BUILD)) testdata/remake-aarch64-spool.sh
	for arch in arm riscv64 x86_64; do $(MAKE) static ARCH=$$arch || exit; done
	BUILD=$(abspath $(BUILD)) testdata/remake-devices.sh
	BUILD=$(abspath $(BUILD)) testdata/expect.sh

BENCH_TOOLS := $(BUILD)/tests/bench/walk $(BUILD)/tests/bench/lengthen

$(BENCH_TOOLS): $(BUILD)/tests/bench/%: $(BUILD)/objects/tests/bench/%.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(call show,LINK)$(LINK) $^ $(UNWIND_LIBS)

bench: all $(BENCH_TOOLS) $(BUILD)/tests/tools/make_page ## measure beside perf and other peers; needs root; SECTIONS="whole size" picks some
	@BUILD=$(abspath $(BUILD)) python3 -B -m tests.bench $(SECTIONS)

accuracy: offline $(BUILD)/tests/tools/add_red_zones ## score every instruction against ground truth; TARGETS="gcc-O2 musl" picks some
	@set -f; python3 -B tests/accuracy/run.py --misses $(BUILD)/unspool $(BUILD)/accuracy $(TARGETS)

accuracy-symbols: $(BUILD)/tests/tools/symbolize ## compare 10,000 addresses a file with llvm-symbolizer and addr2line
	SYMBOL_ADDRESSES=10000 $(BATS) --show-output-of-passing-tests -f 'agrees with llvm-symbolizer' tests/cli/symbols.bats
