# make          builds build/runnel and librunnel
# make minimal  builds a small program with no plug-ins, gateways or console
# make demo     shows the whole job on this machine's own sensors
# make test     runs every test, and the unit tests again under ASan and UBSan
# make install  installs under PREFIX, which is /usr/local; make deb makes a Debian package
# make lint     checks the layer order, the format, the warnings and clang-tidy
# make bench    measures Runnel beside NATS, Mosquitto and Redis
# make profile  shows where the time goes in each of those measurements
# make churn    runs 200 brokers through faults, and accounts for every event
# make fuzz     runs every parser under libFuzzer, ASan and UBSan
# make faults   runs brokers through kills, partitions, a full disk and more, and checks each promise
# make races    does that, and runs the tests of threaded parts, under ThreadSanitizer
# make soak     has clients come and go for 20 minutes, and checks that nothing grows
# make limits   tries each documented limit at its figure and just past it
# make road     runs the Linear Road workload, and finds how many expressways a node sustains
# make sim      checks the routing in simulated networks, and reports how it scales
# make steps    reports how well the hmm filter finds planted steps
#
# All but the first install the Debian packages that they lack.

MAKEFLAGS += --no-print-directory
BUILD ?= build
VERSION := $(shell sed -n 's/^.define RN_VERSION "\(.*\)"/\1/p' include/runnel/runnel.h)
JOBS := $(shell nproc)

BUILD_PACKAGES := gcc libc6-dev pkg-config libzmq3-dev libczmq-dev libsqlite3-dev libzstd-dev \
                  libxml2-dev libuv1-dev libjansson-dev libxxhash-dev libpcre2-dev zlib1g-dev \
                  libsodium-dev libgnutls28-dev tzdata \
                  libmicrohttpd-dev libwslay-dev libcurl4-gnutls-dev
TEST_PACKAGES = $(BUILD_PACKAGES) libcriterion-dev sqlite3 iproute2 libfaketime \
                 proj-bin libxml2-utils \
                 curl python3-paho-mqtt python3-websockets python3-feedparser \
                 python3-zmq mosquitto-clients openssl libdlt2 libsystemd0 libwrap0 python3-zeep
LINT_PACKAGES = $(TEST_PACKAGES) clang-format clang-tidy shellcheck pyflakes3 libnats-dev \
                libssl-dev

LIBRARIES := libzmq libczmq sqlite3 libzstd libxml-2.0 libuv jansson libpcre2-8 zlib libsodium \
             gnutls libmicrohttpd
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

CFLAGS ?= -O2 -g -flto=auto
LANGUAGE := -std=c11 -D_GNU_SOURCE -iquote . -Iinclude \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES) 2>/dev/null))
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -pthread -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed
FOR_PLUGINS := -Wl,--export-dynamic-symbol='rn_*'
LDLIBS := $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -lwslay -lm

files = $(sort $(shell find $(1) -name node_modules -prune -o -type f -name '$(2)' -print 2>/dev/null))
sources = $(call files,$(1),*.c)
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

LAYERS := base channels filters connectors slets broker cli
PLUGINS := $(patsubst slets/plugins/%/plugin.mk,%,$(wildcard slets/plugins/*/plugin.mk))
SOURCES := $(filter-out channels/archive/sqlite/% $(foreach name,$(PLUGINS),slets/plugins/$(name)/%) \
    %.minimal.c,$(call sources,$(LAYERS)))
UNIT_SOURCES := tests/churn/ledger.c \
    $(filter-out tests/sim/main.c,$(call sources,tests/support tests/sim tests/unit))
CLIENT_SOURCES := $(call sources,connectors/client connectors/wire) \
    $(addprefix base/,base64.c buffer.c clock.c error.c files.c list.c map.c memory.c random.c) \
    base/json/number.c base/json/scan.c base/json/write.c base/open_files.c base/text.c base/units.c \
    $(addprefix channels/,batch.c event.c fragment.c origins.c topic.c)
EXTENSION_SOURCES := $(call sources,channels/archive/sqlite) channels/batch.c channels/event.c \
    channels/topic.c $(addprefix channels/archive/,piece.c reader.c sketch.c store.c stream.c summary.c) \
    $(addprefix base/,buffer.c clock.c error.c log.c map.c memory.c random.c text.c)

.PHONY: all plugins clean demo test test-plain test-sanitized test-programs sanitized-units \
    run-tests lint tidy format
all: $(BUILD)/runnel $(BUILD)/librunnel.so $(BUILD)/librunnel.a $(BUILD)/runnel-sqlite.so plugins

clean:
	rm -rf $(BUILD)

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(BUILD)/runnel: $(call objects,$(SOURCES))
	@echo "  LD  $@"
	@$(LINK) $(FOR_PLUGINS) $^ $(LDLIBS) -o $@

# A plug-in is a folder with a plugin.mk. That adds to the lists of packages and to INCLUDES, and
# sets NAME_LIBS, NAME_BORROWS (sources from elsewhere) and NAME_KINDS. A node seeks a kind as
# KIND.so, so each of those that is not NAME gets a link.
include $(PLUGINS:%=slets/plugins/%/plugin.mk)
LANGUAGE += $(INCLUDES)

plugins: $(PLUGINS:%=$(BUILD)/plugins/%.so)

.SECONDEXPANSION:
$(PLUGINS:%=$(BUILD)/plugins/%.so): $(BUILD)/plugins/%.so: \
    $$(call objects,$$(call sources,slets/plugins/$$*) $$($$*_BORROWS))
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) -shared $^ $($*_LIBS) -lm -o $@
	@$(foreach kind,$(filter-out $*,$($*_KINDS)),ln -sf $(@F) $(@D)/$(kind).so;)

$(BUILD)/librunnel.so: config/system/librunnel.map $(call objects,$(CLIENT_SOURCES))
	@echo "  LD  $@"
	@$(LINK) -shared -Wl,-soname,librunnel.so.1,--version-script=$<,--no-undefined \
	    $(filter %.o,$^) -lzmq -lsodium -lzstd -o $@.1
	@ln -sf librunnel.so.1 $@

# One object with every private name made local, so that none can clash with an application's.
$(BUILD)/librunnel.a: $(CLIENT_SOURCES) $(call objects,$(CLIENT_SOURCES))
	@echo "  AR  $@"
	@$(COMPILE) -fno-lto -nostdlib -r $(CLIENT_SOURCES) -o $(BUILD)/librunnel.o
	@objcopy --localize-hidden $(BUILD)/librunnel.o
	@$(AR) rcs $@ $(BUILD)/librunnel.o

# Compiled apart, to call the SQLite that loads it; and without sanitizers, which that one lacks.
$(BUILD)/runnel-sqlite.so: $(EXTENSION_SOURCES) $(wildcard base/*.h channels/*.h channels/archive/*.h)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(filter-out -fsanitize=%,$(COMPILE)) -include channels/archive/sqlite/host.h $(LDFLAGS) -shared \
	    -Wl,--no-undefined $(EXTENSION_SOURCES) -lzstd -o $@

demo:
	@.ci/packages $(BUILD_PACKAGES)
	@$(MAKE) -j$(JOBS) $(BUILD)/runnel
	@config/demo/run $(BUILD)/runnel

# Tests

SANITIZED = BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)'
criterion = RUNNEL_BUILD=$(abspath $(1)) .ci/criterion $(1)/$(2) --jobs 8

# Criterion's macros take longer to optimise than to run.
$(BUILD)/objects/tests/e2e/%.o $(BUILD)/objects/tests/unit/%.o: override CFLAGS += -O0 -fno-lto

$(BUILD)/tests: $(call objects,$(call sources,tests/e2e))
$(BUILD)/tests $(BUILD)/unit-tests: $(call objects,$(UNIT_SOURCES) $(filter-out cli/main.c,$(SOURCES)))
	@echo "  LD  $@"
	@$(LINK) $(FOR_PLUGINS) $^ $(LDLIBS) -lcriterion -o $@

$(BUILD)/sensor-shared: config/sensor.c $(BUILD)/librunnel.so
	@$(LINK) -Iinclude $< -L$(BUILD) -lrunnel -Wl,-rpath,'$$ORIGIN' -o $@

$(BUILD)/sensor-static: config/sensor.c $(BUILD)/librunnel.a
	@$(LINK) -Iinclude $^ -lzmq -lsodium -lzstd -o $@

test:
	@.ci/packages $(TEST_PACKAGES)
	@.ci/layers
	@$(MAKE) -j$(JOBS) test-programs
	@$(MAKE) -j$(shell expr $(JOBS) + 1) run-tests sanitized-units ONLY=
	@$(call criterion,$(BUILD)/sanitized,unit-tests)
	@$(MAKE) test-staged
	@$(MAKE) test-console ONLY=

# These two take ONLY='suite/*'.
test-plain:
	@.ci/packages $(TEST_PACKAGES)
	@$(MAKE) -j$(JOBS) run-tests

test-sanitized:
	@.ci/packages $(TEST_PACKAGES)
	@$(MAKE) -j$(JOBS) run-tests $(SANITIZED)

# Tests mostly wait, so `make test` builds this meanwhile.
sanitized-units:
	@nice $(MAKE) $(BUILD)/sanitized/unit-tests $(SANITIZED)

test-programs: plugins $(addprefix $(BUILD)/,tests runnel runnel-sqlite.so sensor-shared \
    sensor-static peers/mosquitto peers/promtool peers/dovecot)

$(BUILD)/peers/%:
	@tests/bench/peers $(@D) $(@F)

run-tests: test-programs
	@$(call criterion,$(BUILD),tests) $(if $(ONLY),--filter '$(ONLY)')

# Lint

ALL_C = $(call files,include $(LAYERS) tests config,*.[ch])
SCRIPTS = $(shell grep -rlE --exclude-dir=node_modules '^.!(/usr/bin/env bash|/bin/sh)' .ci config tests)

lint:
	@.ci/packages $(LINT_PACKAGES)
	.ci/layers
	shellcheck $(SCRIPTS)
	pyflakes3 config tests
	@echo clang-format; clang-format --dry-run --Werror $(ALL_C)
	@$(MAKE) -j$(JOBS) --keep-going lint-console tidy

tidy: $(patsubst %.c,$(BUILD)/lint/%.ok,$(filter %.c,$(ALL_C)))

$(BUILD)/lint/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo "  LINT  $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(if $(filter tests/%,$<),-w,-Werror) -O1 -MMD -MP -MT $@ \
	    -MF $(@:.ok=.d) -c $< -o /dev/null
	@clang-tidy --quiet $< -- $(LANGUAGE) -w 2>/dev/null
	@touch $@

format: format-console
	@clang-format -i $(ALL_C)

# These share one set of names, so each gives its defaults to its own targets.
include broker/console/console.mk
include config/system/install.mk
-include tests/bench/bench.mk
-include tests/churn/churn.mk
-include tests/console/console.mk
-include tests/fuzz/fuzz.mk
-include tests/faults/faults.mk
-include tests/limits/limits.mk
-include tests/minimal/minimal.mk
-include tests/release/release.mk
-include tests/road/road.mk
-include tests/sim/sim.mk
-include tests/soak/soak.mk
-include tests/steps/steps.mk
-include $(shell find $(BUILD)/objects $(BUILD)/lint -name '*.d' 2>/dev/null)
