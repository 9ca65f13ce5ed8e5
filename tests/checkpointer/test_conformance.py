import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate

from tests.checkpointer.databases import EVERY_WAY


@pytest.mark.parametrize("backend", EVERY_WAY)
async def test_all_81_conformance_tests_pass(saver):
    @checkpointer_test(name="SQLSaver")
    async def factory():
        yield saver

    results = (await validate(factory)).results.values()
    assert [failure for result in results for failure in result.failures] == []
    assert sum(result.tests_passed for result in results) == 81
