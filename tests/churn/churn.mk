# make churn [BROKERS=n] [SECONDS=n] [SEED=n]
# docs/performance.md explains the variables and the method.

churn: BROKERS ?= 200
churn: SECONDS ?= 60
churn: SEED ?= 1

CHURN_SOURCES := $(call sources,tests/churn) tests/bench/process.c \
    $(addprefix base/,buffer.c clock.c error.c memory.c text.c units.c)

$(BUILD)/churn/churn: $(call objects,$(CHURN_SOURCES)) $(BUILD)/librunnel.so
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) $^ -Wl,-rpath,'$$ORIGIN/..' $(LDLIBS) -o $@

.PHONY: churn
churn:
	@.ci/packages $(BUILD_PACKAGES)
	@$(MAKE) -j$(JOBS) $(BUILD)/runnel $(BUILD)/churn/churn >&2
	@rm -rf $(BUILD)/churn/run && mkdir $(BUILD)/churn/run
	@cd $(BUILD)/churn/run && PATH="$(abspath $(BUILD)):$$PATH" \
	    exec ../churn '$(BROKERS)' '$(SECONDS)' '$(SEED)'
