"""Interactive activation and competition (McClelland 1981), over any table of instances and their properties."""

import collections

import numpy as np

from dnfsim.core.axes import Categories
from dnfsim.core.connection import Connection
from dnfsim.core.errors import DataError
from dnfsim.core.network import Network
from dnfsim.core.sparse import SparseWeights
from dnfsim.datasets.gangs import jets_and_sharks
from dnfsim.fields.inputs import ArrayInput
from dnfsim.io.tables import TableLike, as_table
from dnfsim.pools.pool import Pool


def iac(
    table: TableLike | None = None, probe: str = "", *, name: str | None = None, grossberg: bool = False
) -> Network:
    """A memory that retrieves instances and their properties from any part of them.

    Each column is a pool with a unit for each of its values, and each row has an instance unit, named `_Ken`
    for Ken. Units in a pool inhibit each other; an instance and its values excite each other. A value that
    occurs in several columns is called `column:value`. An empty cell has no unit, but `NA` is a label.

    All units are in the part `units`. The program's alpha is `links.strength`, its gamma `units.inhibition`
    and its estr `external.strength`.

    Args:
        table: A file, a pandas table, or one from `read_table`. By default the Jets and the Sharks.
        probe: The units that get input, with commas between them. Set or sweep it as `probe.values`.
        name: The column that names the instances; by default the first.
        grossberg: Whether to use Grossberg's rule: see `Pool`.
    """
    table = as_table(jets_and_sharks() if table is None else table, filter(None, [name]))
    columns = {table.name(column): table.text(column) for column in table.header if column}
    if not columns or not len(table.cells):
        raise DataError(f"{table.source} is empty. It needs a row for each instance.")
    names = table.labels(name or next(iter(columns)))
    values = [(column, value) for column, cells in columns.items() for value in dict.fromkeys(cells) if value]
    uses, namesakes = collections.Counter(value for _, value in values), collections.Counter(names)
    labels = [value if uses[value] == 1 else f"{column}:{value}" for column, value in values]
    labels += [f"_{own}" if namesakes[own] == 1 else f"_{own} {row}" for row, own in enumerate(names, 1)]
    number = {value: i for i, value in enumerate(values)}
    pairs = [
        (len(values) + row, number[column, value])
        for column, cells in columns.items()
        for row, value in enumerate(cells)
        if value
    ]
    instances, properties = np.transpose(pairs)
    units, groups = Categories("unit", labels), [column for column, _ in values] + [""] * len(names)
    links = SparseWeights(np.append(instances, properties), np.append(properties, instances))
    return Network(
        parts={
            "probe": ArrayInput((units,), np.zeros(units.size)),
            "units": Pool((units,), inhibition=0.1, groups=groups, rule="grossberg" if grossberg else "standard"),
        },
        connections={
            "external": Connection("probe", "units", 0.4),
            "links": Connection("units", "units", 0.1, weights=links),
        },
    ).set({"probe.values": probe})
