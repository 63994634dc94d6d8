# make limits [ONLY=words]
# docs/limits.md explains the method.

.PHONY: limits
limits:
	@.ci/packages $(TEST_PACKAGES) util-linux
	@$(MAKE) -j$(JOBS) all tests/console/node_modules/.installed $(addprefix $(BUILD)/peers/,postgresql dovecot mosquitto) >&2
	@PYTHONPATH=tests/support /usr/bin/python3 -B tests/limits/run.py $(BUILD) '$(ONLY)'
