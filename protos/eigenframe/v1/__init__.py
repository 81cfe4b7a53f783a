"""Stubs generated from the .proto files here by `make stubs`."""
