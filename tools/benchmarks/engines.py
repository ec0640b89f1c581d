"""How the cost of a run grows with its work."""

from . import shapes
from .timing import memory, row, seconds, table


def growth(bench, name, strategy, shape):
    return [bench.run_to_the_end(f"{name} x{size}", {**shape(size), "strategies": {"s": strategy}})
            for size in (1, 10)]


def scale(bench):
    """Every engine at 240 and 2,400 nodes, with one crash."""
    def streaming_racks(size):
        return {**shapes.racks(size), "workload": shapes.stream(240 * size, "1h")}

    table("Engine", "240 nodes", "2,400 nodes", "CPU", "Memory at 2,400", "Memory")
    for strategies, shape in ((shapes.BATCH, shapes.racks), (shapes.STREAMING, streaming_racks)):
        for name in filter(bench.wants, strategies):
            small, large = growth(bench, name, strategies[name], shape)
            row(name, seconds(small), seconds(large), f"{large.cpu / small.cpu:.1f}x", memory(large),
                f"{large.mib / small.mib:.1f}x")


def awkward(bench):
    """Every batch engine on awkward shapes: the cost at ten times the work, and its growth."""
    kinds = (shapes.one_huge_rack, shapes.uneven_tasks, shapes.heavy_skew, shapes.deep_dag, shapes.tiny_jobs,
             shapes.long_queue, shapes.fault_storm, shapes.restless_nodes, shapes.mass_outage)
    table("Engine", *(shape.__name__.replace("_", " ") for shape in kinds))
    for engine, strategy in shapes.BATCH.items():
        cells = []
        for shape in kinds:
            name = f"{engine} {shape.__name__}"
            if bench.wants(name):
                small, large = growth(bench, name, strategy, shape)
            cells.append(f"{seconds(large)}, {large.cpu / small.cpu:.0f}x" if bench.wants(name) else "")
        if any(cells):
            row(engine, *cells)
