import random

import pytest

from rescore.scorers.prefix_tree import pack


@pytest.mark.parametrize("nodes", [0, 6, 1000])
def test_each_node_sees_exactly_its_prefix(nodes):
    rng = random.Random(0)
    sequences = [rng.choices(range(3), k=rng.randrange(1, 9)) for _ in range(80)]
    trees = list(pack(sequences, nodes))
    assert sorted(index for tree in trees for index in tree.paths) == list(range(80))
    for tree in trees:
        assert len(tree.tokens) <= nodes or len(tree.paths) == 1
        mask = tree.attention(len(tree.tokens) + 2)
        for index, path in tree.paths.items():
            assert [tree.tokens[node] for node in path] == sequences[index]
            for depth, node in enumerate(path):
                assert tree.depths[node] == depth
                assert mask[node].nonzero()[0].tolist() == path[: depth + 1]


def test_every_prefix_is_stored_once():
    (tree,) = pack([[1, 2, 3], [1, 5], [1, 2, 4], [1, 2], [1, 2, 3]], 100)
    assert tree.tokens == [1, 2, 3, 4, 5]
