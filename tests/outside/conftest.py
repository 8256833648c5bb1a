import pytest

from support.chat import Chat
from support.serving import write_lending


@pytest.fixture(scope="session")
def lending(tmp_path_factory):
    return write_lending(tmp_path_factory.mktemp("lending"))


@pytest.fixture
def chat():
    with Chat(user=lambda _: "Go on.", judge=lambda _: "Yes") as endpoint:
        yield endpoint
