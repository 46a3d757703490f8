"""The toolchain behind `affect-export`. Internal: applications import `sdk`."""
