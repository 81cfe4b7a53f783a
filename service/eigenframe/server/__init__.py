"""The gRPC server. `lifecycle` runs one; `settings` loads nothing heavy."""
