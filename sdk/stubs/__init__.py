"""Generated from proto/ by scripts/make-stubs. Do not edit."""
