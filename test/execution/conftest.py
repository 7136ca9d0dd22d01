import pytest

pytest.register_assert_rewrite("harness")

from harness import Npuc  # noqa: E402


@pytest.fixture
def npuc(tmp_path):
    """The programs under test, working in this test's own folder."""
    return Npuc(tmp_path)
