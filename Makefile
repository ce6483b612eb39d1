# `make help` lists the targets, and V=1 shows each command.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(or $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool),bpftool)
JOBS := $(shell nproc)
HOST := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))

# Tests must run one after another, so only these goals are parallel by default.
BUILD_GOALS := all offline recorder library test-programs install install-offline install-recorder deb
ifeq ($(MAKELEVEL)$(filter-out $(BUILD_GOALS),$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(JOBS)
endif
IN_PARALLEL = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# $(call show,VERB) starts a recipe's line, and prints the verb and the target in its place.
IS_SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
QUIET := $(if $(V),,@)
show = $(QUIET)$(if $(V)$(IS_SILENT),,printf '  %-4s %s\n' $(1) $(or $(2),$@);)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 -DUNSPOOL_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/generated
SYSROOT_FLAG = $(SYSROOT:%=--sysroot=%)
COMPILE = $(CC) $(SYSROOT_FLAG) $(PROJECT_FLAGS) $(WARNINGS) -pthread -fPIC -fno-semantic-interposition $(CPPFLAGS) $(CFLAGS) -MMD -MP
# A cross compiler would take its own C library before that of the sysroot, which may be newer.
SYSROOT_LIBRARIES = $(foreach flag,-B -L,$(SYSROOT:%=$(flag)%/usr/lib/$(shell $(CC) -print-multiarch)))
LINK = $(CC) $(SYSROOT_FLAG) $(SYSROOT_LIBRARIES) -pthread $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@

FORMATS_LIBS := -lelf -lzstd -lz -ldeflate -lxxhash
UNWIND_LIBS := -lcapstone -liberty -larchive -llzma -ldl -lm $(FORMATS_LIBS)
# The BPF program is for 64-bit kernels.
IS_32_BIT := $(filter arm% i%86,$(HOST))
CAPTURE_LIBS := $(if $(IS_32_BIT),-latomic,-lbpf) -liberty $(FORMATS_LIBS)

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

FORMATS_SOURCES := $(call sources,formats)
CLI_SOURCES := $(call sources,unwind/cli)
ANALYSIS_SOURCES := $(call sources,unwind/profile unwind/sinks unwind/analysis)
UNWIND_SOURCES := $(filter-out $(CLI_SOURCES) $(ANALYSIS_SOURCES),$(call sources,unwind))
CAPTURE_SOURCES := $(filter-out $(if $(IS_32_BIT),capture/sources/bpf/%),$(call sources,capture))
UNIT_SOURCES := $(wildcard tests/unit/*_test.c tests/unit/capture/*_test.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(UNIT_SOURCES))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
LIBRARY_ARCHIVES := $(BUILD)/objects/unwind.a $(BUILD)/objects/formats.a
ARCHIVES := $(BUILD)/objects/analysis.a $(LIBRARY_ARCHIVES)
RECORDER_FORMATS := $(BUILD)/objects/recorder-formats.a

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all offline recorder help clean

all: offline recorder ## build both programs and the library
offline: $(BUILD)/unspool library ## build unspool and the library, without clang or bpftool
recorder: $(BUILD)/unspool-record ## build unspool-record alone

help: ## show this list
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

clean: ## remove all that was built
	rm -rf $(BUILD)

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(call show,CC,$<)$(COMPILE) -c -o $@ $<

$(BUILD)/objects/unwind/sinks/html.o: $(wildcard unwind/page/*)

$(BUILD)/objects/formats.a: $(call objects,$(FORMATS_SOURCES))
$(BUILD)/objects/analysis.a: $(call objects,$(ANALYSIS_SOURCES))
$(BUILD)/objects/unwind.a: $(call objects,$(UNWIND_SOURCES))
# The recorder builds without the libraries of readers.
$(RECORDER_FORMATS): $(call objects,$(filter-out formats/in/%,$(FORMATS_SOURCES)))
$(BUILD)/objects/capture.a: $(call objects,$(CAPTURE_SOURCES))
$(ARCHIVES) $(RECORDER_FORMATS) $(BUILD)/objects/capture.a:
	$(call show,AR)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/unspool: $(call objects,$(CLI_SOURCES)) $(ARCHIVES)
	$(call show,LINK)$(LINK) -Wl,--build-id $^ $(UNWIND_LIBS)

# The library

.PHONY: library

OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
SONAME := libunspool.so.0
SHARED := libunspool.so.$(VERSION)

# With PKG_CONFIG_PATH=build, a program links to it and runs without its being installed.
library: $(addprefix $(BUILD)/,$(SONAME) libunspool.so libunspool.a include/unspool.h unspool.pc)

$(BUILD)/$(SONAME) $(BUILD)/libunspool.so: $(BUILD)/$(SHARED)
	$(QUIET)ln -sf $(SHARED) $@

$(BUILD)/unspool.pc: .packaging/unspool.pc.in
	@mkdir -p $(@D)
	$(call show,GEN)sed -E -e 's,@(PREFIX|LIBDIR)@,$${pcfiledir},; s|@INCLUDEDIR@|$${pcfiledir}/include|' \
		-e 's|@VERSION@|$(VERSION)|; s|^Libs: .*|& -Wl,-rpath,$(abspath $(BUILD))|' $< >$@

# One object whose only global symbols are the interface, so that none can clash with a caller's.
# libiberty goes inside, as it has neither a shared library nor a pkg-config file.
$(BUILD)/objects/libunspool.o: $(LIBRARY_ARCHIVES)
	$(call show,LINK)$(CC) $(SYSROOT_FLAG) -r -nostdlib -o $@ -Wl,--whole-archive $< -Wl,--no-whole-archive \
		$(filter-out $<,$^) -liberty
	$(QUIET)$(OBJCOPY) --wildcard --keep-global-symbol='unspool_*' $@

$(BUILD)/libunspool.a: $(BUILD)/objects/libunspool.o
	$(call show,AR)rm -f $@ && $(AR) qcs $@ $<

$(BUILD)/$(SHARED): $(BUILD)/objects/libunspool.o unwind/libunspool.map
	$(call show,LINK)$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=unwind/libunspool.map $< $(UNWIND_LIBS)

# The body of types.h, without its guard, takes the place of the line that includes it.
$(BUILD)/include/unspool.h: unwind/unspool.h formats/types.h
	@mkdir -p $(@D)
	$(call show,GEN){ sed '/^#include "/,$$d' $<; sed '1,/^$$/d; $$d' formats/types.h; sed '1,/^#include "/d' $<; } | cat -s >$@

# The recorder

BPF_ARCH = $(subst riscv64,riscv,$(subst aarch64,arm64,$(subst x86_64,x86,$(HOST))))
BPF_FLAGS = -target bpf -std=gnu11 -ffreestanding -D__TARGET_ARCH_$(BPF_ARCH) -I. \
	$(SYSROOT_FLAG) -idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch)
SKELETON := $(BUILD)/generated/sampler.skel.h
SKELETON_USERS := $(shell grep -l '<sampler.skel.h>' $(CAPTURE_SOURCES))
BPF_SOURCES := bpf/sampler.bpf.c $(wildcard bpf/*.h bpf/*/*.h)

# Takes the compiler. bpftool's linker leaves out the DWARF.
define make_skeleton
@mkdir -p $(@D)
$(call show,BPF,$<)$(1) $(BPF_FLAGS) -Wall -Wextra $(filter -Werror,$(CFLAGS)) -O2 -g -c -o $(@D)/sampler.bpf.o $<
$(QUIET)$(BPFTOOL) gen object $(@D)/sampler.o $(@D)/sampler.bpf.o
$(QUIET)$(BPFTOOL) gen skeleton $(@D)/sampler.o name sampler >$@
endef

$(SKELETON): $(BPF_SOURCES)
	$(call make_skeleton,$(CLANG))

SYSCALL_NAMES := $(BUILD)/generated/syscall_names.h

$(SYSCALL_NAMES):
	@mkdir -p $(@D)
	$(call show,GEN)$(CC) $(CPPFLAGS) -E -dM -include sys/syscall.h -x c /dev/null | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/{"\1", SYS_\1},/p' | sort >$@

$(call objects,$(CAPTURE_SOURCES)) $(CAPTURE_SOURCES:%=$(BUILD)/tidy/%.ok): | $(SYSCALL_NAMES)
$(call objects,$(SKELETON_USERS)) $(SKELETON_USERS:%=$(BUILD)/tidy/%.ok): $(SKELETON)

lint: $(BUILD)/tidy/bpf/sampler.bpf.c.ok
$(BUILD)/tidy/bpf/sampler.bpf.c.ok: PROJECT_FLAGS = $(BPF_FLAGS)

$(BUILD)/unspool-record: $(call objects,$(CAPTURE_SOURCES)) $(RECORDER_FORMATS)
	$(call show,LINK)$(LINK) $^ $(CAPTURE_LIBS)

# For tests: in by/NAME, the same recorder with the BPF program that the compiler NAME makes.
COMPILERS ?= $(CLANG) clang-19
export COMPILERS

.PHONY: recorders
recorders: $(COMPILERS:%=$(BUILD)/by/%/unspool-record)

$(BUILD)/by/%/sampler.skel.h: $(BPF_SOURCES)
	$(call make_skeleton,$*)

$(BUILD)/by/%/unspool-record: $(BUILD)/by/%/sampler.skel.h $(BUILD)/unspool-record
	$(call show,LINK)$(LINK) -isystem $(@D) $(PROJECT_FLAGS) $(CPPFLAGS) $(SKELETON_USERS) \
		$(call objects,$(filter-out $(SKELETON_USERS),$(CAPTURE_SOURCES))) \
		$(RECORDER_FORMATS) $(CAPTURE_LIBS)

# Installing and packaging

.PHONY: install install-offline install-recorder install-tool install-shared install-development \
	uninstall dist deb

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
UNITDIR ?= $(PREFIX)/lib/systemd/system
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

COMMAND_PAGES := $(filter-out man/unspool-record.1,$(wildcard man/unspool-*.1))

install: install-offline install-recorder ## install everything; takes PREFIX, DESTDIR and LIBDIR
install-offline: install-tool install-shared install-development ## install all but the recorder

define install_program
install -D -m 755 $(BUILD)/$(1) "$(DESTDIR)$(BINDIR)/$(1)"
install -D -m 644 man/$(1).1 "$(DESTDIR)$(MANDIR)/man1/$(1).1"
install -D -m 644 unwind/cli/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/$(1)"
endef

install-recorder: recorder ## install the recorder alone
	$(call install_program,unspool-record)
	install -d "$(DESTDIR)$(UNITDIR)"
	sed 's|@BINDIR@|$(BINDIR)|' capture/unspool-record.service >"$(DESTDIR)$(UNITDIR)/unspool-record.service"
	chmod 644 "$(DESTDIR)$(UNITDIR)/unspool-record.service"

install-tool: $(BUILD)/unspool
	$(call install_program,unspool)
	install -m 644 $(COMMAND_PAGES) "$(DESTDIR)$(MANDIR)/man1"
	install -D -m 644 man/spool.5 "$(DESTDIR)$(MANDIR)/man5/spool.5"

install-shared: library
	install -D -m 644 $(BUILD)/$(SHARED) "$(DESTDIR)$(LIBDIR)/$(SHARED)"
	ln -sf $(SHARED) "$(DESTDIR)$(LIBDIR)/$(SONAME)"

install-development: library
	install -D -m 644 $(BUILD)/include/unspool.h "$(DESTDIR)$(INCLUDEDIR)/unspool.h"
	install -D -m 644 man/libunspool.3 "$(DESTDIR)$(MANDIR)/man3/libunspool.3"
	install -D -m 644 $(BUILD)/libunspool.a "$(DESTDIR)$(LIBDIR)/libunspool.a"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libunspool.so"
	install -D -m 644 .packaging/unspool.pc.in "$(DESTDIR)$(LIBDIR)/pkgconfig/unspool.pc"
	sed -i $(foreach name,PREFIX LIBDIR INCLUDEDIR VERSION,-e 's|@$(name)@|$($(name))|') \
		"$(DESTDIR)$(LIBDIR)/pkgconfig/unspool.pc"

uninstall: ## remove what was installed; takes the same variables
	rm -f $(foreach name,unspool unspool-record,"$(DESTDIR)$(BINDIR)/$(name)" \
			"$(DESTDIR)$(COMPLETIONDIR)/$(name)" "$(DESTDIR)$(MANDIR)/man1/$(name).1") \
		$(foreach name,$(SHARED) $(SONAME) libunspool.so libunspool.a pkgconfig/unspool.pc, \
			"$(DESTDIR)$(LIBDIR)/$(name)") \
		$(COMMAND_PAGES:man/%="$(DESTDIR)$(MANDIR)/man1/%") \
		"$(DESTDIR)$(INCLUDEDIR)/unspool.h" "$(DESTDIR)$(MANDIR)/man3/libunspool.3" \
		"$(DESTDIR)$(MANDIR)/man5/spool.5" "$(DESTDIR)$(UNITDIR)/unspool-record.service"

dist: ## write build/unspool-VERSION.tar.gz from the last commit, the same bytes each time
	@mkdir -p $(BUILD)
	git -c tar.umask=022 archive --prefix=unspool-$(VERSION)/ -o $(BUILD)/unspool-$(VERSION).tar HEAD
	gzip -fn $(BUILD)/unspool-$(VERSION).tar

deb: all ## write build/*.deb: unspool, unspool-record, libunspool0 and libunspool-dev
	MAKE=$(MAKE) .packaging/deb.sh $(VERSION) $(BUILD)

# Builds for other machines, against Debian's libraries, which are fetched once

.PHONY: static static-recorders cross-offline

ARCH ?= $(shell uname -m)
CROSS_ARCH = $(or $(ALIAS_$(ARCH)),$(ARCH))
ALIAS_amd64 := x86_64
ALIAS_arm64 := aarch64
ALIAS_armhf := arm
ALIAS_armv7l := arm
ALIAS_i686 := i386
TRIPLE = $(or $(TRIPLE_$(CROSS_ARCH)),$(CROSS_ARCH)-linux-gnu)
TRIPLE_arm := arm-linux-gnueabihf
TRIPLE_armel := arm-linux-gnueabi
TRIPLE_i386 := i686-linux-gnu
RECORDER_LIBRARIES := libc6-dev libbpf-dev libelf-dev libzstd-dev zlib1g-dev libxxhash-dev libdeflate-dev libdw-dev libiberty-dev
OFFLINE_LIBRARIES := libunwind-dev liblzma-dev libdebuginfod-dev libcapstone-dev libarchive-dev
cross = sysroot=$$(tests/vm/sysroot.sh $(CROSS_ARCH) $(1)) && $(MAKE) SYSROOT="$$sysroot" \
	CC=$(TRIPLE)-gcc AR=$(TRIPLE)-ar

STATIC = $(call cross,$(RECORDER_LIBRARIES)) BUILD=$(BUILD)/static-$(CROSS_ARCH) \
	LDFLAGS='-static -s -Wl,--gc-sections $(LINKER_$(CROSS_ARCH))'
# Debian 12's own linker can't read the libraries, which are Debian 13's.
LINKER_riscv64 := -fuse-ld=lld -B/usr/lib/llvm-19/bin

static: ## build build/static-ARCH/unspool-record, one file for a device; ARCH=aarch64, arm, armel, riscv64, i386 or x86_64
	+$(STATIC) recorder

static-recorders:
	+$(STATIC) recorders

cross-offline: ## build build/cross-ARCH/unspool, for Debian on another architecture
	+$(call cross,$(RECORDER_LIBRARIES) $(OFFLINE_LIBRARIES)) BUILD=$(BUILD)/cross-$(CROSS_ARCH) \
		$(BUILD)/cross-$(CROSS_ARCH)/unspool

# Tests

.PHONY: test test-programs test-unit test-cli test-live test-vm test-devices test-sanitize test-threads test-slurm test-packages

BATS = BUILD=$(abspath $(BUILD)) bats --print-output-on-failure

test: ## run the tests; the live ones skip without root
	@+$(IN_PARALLEL) test-programs
	@$(MAKE) --no-print-directory -j1 test-unit test-cli test-live

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS) $(BUILD)/tests/bench/walk

$(BUILD)/tests/unit/%: $(BUILD)/objects/tests/unit/%.o $(call objects,$(UNIT_SUPPORT)) $(ARCHIVES)
	@mkdir -p $(@D)
	$(call show,LINK)$(LINK) $^ $(UNWIND_LIBS) -lcmocka

$(BUILD)/tests/unit/capture/%: $(BUILD)/objects/tests/unit/capture/%.o $(BUILD)/objects/capture.a $(RECORDER_FORMATS)
	@mkdir -p $(@D)
	$(call show,LINK)$(LINK) $^ $(CAPTURE_LIBS) -lcmocka

ALLOCATORS := malloc calloc realloc reallocarray strdup strndup mmap mremap
$(BUILD)/tests/unit/allocation_test: UNWIND_LIBS += $(ALLOCATORS:%=-Wl,--wrap=%)

$(BUILD)/tests/tools/%: $(BUILD)/objects/tests/tools/%.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(call show,LINK)$(LINK) $^ $(UNWIND_LIBS)

$(BUILD)/tests/tools/list_instructions: $(BUILD)/objects/tests/tools/list_instructions.o $(BUILD)/objects/capture.a $(RECORDER_FORMATS)
	@mkdir -p $(@D)
	$(call show,LINK)$(LINK) $^ $(CAPTURE_LIBS)

test-unit: $(UNIT_TESTS)
	@status=0; for test in $^; do $$test || status=1; done; exit $$status

test-cli: offline $(TEST_TOOLS)
	$(BATS) --jobs $(JOBS) --no-parallelize-within-files tests/cli

test-live: all
	$(BATS) tests/live

test-packages: ## build the packages from the tarball, and record with them; needs root
	$(BATS) tests/packages

MACHINES := x86_64 aarch64 aarch64-no-pauth
VM_TESTS := tests/vm

test-vm: offline ## test in QEMU guests, without root; MACHINES and VM_TESTS pick some
	@status=0; for machine in $(MACHINES); do \
		echo "# $$machine"; \
		$(MAKE) static-recorders ARCH=$${machine%%-*} && MACHINE=$$machine \
			$(BATS) --filter-tags '!one-guest' --filter-tags $$machine $(VM_TESTS) || status=1; \
	done; exit $$status

# Each is a guest, and then the machine of its programs.
DEVICES := arm:arm riscv64:riscv64 aarch64-no-pauth:arm aarch64-sve:aarch64

test-devices: offline ## record on 32-bit Arm, RISC-V and SVE in QEMU guests; DEVICES picks some
	@status=0; for device in $(DEVICES); do \
		echo "# $$device"; guest=$${device%:*}; \
		$(MAKE) static ARCH=$${guest%%-*} && MACHINE=$$guest PROGRAM_ARCH=$${device#*:} \
			$(BATS) --filter-tags "!not-on-$$guest" tests/vm/devices || status=1; \
	done; exit $$status

.PHONY: test-compilers test-toolchains

test-compilers: offline recorders ## load every BPF program on this machine, as each of COMPILERS builds it
	$(BATS) tests/compilers

CONDA := $(abspath $(BUILD))/conda
WITH_NEWEST = PATH="$$PATH:$(CONDA)/bin" $(MAKE) COMPILERS='$(COMPILERS) clang-newest'

$(CONDA)/bin/clang-newest:
	micromamba create -qy -p $(CONDA) --override-channels -c conda-forge clang
	ln -s clang $@

test-toolchains: $(CONDA)/bin/clang-newest ## the same with conda-forge's clang too, and on the kernels of Debian 11 to 13
	$< --version
	+$(WITH_NEWEST) test-compilers
	+$(WITH_NEWEST) test-vm VM_TESTS=tests/vm/compilers.bats
	+$(WITH_NEWEST) test-vm VM_TESTS=tests/vm/compilers.bats KERNEL=trixie
	+$(WITH_NEWEST) test-vm VM_TESTS=tests/vm/old MACHINES='x86_64 aarch64' KERNEL=bullseye

.PHONY: test-viewers

VIEWERS ?= $(abspath $(BUILD))/viewers

$(VIEWERS)/bin/speedscope:
	micromamba create -qy -p $(VIEWERS) --override-channels -c conda-forge go-nocgo nodejs
	PATH="$(VIEWERS)/bin:$$PATH" npm install --global --prefix $(VIEWERS) speedscope

test-viewers: all $(TEST_TOOLS) $(VIEWERS)/bin/speedscope ## open the page in firefox-esr, and the exports in speedscope and a new Go
	VIEWERS=$(VIEWERS) $(BATS) tests/viewers

.PHONY: test-pythons python-layouts testdata-python

# A "t" is the free-threaded build. Debian has 3.11.
PYTHON_VERSIONS := 3.9 3.10 3.12 3.13 3.13t 3.14 3.14t 3.15
PYTHON_HOMES ?= $(abspath $(BUILD))/pythons
PYTHONS := $(PYTHON_VERSIONS:%=$(PYTHON_HOMES)/%/bin/python)
export PYTHON_HOMES

$(PYTHON_HOMES)/%/bin/python:
	micromamba create -qy -p $(PYTHON_HOMES)/$* --override-channels -c conda-forge \
		python=$(*:t=) $(if $(filter %t,$*),python-freethreading)

$(PYTHON_HOMES)/spy/bin/py-spy:
	micromamba create -qy -p $(PYTHON_HOMES)/spy --override-channels -c conda-forge py-spy

test-pythons: all $(PYTHONS) $(PYTHON_HOMES)/spy/bin/py-spy ## fetch other Pythons from conda-forge, for bench too, and test with each
	@status=0; for python in $(PYTHONS); do \
		$$python -VV; PYTHON=$$python $(BATS) tests/live/python.bats || status=1; \
	done; exit $$status

python-layouts: $(PYTHONS) ## rewrite the tables of CPython's offsets from its headers; needs python3-dev
	formats/runtimes/python/make_layouts.py /usr/include/python3.11 \
		$(PYTHONS:%/bin/python=%/include/python3*) >$(BUILD)/layouts.c
	mv $(BUILD)/layouts.c formats/runtimes/python

testdata-python: all $(PYTHONS) ## remake the stored dump of each Python; needs root
	BUILD=$(abspath $(BUILD)) testdata/remake-python.sh /usr/bin/python3 $(PYTHONS)

.PHONY: test-runtimes

RUNTIMES ?= $(abspath $(BUILD))/runtimes
export RUNTIMES

$(RUNTIMES)/bin/ruby:
	micromamba create -qy -p $(RUNTIMES) --override-channels -c conda-forge ruby=4.0 php=8.5 perl=5.44 \
		python=3.13 ocaml=5 dotnet-sdk

test-runtimes: all $(RUNTIMES)/bin/ruby ## fetch the newest Ruby, PHP, Perl, OCaml and .NET from conda-forge, for bench too, and test with them
	INTERPRETERS=$(RUNTIMES)/bin $(BATS) tests/live/interpreters.bats tests/runtimes

SANITIZED = BUILD=$(BUILD)/sanitize \
	CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'

# A finding gets an exit status that no test expects.
test-sanitize: ## run the tests under AddressSanitizer and UndefinedBehaviorSanitizer
	$(MAKE) -j$(JOBS) $(SANITIZED) test-programs
	ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99 $(MAKE) -j1 $(SANITIZED) test

# Older ThreadSanitizers fail at start on kernels that randomize more address bits.
test-threads: ## run the tests of threads under ThreadSanitizer
	$(MAKE) -j$(JOBS) BUILD=$(BUILD)/threads CFLAGS='-O1 -g -fsanitize=thread' offline
	TSAN_OPTIONS='exitcode=99 halt_on_error=1' BUILD=$(abspath $(BUILD))/threads \
		setarch -R bats --print-output-on-failure tests/cli/threads.bats

test-slurm: offline ## install Slurm, and run docs/slurm.sh on a private cluster; needs root
	tests/slurm/install.sh
	BUILD=$(abspath $(BUILD)) unshare --net --uts tests/slurm/run.sh

.PHONY: test-damage coverage

COUNT := 10000

test-damage: offline ## run unspool on COUNT damaged inputs, each under a cap of 1 GiB and 10 s
	python3 -B tests/cli/damage.py $(BUILD)/unspool --count $(COUNT)

COVERED = BUILD=$(BUILD)/coverage CC=gcc CFLAGS='-O1 -g --coverage -fprofile-update=atomic'

coverage: ## run the tests, and print the line coverage of each top folder
	$(MAKE) -j$(JOBS) $(COVERED) test-programs
	find $(BUILD)/coverage -name '*.gcda' -delete
	-$(MAKE) -j1 -k $(COVERED) test
	@for folder in capture formats unwind; do \
		gcovr --root . --filter $$folder/ --print-summary $(BUILD)/coverage/objects; \
	done

# Fuzzing

.PHONY: fuzzer fuzz test-fuzz

SECONDS := 600
CORPUS := $(BUILD)/fuzz/corpus
FUZZ = ASAN_OPTIONS=quarantine_size_mb=32 setarch -R tests/fuzz/run.sh $(BUILD)/fuzz

$(BUILD)/fuzzer: $(call objects,$(call sources,tests/fuzz)) $(ARCHIVES)
	$(call show,LINK)$(LINK) -fsanitize=fuzzer $(foreach verb,map allocate resize free,-Wl,--wrap=blob_$(verb)) $^ $(UNWIND_LIBS)

$(BUILD)/seeds: tests/fuzz/seeds.py
	rm -rf $@ $@.new
	python3 $< $@.new
	mv $@.new $@

fuzzer:
	$(MAKE) -j$(JOBS) BUILD=$(BUILD)/fuzz CC=$(CLANG) $(BUILD)/fuzz/fuzzer $(BUILD)/fuzz/seeds \
		CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

fuzz: fuzzer ## fuzz each parser for SECONDS=600; TARGETS="elf perf" picks some
	@$(FUZZ) $(CORPUS) -max_total_time=$(SECONDS) $(TARGETS)

test-fuzz: fuzzer ## fuzz each parser briefly from a fixed seed, and replay past findings
	@rm -rf $(BUILD)/fuzz/brief
	@$(FUZZ) $(BUILD)/fuzz/brief '-seed=1 -runs=300 -reload=0 -use_cmp=0' $(TARGETS)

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

$(BUILD)/tests/bench/walk: $(BUILD)/objects/tests/bench/walk.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(call show,LINK)$(LINK) $^ $(UNWIND_LIBS)

bench: all $(BUILD)/tests/bench/walk $(BUILD)/tests/tools/make_page ## measure beside perf and other peers; needs root; SECTIONS="whole size" picks some
	@BUILD=$(abspath $(BUILD)) python3 -B -m tests.bench $(SECTIONS)

accuracy: offline $(BUILD)/tests/tools/add_red_zones ## score every instruction against ground truth; TARGETS="gcc-O2 musl" picks some
	@set -f; python3 -B tests/accuracy/run.py --misses $(BUILD)/unspool $(BUILD)/accuracy $(TARGETS)

accuracy-symbols: $(BUILD)/tests/tools/symbolize ## compare 10,000 addresses a file with llvm-symbolizer and addr2line
	SYMBOL_ADDRESSES=10000 $(BATS) --show-output-of-passing-tests -f 'agrees with llvm-symbolizer' tests/cli/symbols.bats

# Style

.PHONY: format lint lint-python lint-javascript lint-go lint-rust lint-scripts clang-warnings

C_FILES = $(shell find bpf capture formats unwind tests testdata -name '*.[ch]' -o -name '*.cc')
SHELL_FILES = .ci/run $(shell find .ci .packaging capture docs formats tests testdata unwind -name '*.sh' -o -name '*.bats' -o -name '*.bash')
TIDY_STAMPS = $(patsubst %,$(BUILD)/tidy/%.ok,$(call sources,capture formats unwind tests testdata))

format: ## reformat the sources
	clang-format -i $(C_FILES)

# These scripts are older than their checks.
UNCHECKED := $(shell cat .ci/unchecked)
scripts = $(filter-out $(UNCHECKED),$(shell find $(2) -name '*.$(1)'))
SOURCE_FOLDERS := bpf capture formats unwind

lint-python:
	/usr/bin/python3 -m flake8 --max-line-length 120 --extend-ignore E203 $(call scripts,py,$(SOURCE_FOLDERS) tests testdata)
	$(if $(call scripts,py,$(SOURCE_FOLDERS)),/usr/bin/python3 -m mypy --strict --cache-dir $(BUILD)/mypy \
		$(call scripts,py,$(SOURCE_FOLDERS)))

# Debian's packages of Node modules are where only Debian's own Node looks.
lint-javascript: export NODE_PATH = /usr/share/nodejs
lint-javascript:
	$(if $(call scripts,js,$(SOURCE_FOLDERS) tests),eslint -f unix -c .ci/eslint.json \
		$(call scripts,js,$(SOURCE_FOLDERS) tests))
	$(if $(call scripts,js,$(SOURCE_FOLDERS)),tsc --allowJs --checkJs --strict --noEmit --target es2020 \
		--typeRoots none $(call scripts,js,$(SOURCE_FOLDERS)))

lint-go:
	for file in $(call scripts,go,tests); do \
		GOCACHE=$(abspath $(BUILD))/go go vet $$file && ! gofmt -l $$file | grep . || exit; \
	done

lint-rust:
	@mkdir -p $(BUILD)
	for file in $(call scripts,rs,tests); do \
		MAKEFLAGS= /usr/bin/rustc -D warnings --emit=metadata --out-dir $(BUILD) $$file || exit; \
	done

lint-scripts:
	rubocop --lint --cache false --format quiet --config .ci/rubocop.yml $(call scripts,rb,tests testdata)
	for file in $(call scripts,php,tests testdata); do php -l $$file >/dev/null || exit; done
	perlcritic --quiet $(call scripts,pl,tests testdata)

# All of clang's warnings come from its front end, so nothing need be built.
clang-warnings: $(SKELETON) $(SYSCALL_NAMES)
	echo $(call sources,capture formats unwind tests/unit tests/tools) | xargs -n 40 -P $(JOBS) \
		$(CLANG) $(PROJECT_FLAGS) $(WARNINGS) -Werror -fsyntax-only

lint: $(TIDY_STAMPS) clang-warnings lint-python lint-javascript lint-go lint-rust lint-scripts ## check formatting, and run each language's linter
	clang-format --dry-run -Werror $(C_FILES)
	shellcheck -x $(SHELL_FILES)
	mandoc -Tlint -Wwarning man/*

$(BUILD)/tidy/tests/accuracy/step/cpus/aarch64.c.ok: PROJECT_FLAGS += --target=aarch64-linux-gnu
$(BUILD)/tidy/tests/accuracy/step/cpus/arm.c.ok: PROJECT_FLAGS += --target=arm-linux-gnueabihf
$(BUILD)/tidy/tests/accuracy/step/cpus/riscv64.c.ok: PROJECT_FLAGS += --target=riscv64-linux-gnu

$(BUILD)/tidy/%.ok: % .clang-tidy
	@mkdir -p $(@D)
	$(call show,TIDY,$<)clang-tidy --quiet $< -- $(PROJECT_FLAGS) -fno-caret-diagnostics
	@touch $@

# Debian packages

.PHONY: setup setup-bench

BUILD_PACKAGES := gcc make libc6-dev libelf-dev libdw-dev libunwind-dev libzstd-dev zlib1g-dev liblzma-dev \
	libxxhash-dev libiberty-dev libdebuginfod-dev libcapstone-dev libdeflate-dev libarchive-dev clang bpftool libbpf-dev
TEST_PACKAGES := chromium systemtap-sdt-dev golang-go musl-tools gdb linux-perf sqlite3 xz-utils openssl dwz mold libc6-dbg libcmocka-dev bats jq zstd g++ python3 binutils llvm lld
CROSS_PACKAGES_x86_64 := gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross
CROSS_PACKAGES_aarch64 := gcc-x86-64-linux-gnu g++-x86-64-linux-gnu libc6-dev-amd64-cross
CROSS_PACKAGES := $(foreach triple,arm-linux-gnueabihf i686-linux-gnu riscv64-linux-gnu,gcc-$(triple) g++-$(triple)) \
	gcc-arm-linux-gnueabi $(foreach name,armhf armel i386 riscv64,libc6-dev-$(name)-cross)
GUEST_PACKAGES := $(CROSS_PACKAGES) qemu-system-misc qemu-system-arm qemu-system-x86 cpio gdb-multiarch $(CROSS_PACKAGES_$(shell uname -m))
TEST_PACKAGES += python3-numpy python3-venv patchelf lz4 bzip2 parallel debuginfod curl perl libjemalloc2 systemd procps
TEST_PACKAGES += $(if $(shell command -v ld.gold),,binutils-gold)
TEST_PACKAGES += ruby php-cli luajit libboost-context-dev libc++abi1-19 gnat
TEST_PACKAGES += pkgconf dpkg-dev git libbz2-dev libclang-rt-dev clang-19 lld-19 lldb-19 rustc
LINT_PACKAGES := flake8 mypy eslint node-typescript gcovr clang-format clang-tidy shellcheck mandoc rubocop libperl-critic-perl
JIT_PACKAGES = $(if $(shell command -v node),,nodejs) $(if $(shell command -v javac),,default-jdk-headless)
PACKAGES = $(BUILD_PACKAGES) $(TEST_PACKAGES) $(JIT_PACKAGES) $(GUEST_PACKAGES) $(LINT_PACKAGES)

# `make setup GOAL` installs only what that goal needs.
OTHER_GOALS := $(filter-out setup setup-bench,$(MAKECMDGOALS))
ifneq ($(OTHER_GOALS),)
ifeq ($(filter-out offline library install-offline,$(OTHER_GOALS)),)
PACKAGES = $(filter-out clang bpftool libbpf-dev,$(BUILD_PACKAGES))
else ifeq ($(filter-out demo $(filter-out deb test-programs,$(BUILD_GOALS)),$(OTHER_GOALS)),)
PACKAGES = $(BUILD_PACKAGES) $(if $(filter demo,$(OTHER_GOALS)),python3)
else ifeq ($(filter lint,$(OTHER_GOALS)),)
PACKAGES = $(BUILD_PACKAGES) $(TEST_PACKAGES) $(JIT_PACKAGES) $(GUEST_PACKAGES)
endif
endif

setup-bench: PACKAGES = linux-perf hotspot time elfutils heaptrack strace

setup: ## install the Debian packages that the other goals need; alone, those of all
setup-bench: ## install those that only the benchmark needs
setup setup-bench:
	@missing=$$(for package in $(PACKAGES); do \
		dpkg-query -Wf '$${db:Status-Status}\n' $$package 2>/dev/null | grep -qx installed || \
			echo $$package; done); \
	[ -n "$$missing" ] || exit 0; \
	[ "$$(id -u)" = 0 ] || sudo=sudo; \
	echo Installing $$missing; \
	$$sudo apt-get update -qq && $$sudo env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends $$missing

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
