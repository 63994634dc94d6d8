# make faults [WAVES=n] [SEED=n]
# make races [WAVES=n] [SEED=n] [THREADED='suite/*']
# docs/faults.md explains the variables and the method.

faults: WAVES ?= 26
faults: SEED ?= 1

FAULTS_PACKAGES = $(BUILD_PACKAGES) python3 iproute2 nftables libfaketime util-linux mount

$(BUILD)/faults/witness: $(call objects,tests/faults/witness.c base/clock.c $(CLIENT_SOURCES))
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) $^ $(LDLIBS) -o $@

.PHONY: faults races
faults:
	@.ci/packages $(FAULTS_PACKAGES)
	@$(MAKE) -j$(JOBS) $(BUILD)/runnel $(BUILD)/faults/witness >&2
	@rm -rf $(BUILD)/faults/run && mkdir $(BUILD)/faults/run
	@cd $(BUILD)/faults/run && PATH="$(abspath $(BUILD)):$(abspath $(BUILD))/faults:$$PATH:/usr/sbin" \
	    unshare --map-root-user --net --mount --pid --mount-proc --kill-child \
	    python3 -B $(CURDIR)/tests/faults/run.py '$(WAVES)' '$(SEED)'
	@python3 -B tests/faults/check.py $(BUILD)/faults/run

# ThreadSanitizer

THREADED_SUITES := parallel services services_network durable reload deploy migration remote \
    broker_filters mqtt_session zmq_gateway udp_gateway soap sharing lua pull exec
THREADED ?= @($(subst $() ,|,$(strip $(THREADED_SUITES))))/*
WATCHED = BUILD=$(BUILD)/races CFLAGS='-O1 -g1 -fsanitize=thread'
REPORTS = $(abspath $(BUILD))/races/reports

ifneq ($(findstring -fsanitize=thread,$(CFLAGS)),)
$(BUILD)/runnel $(BUILD)/faults/witness: $(call objects,tests/faults/handover.c)
$(BUILD)/runnel $(BUILD)/faults/witness: \
    LDFLAGS += -Wl,--wrap=zmq_msg_send,--wrap=zmq_msg_recv,--wrap=zmq_msg_init_data
endif

races: export TSAN_OPTIONS = suppressions=$(CURDIR)/tests/faults/suppressions:log_path=$(REPORTS)/process:exitcode=0
races:
	@.ci/packages $(TEST_PACKAGES) $(FAULTS_PACKAGES)
	@$(MAKE) -j$(JOBS) $(BUILD)/tests
	@$(MAKE) -j$(JOBS) $(WATCHED) $(addprefix $(BUILD)/races/,runnel plugins/lua.so)
	@rm -rf $(REPORTS) && mkdir $(REPORTS)
	@status=0; \
	RUNNEL_BUILD=$(abspath $(BUILD))/races .ci/criterion $(BUILD)/tests --jobs 2 --filter '$(THREADED)' || status=1; \
	$(MAKE) $(WATCHED) faults || status=1; \
	if grep -rh '^SUMMARY' $(REPORTS); then echo "see $(REPORTS)" >&2; exit 1; fi; \
	echo "ThreadSanitizer reported nothing"; exit $$status
