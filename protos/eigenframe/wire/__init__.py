"""The contract's types as protobuf messages and back, for both ends of a call."""
