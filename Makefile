# Builds and installs. `make help` lists the targets, and V=1 shows each command.
# Tests, lint, packages and cross builds are in the files that the last lines include.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(or $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool),bpftool)
JOBS := $(shell nproc)
HOST := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))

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
COMPILE = $(CC) $(SYSROOT_FLAG) $(PROJECT_FLAGS) $(WARNINGS) -pthread -fPIC -fno-semantic-interposition $(CPPFLAGS) $(CFLAGS)
# A cross compiler would take its own C library before that of the sysroot, which may be newer.
SYSROOT_LIBRARIES = $(foreach flag,-B -L,$(SYSROOT:%=$(flag)%/usr/lib/$(shell $(CC) -print-multiarch)))
LINK = $(CC) $(SYSROOT_FLAG) $(SYSROOT_LIBRARIES) -pthread $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@

FORMATS_LIBS := -lelf -lzstd -lz -ldeflate -lxxhash
UNWIND_LIBS := -lcapstone -liberty -llzma -ldl -lm $(FORMATS_LIBS)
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
LIBRARY_ARCHIVES := $(BUILD)/objects/unwind.a $(BUILD)/objects/formats.a
ARCHIVES := $(BUILD)/objects/analysis.a $(LIBRARY_ARCHIVES)
RECORDER_FORMATS := $(BUILD)/objects/recorder-formats.a
# Its name changes when a source comes or goes, so that no archive or program keeps an old object.
SOURCE_STAMP := $(BUILD)/objects/sources.$(firstword $(shell echo $(call sources,capture formats unwind) | cksum))

.DELETE_ON_ERROR:
.PHONY: all offline recorder help clean

all: offline recorder ## build both programs and the library
offline: $(BUILD)/unspool library ## build unspool and the library, without clang or bpftool
recorder: $(BUILD)/unspool-record ## build unspool-record alone

help: ## show this list
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 18

clean: ## remove all that was built
	rm -rf $(BUILD)

# The list of an object's headers names it through BUILD, so that it holds however BUILD is spelled.
$(BUILD)/objects/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(call show,CC,$<)$(COMPILE) -MMD -MP -MT '$$(BUILD)/objects/$*.o' -c -o $@ $<

$(BUILD)/objects/unwind/sinks/html.o: $(wildcard unwind/page/*)

$(BUILD)/objects/formats.a: $(call objects,$(FORMATS_SOURCES))
$(BUILD)/objects/analysis.a: $(call objects,$(ANALYSIS_SOURCES))
$(BUILD)/objects/unwind.a: $(call objects,$(UNWIND_SOURCES))
# The recorder builds without the libraries of readers.
$(RECORDER_FORMATS): $(call objects,$(filter-out formats/in/%,$(FORMATS_SOURCES)))
$(BUILD)/objects/capture.a: $(call objects,$(CAPTURE_SOURCES))
$(ARCHIVES) $(RECORDER_FORMATS) $(BUILD)/objects/capture.a: $(SOURCE_STAMP)
	$(call show,AR)rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

$(SOURCE_STAMP):
	@mkdir -p $(@D) && rm -f $(basename $@).* && touch $@

$(BUILD)/unspool: $(call objects,$(CLI_SOURCES)) $(ARCHIVES)
	$(call show,LINK)$(LINK) -Wl,--build-id $^ $(UNWIND_LIBS)

# The library

.PHONY: library

OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
SONAME := libunspool.so.1
SHARED := $(SONAME).$(basename $(VERSION))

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
BPF_SOURCES := bpf/sampler.bpf.c $(wildcard bpf/*.h bpf/*/*.h) formats/runtimes/recipe.h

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

$(call objects,$(CAPTURE_SOURCES)): | $(SYSCALL_NAMES)
$(call objects,$(SKELETON_USERS)): $(SKELETON)

$(BUILD)/unspool-record: $(call objects,$(CAPTURE_SOURCES)) $(RECORDER_FORMATS)
	$(call show,LINK)$(LINK) $^ $(CAPTURE_LIBS)

# Installing

.PHONY: install install-offline install-recorder install-tool install-shared install-development uninstall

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

include .packaging/packages.mk .packaging/cross.mk
include tests/tests.mk tests/fuzz/fuzz.mk tests/measure.mk .ci/lint.mk

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
