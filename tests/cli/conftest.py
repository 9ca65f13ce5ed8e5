import pytest

from tests.cli.processes import User
from tests.cli.provider import Provider
from tests.cli.scripts import KEY
from tests.workspace.helpers import repository


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture
def cli(tmp_path, provider):
    """A user with an OpenAI key, in a repository whose notes.txt says "old"."""
    user = User(tmp_path, provider.url)
    user.env["OPENAI_API_KEY"] = KEY
    repository(user.project, {"notes.txt": "old\n", ".gitignore": "dist/\n__pycache__/\n"})
    yield user
    user.leave()
