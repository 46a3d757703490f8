"""The belief network, written once over a few operations that each back end supplies."""
