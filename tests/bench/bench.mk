# make bench [ONLY=pattern] [RUNS=n] [SYSTEMS=runnel,nats] [LARGE=1] [READINGS=folder]
# make profile, with the same variables, shows where Runnel's time goes in each trial.
# docs/performance.md explains the variables and the method.

bench: RUNS ?= 3

# The peers are unpacked, not installed, so what they link to has to be named here.
BENCH_PACKAGES := $(BUILD_PACKAGES) jq libnats-dev libatomic1 libcap2 libdlt2 libjemalloc2 liblzf1 \
                  libssl-dev openssl libsystemd0 libwrap0 gpsd-clients ffmpeg
BENCH_SOURCES := $(filter-out %.minimal.c,$(call sources,tests/bench base filters)) \
    connectors/wire/message.c connectors/wire/zmtp.c \
    $(addprefix channels/,batch.c event.c topic.c) \
    $(addprefix broker/placement/,explaining.c mapping.c problem.c ranking.c scoring.c)

$(BUILD)/bench/bench: $(call objects,$(BENCH_SOURCES)) $(BUILD)/librunnel.so
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) $^ -Wl,-rpath,'$$ORIGIN/..' $(LDLIBS) -lnats -lssl -lcrypto -o $@

# One file of 1 GiB from pub to sub. It needs 3 GiB of disk in the build folder.
.PHONY: bench-large
bench-large:
	@.ci/packages $(BUILD_PACKAGES) time
	@$(MAKE) -j$(JOBS) $(BUILD)/runnel >&2
	@tests/bench/large $(BUILD)/runnel $(BUILD)

.PHONY: bench profile
profile: BENCH_PACKAGES += linux-perf python3
profile: UNDER := python3 tests/bench/hotspots.py $(BUILD)/bench/perf.data
profile: RUNS := 1
profile: SYSTEMS := runnel

bench profile:
	@.ci/packages $(BENCH_PACKAGES)
	@tests/bench/peers $(BUILD)/bench/peers
	@$(MAKE) -j$(JOBS) road-programs plugins $(BUILD)/bench/bench >&2
	@PATH="$(abspath $(BUILD)):$(abspath $(BUILD))/bench/peers:$(abspath $(BUILD))/road:$$PATH" \
	    RUNNEL_EXAMPLES=$(abspath config) exec $(UNDER) $(BUILD)/bench/bench \
	    --folder '$(BUILD)/bench' --runs '$(RUNS)' $(if $(READINGS),--readings '$(READINGS)') \
	    $(if $(ONLY),--only '$(ONLY)') $(if $(SYSTEMS),--systems '$(SYSTEMS)') $(if $(LARGE),--large)
