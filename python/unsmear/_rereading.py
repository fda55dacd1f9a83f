"""Reading a Dask array a second time. If two passes shared their reads, every chunk would wait in
memory for the first to end. Dask's own `bind` is meant for this, but fails on a sliced array."""

from typing import Any

import dask.array as da
from dask._task_spec import convert_legacy_graph  # It has no public name.
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef


def read_again(array: da.Array, after: Any) -> da.Array:
    """The same values from tasks of their own, which start only once the delayed `after` is done."""
    outputs = list(flatten(array.__dask_keys__()))
    graph = convert_legacy_graph(cull(dict(array.__dask_graph__()), outputs)[0])
    name = f"again-{tokenize(array.name, after.key)}"
    # What is in memory already stays shared.
    tasks = {key: node for key, node in graph.items() if not isinstance(node, DataNode | TaskRef)}
    renamed = {key: (f"read-{name}", index) for index, key in enumerate(tasks)}
    copy = {key: node for key, node in graph.items() if key not in tasks}
    for key, task in tasks.items():
        inputs = {other: renamed[other] for other in task.dependencies if other in renamed}
        again = task.substitute(inputs, key=renamed[key])
        copy[renamed[key]] = again if inputs else Task(renamed[key], _first, again, TaskRef(after.key))
    for key in outputs:
        copy[name, *key[1:]] = Task((name, *key[1:]), _first, TaskRef(renamed.get(key, key)))
    return da.Array(HighLevelGraph.from_collections(name, copy, [after]), name, array.chunks, meta=array)


def _first(value: Any, *_: object) -> Any:
    return value
