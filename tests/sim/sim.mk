# make sim [SEEDS=n] [BROKERS=n]    that many seeds, and the scale report up to that size
# make sim SEED=n [TRACE=1]         one seed again
# docs/simulation.md has the rules that are checked, and docs/performance.md the figures.

sim: SEEDS ?= $(if $(SEED),1,500)
sim: BROKERS ?= $(if $(SEED),0,10000)

$(BUILD)/sim: $(call objects,$(call sources,tests/sim) $(filter-out cli/%,$(SOURCES)))
	@echo "  LD  $@"
	@$(LINK) $^ $(LDLIBS) -o $@

# Ten thousand brokers take turns all over gigabytes of heap, which is much quicker in huge pages.
.PHONY: sim
sim:
	@.ci/packages $(BUILD_PACKAGES)
	@$(MAKE) -j$(JOBS) $(BUILD)/sim >&2
	@GLIBC_TUNABLES=glibc.malloc.hugetlb=1 \
	    $(BUILD)/sim '$(or $(SEED),1)' '$(SEEDS)' '$(BROKERS)' $(if $(TRACE),trace)
