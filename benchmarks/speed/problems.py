"""zoo's reading and split of some data, for the peers to work on."""

from zoo.data import Question
from zoo.graph import Needs


def served(data, units, target=None):
    data.serve(data.prepare(Question(units, target)), Needs())
    return data.problem
