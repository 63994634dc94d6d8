# make fuzz [ONLY='json csv'] [SECONDS=n]    runs each libFuzzer target for so long
# docs/fuzzing.md says what each one checks.

FUZZ_TARGETS = $(or $(ONLY),$(notdir $(basename $(wildcard tests/fuzz/targets/*.c))))
FUZZ_CC ?= clang
fuzz: SECONDS ?= 300

# Apart from the other builds, since this one is clang's. Warnings are for `make lint`.
FUZZING = BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' WARNINGS=-w CFLAGS='-O1 -gline-tables-only \
    -fno-omit-frame-pointer -fsanitize=fuzzer-no-link,address,undefined'

# From an archive, a target links only what it reaches, which keeps its map of edges small.
$(BUILD)/product.a: $(call objects,$(filter-out cli/%,$(SOURCES)) $(wildcard tests/fuzz/*.c) \
    $(filter-out %/source.c,$(call sources,slets/plugins/http/feed)))
	@echo "  AR  $@"
	@rm -f $@ && $(AR) rcsT $@ $^

$(FUZZ_TARGETS:%=$(BUILD)/targets/%): $(BUILD)/targets/%: \
    $(BUILD)/objects/tests/fuzz/targets/%.o $(BUILD)/product.a
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) -fsanitize=fuzzer $^ $(LDLIBS) $(http_LIBS) -o $@

.PHONY: fuzz
fuzz:
	@.ci/packages $(BUILD_PACKAGES) clang libclang-rt-dev llvm
	@$(MAKE) -j$(JOBS) $(FUZZING) $(FUZZ_TARGETS:%=$(BUILD)/fuzz/targets/%)
	@tests/fuzz/run $(BUILD)/fuzz '$(SECONDS)' $(FUZZ_TARGETS)
