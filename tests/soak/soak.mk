# make soak [MINUTES=n] [PLANT=1]
# docs/limits.md explains the variables and the method.

soak: MINUTES ?= 20

$(BUILD)/soak-heap.so: tests/soak/heap.c
	@echo "  LD  $@"
	@$(COMPILE) -shared $< -o $@

.PHONY: soak
soak:
	@.ci/packages $(BUILD_PACKAGES) openssl python3-paho-mqtt python3-websockets python3-zmq
	@$(MAKE) -j$(JOBS) $(BUILD)/runnel $(BUILD)/librunnel.so $(BUILD)/soak-heap.so >&2
	@PYTHONPATH=tests/support /usr/bin/python3 -B tests/soak/soak.py $(BUILD) '$(MINUTES)' \
	    $(if $(PLANT),--plant)
