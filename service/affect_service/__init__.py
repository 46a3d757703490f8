"""The remote side: models too large for a device. Internal: applications import `sdk`."""
