"""Tables as people save them (text, workbooks, Parquet, .npy), split into variables and labels."""

from eigenframe.contract import needs_extra

with needs_extra("tables", "Reading or writing a table"):
    from eigenframe.formats.tables.table import (
        DROP_ADVICE,
        Column,
        Table,
        as_text,
        read_table,
        write_table,
    )

__all__ = ["DROP_ADVICE", "Column", "Table", "as_text", "read_table", "write_table"]
