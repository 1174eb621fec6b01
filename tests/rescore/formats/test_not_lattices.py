from rescore.search.lattices import is_lattice


def test_no_list_is_taken_for_a_lattice(sample, save):
    path = save(sample[1])
    assert not any(map(is_lattice, [path, *path.parent.rglob("*")]))
