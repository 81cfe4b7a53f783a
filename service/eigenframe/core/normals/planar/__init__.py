"""Scans of a 2D laser, whose walls are curves in one plane, and whose answers lie in it."""
