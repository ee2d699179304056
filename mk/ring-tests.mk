# SPDX-License-Identifier: MIT
# The suites of the ring and the camera.

COUNTING_MALLOC := $(call objects,tests/support/costs/malloc.cpp)
RING_TESTS := $(call objects,$(wildcard tests/ring/*.cpp))
CAMERA_TESTS := $(call objects,$(wildcard tests/camera/*.cpp))
RACE_TESTS := $(call objects,tests/ring/basics.cpp tests/ring/stress.cpp)

$(COUNTING_MALLOC) $(RING_TESTS) $(CAMERA_TESTS): LOCAL_FLAGS = $(TEST_FLAGS) -Ilibuser

$(BUILD)/tests/ring: $(RING_TESTS) $(HARNESS) $(COUNTING_MALLOC) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS) $(CMOCKA_LIBS))

$(BUILD)/tests/camera: $(CAMERA_TESTS) $(HARNESS) $(GUEST_ONLY) $(COUNTING_MALLOC) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS) $(CMOCKA_LIBS))

$(BUILD)/tests/races: $(RACE_TESTS) $(HARNESS) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS) $(CMOCKA_LIBS))

.PHONY: thread-sanitized
thread-sanitized:
	$(MAKE) BUILD=$(BUILD)/tsan CXXFLAGS="-O1 -g1 -fsanitize=thread" $(BUILD)/tsan/tests/races

test-programs: $(BUILD)/tests/ring
kmod-test-programs: $(BUILD)/tests/camera
