"""Seeded random graphs give ONNX Runtime's answer. --graph-seeds chooses them."""

from random_graphs import random_graph
from random_recipes import RECIPES


def pytest_generate_tests(metafunc):
    first, end = map(int, metafunc.config.getoption("graph_seeds").split(":"))
    metafunc.parametrize("seed", range(first, end))


def test_random_graph(npuc, seed):
    npuc.check(*random_graph(seed, RECIPES))
