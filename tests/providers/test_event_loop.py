from benchmarks import loops
from benchmarks.runtime import crowd
from routing_graph.checkpointers import SQLSaver


async def test_async_threads_never_block_the_loop_on_io(tmp_path):
    with SQLSaver(f"sqlite:///{tmp_path}/runs.db") as saver:
        await crowd(loops.routing_graph(5, saver, writes=True), threads=4, calls=5)  # raises on blocking I/O
        assert [thread.status for thread in saver.list_threads()] == ["idle"] * 4
