"""The maths. No gRPC, files or printing."""
