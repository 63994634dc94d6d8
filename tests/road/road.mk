# make road [EXPRESSWAYS=n] [SECONDS=n] [SEED=n]
# docs/linear-road.md explains the variables and the method.

road: SECONDS ?= 60
road: SEED ?= 1

ROAD_RULES := config/linear-road/rows.c config/linear-road/tolls.c
ROAD_SOURCES := $(call sources,tests/road) $(ROAD_RULES) tests/bench/process.c \
    $(addprefix base/,buffer.c clock.c map.c memory.c pool.c random.c)
ROAD := $(addprefix $(BUILD)/road/,road road.so example.xml)

$(BUILD)/road/road: $(call objects,$(ROAD_SOURCES)) $(BUILD)/librunnel.so
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) $^ -Wl,-rpath,'$$ORIGIN/..' $(LDLIBS) -o $@

$(BUILD)/road/road.so: $(call objects,$(ROAD_RULES) config/linear-road/slet.c)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) -shared $^ -o $@

$(BUILD)/road/example.xml: config/linear-road/road.xml
	@install -D -m 644 $< $@

.PHONY: road road-programs
road-programs: $(BUILD)/runnel $(ROAD)
test-programs: $(ROAD)

road:
	@.ci/packages $(BUILD_PACKAGES) sqlite3
	@$(MAKE) -j$(JOBS) road-programs >&2
	@rm -rf $(BUILD)/road/run && mkdir $(BUILD)/road/run
	@cd $(BUILD)/road/run && PATH="$(abspath $(BUILD)):$(abspath $(BUILD))/road:$$PATH" && \
	    road small '$(SEED)' && sqlite3 <'$(abspath tests/road/validate.sql)' && \
	    road cost '$(SEED)' 20 5 && rm rows.csv *.jsonl && \
	    road $(if $(EXPRESSWAYS),pace,most) '$(SEED)' '$(or $(EXPRESSWAYS),100)' '$(SECONDS)'
