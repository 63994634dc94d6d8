# make minimal        builds build/minimal/runnel, for small devices
# make test-minimal   tests that, and reports its size and memory
# make test-arm64     cross-compiles it as build/arm64/runnel, and tests that under qemu-user
# docs/small-devices.md explains them.

LEFT_OUT_COMMANDS := archive bench call deploy directory graph kinds move package pipeline plan \
    pull replay resources session test token top topics topology trace undeploy
LEFT_OUT_KINDS := $(sort \
    $(foreach name,$(PLUGINS) $(OPTIONAL_PLUGINS),$(name) $($(name)_KINDS))) \
    digest ryo simplify sqlite stations xpath json-to-xml csv-to-xml xml-to-json xml-to-csv \
    geodetic displacement geojson gml kml hmm

# A file NAME.minimal.c takes the place of NAME.c. The linker drops what nothing then refers to.
STAND_INS := $(call files,$(LAYERS),*.minimal.c)
LEFT_OUT := $(STAND_INS:.minimal.c=.c) $(LEFT_OUT_COMMANDS:%=cli/%.c) cli/archive_% cli/topology/% \
    $(addprefix connectors/gateways/,http/% mqtt/server/% soap/% udp/% zmq/%)
MINIMAL_SOURCES := $(filter-out $(LEFT_OUT),$(SOURCES)) $(STAND_INS)

$(BUILD)/objects/slets/plugins/library.minimal.o $(BUILD)/lint/slets/plugins/library.minimal.ok: \
    LANGUAGE += -DLEFT_OUT_KINDS='"$(LEFT_OUT_KINDS)"'
$(BUILD)/objects/cli/left_out.minimal.o $(BUILD)/lint/cli/left_out.minimal.ok: \
    LANGUAGE += -D'LEFT_OUT_COMMANDS(ROW)=$(foreach name,$(LEFT_OUT_COMMANDS),ROW($(name)))'
$(call objects,$(STAND_INS)): tests/minimal/minimal.mk

$(BUILD)/runnel-minimal: $(call objects,$(MINIMAL_SOURCES))
	@echo "  LD  $@"
	@$(LINK) -Wl,--gc-sections,-z,max-page-size=16384 $^ $(filter-out -lwslay,$(LDLIBS)) -o $@

MINIMAL_CFLAGS ?= -Oz -flto=auto -fno-PIC -fno-PIE -no-pie -fno-asynchronous-unwind-tables \
    -fno-unwind-tables -fomit-frame-pointer -flto-partition=one

# The arguments of make that build it in a subfolder.
minimal_in = -j$(JOBS) $(BUILD)/$(1)/runnel-minimal BUILD=$(BUILD)/$(1) \
    LIBRARIES='$(filter-out gnutls libmicrohttpd,$(LIBRARIES))'

.PHONY: minimal minimal-arm64 test-minimal test-arm64
minimal:
	@.ci/packages $(BUILD_PACKAGES)
	@$(MAKE) $(call minimal_in,minimal) CFLAGS='$(MINIMAL_CFLAGS)'
	@strip $(BUILD)/minimal/runnel-minimal -o $(BUILD)/minimal/runnel

SYSROOT := $(abspath $(BUILD)/arm64/sysroot)
SYSROOT_PACKAGES := libc6-dev libzmq3-dev libczmq-dev libsqlite3-dev libzstd-dev libxml2-dev \
    libuv1-dev libjansson-dev libxxhash-dev libpcre2-dev zlib1g-dev libsodium-dev
SYSROOT_LIBS := $(SYSROOT)/usr/lib/aarch64-linux-gnu

$(SYSROOT)/.complete:
	@tests/minimal/sysroot $(@D) arm64 $(SYSROOT_PACKAGES)
	@touch $@

minimal-arm64: $(SYSROOT)/.complete
	@.ci/packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross pkg-config
	@PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_LIBDIR=$(SYSROOT_LIBS)/pkgconfig \
	    $(MAKE) $(call minimal_in,arm64) CC=aarch64-linux-gnu-gcc \
	    CFLAGS='$(MINIMAL_CFLAGS) --sysroot=$(SYSROOT)' \
	    LDFLAGS='-Wl,-rpath-link,$(SYSROOT_LIBS):$(SYSROOT)/lib/aarch64-linux-gnu'
	@aarch64-linux-gnu-strip $(BUILD)/arm64/runnel-minimal -o $(BUILD)/arm64/runnel

test-minimal: minimal
	@RUNNEL_DEVICE=$(abspath $(BUILD)/minimal/runnel) $(MAKE) test-plain ONLY='device/*'

test-arm64: minimal-arm64
	@.ci/packages qemu-user
	@RUNNEL_DEVICE=$(abspath $(BUILD)/arm64/runnel) SYSROOT=$(SYSROOT) \
	    RUNNEL_EMULATOR=$(abspath tests/minimal/emulate) $(MAKE) test-plain ONLY='device/*'
