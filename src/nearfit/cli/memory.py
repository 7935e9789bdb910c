"""Whether there is room to hold all the rows of a table, and how to do without."""

from nearfit.cli.columns import Roles
from nearfit.cli.tables.rows import Rows
from nearfit.cli.tables.table import Table

_ROW_BYTES = 200  # about what a smooth needs for each row, beyond its columns
_VALUE_BYTES = 32  # each value is copied a few times on its way to a fit
_MOST_THREADS = 4  # each needs room of its own, some of it for each column
_THREAD_BYTES, _COLUMN_BYTES = 2**27, 2**20
_ROWS_HELD = 4 * 122_880  # writing Parquet holds a few copies of a group of rows
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")


def fits_in_memory(table: Table, roles: Roles) -> bool:
    room = memory_limit(table)
    if 2 * table.size > room:  # known without loading them
        return False
    used = len(roles.x) + len(roles.y) if roles.x else len(table.names)
    return 2 * table.size + len(Rows(table)) * (_ROW_BYTES + _VALUE_BYTES * used) < room


def in_little_memory(table: Table) -> Rows:
    """Rows to draw chunks from. DuckDB keeps in the temporary folder those it has no room for."""
    if table.row_bytes is not None:  # Parquet is read where it lies
        ((threads,),) = table.fetch(f"SELECT least(current_setting('threads'), {_MOST_THREADS})")
        for_threads = _THREAD_BYTES + threads * (_THREAD_BYTES + _COLUMN_BYTES * len(table.names))
        limit = min(for_threads + _ROWS_HELD * table.row_bytes, int(memory_limit(table)))
        table.fetch(f"SET threads = {threads}; SET memory_limit = '{limit}B'")
    return Rows(table)


def memory_limit(table: Table) -> float:
    """DuckDB's: four fifths of the machine's memory, or of a container's or a Slurm job's."""
    ((limit,),) = table.fetch("SELECT current_setting('memory_limit')")
    number, unit = limit.split()
    return float(number) * 1024 ** _UNITS.index(unit)
