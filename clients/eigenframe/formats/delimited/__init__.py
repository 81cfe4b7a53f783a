"""Delimited text, whether it holds a table or a cloud: its layout, spelling and columns."""
