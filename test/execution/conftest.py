import pytest

pytest.register_assert_rewrite("harness")

from harness import Npuc  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--graph-seeds",
        default="0:12",
        metavar="FIRST:END",
        help="the random graphs that test_random_graphs.py tries (default: %(default)s)",
    )
    parser.addoption(
        "--chain-length",
        type=int,
        default=5000,
        help="the nodes in the chain of test_limits.py (default: %(default)s)",
    )


@pytest.fixture
def npuc(tmp_path):
    """The programs under test, working in this test's own folder."""
    return Npuc(tmp_path)
