from contextlib import ExitStack

import pytest

from tests.providers.seats import APIS, Seat


@pytest.fixture
def seat():
    """Makes a seat: a model on a provider of its own. Afterwards no request was refused and no step is left."""
    made = []
    with ExitStack() as stack:

        def make(api, *steps, strong=False, **options):
            provider, *models = APIS[api]
            made.append(Seat(stack.enter_context(provider()), models[strong], steps, **options))
            return made[-1]

        yield make
    assert [reason for each in made for reason in each.provider.refused] == []
    assert [step for each in made for steps in each.provider.steps.values() for step in steps] == []
