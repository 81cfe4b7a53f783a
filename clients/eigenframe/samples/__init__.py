"""Sample data and sample clients."""
