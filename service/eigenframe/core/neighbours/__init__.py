"""Exact neighbourhood moments: a k-d tree, searched by packets of sixteen queries."""
