"""The device runtime. Internal: applications import `sdk`."""
