import itertools
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import AddRandomWalkPE

import zoo
from tests.graph_sets import SMILES, Shapes, molecule_frame
from tests.support import DATA, graphs, needs_data, served
from zoo.data.samplers.packed import Packed
from zoo.data.sources.sets import molecules
from zoo.data.transforms.set_structure import structure_features
from zoo.graph import simple_pattern
from zoo.graph.structure import edge_attributes


def bound(data, target="classes"):
    served(data, "graphs", target)
    return data


def joined(members):
    whole = Batch.from_data_list([Data(**each.stored) for each in members])
    return zoo.Graph(whole.x, whole.edge_index, edge_weight=whole.edge_weight), whole


def edge_rows(graph):
    return sorted(zip(*graph.edge_index.tolist(), graph.edge_weight.tolist(), strict=True))


@pytest.mark.parametrize("forms", [nullcontext, zoo.ops.reference_forms])
@given(st.lists(graphs(weighted=True), min_size=1, max_size=5), st.data())
def test_a_cut_is_what_pyg_collates(forms, members, draw):
    chosen = draw.draw(st.lists(st.integers(0, len(members) - 1), min_size=1))
    graph, whole = joined(members)
    with forms():
        edges = edge_attributes(graph, graph.edge_index[1].argsort())
        batch = Packed.of(graph.replace(**edges, ptr=whole.ptr))[torch.tensor(chosen)]
    expected = joined([members[number] for number in chosen])[1]
    assert all(torch.equal(batch[name], expected[name]) for name in ("x", "batch", "ptr"))
    assert edge_rows(batch) == edge_rows(expected)


def test_cycles_are_pygs_random_walk_encoding():
    members = [zoo.Graph(torch.ones(n, 1), torch.randint(n, (2, 2 * n))) for n in (1, 5, 70, 40)]
    graph, whole = joined(members)
    pattern = simple_pattern(graph)
    simple = Data(edge_index=torch.stack([pattern.row, pattern.col]).long(), num_nodes=116)
    expected = AddRandomWalkPE(12)(simple).random_walk_pe[:, 1:]
    torch.testing.assert_close(structure_features(graph, whole.ptr.diff(), "cycles"), expected)


def test_folds_test_every_graph_once_beside_an_inner_validation_set():
    parts = [
        bound(Shapes(split="kfold", folds=5, split_index=fold)).problem.examples.parts
        for fold in range(5)
    ]
    assert sorted(torch.cat([each["test"] for each in parts]).tolist()) == list(range(80))
    for each in parts:
        assert sorted(torch.cat(list(each.values())).tolist()) == list(range(80))
        assert abs(int((each["test"] % 2).sum()) - 8) <= 1


@needs_data
@pytest.mark.parametrize(
    ("name", "counts"), [("mutag", (188, 3371, 7442)), ("IMDB-BINARY", (1000, 19773, 193062))]
)
def test_tu_sets_have_their_known_sizes(name, counts):
    packed = Packed.of(bound(zoo.TUDataset(name, DATA)).problem.graph())
    assert (len(packed), packed.graph.num_nodes, packed.graph.num_edges) == counts


@needs_data
def test_moleculenet_keeps_its_unreadable_rows():
    source = zoo.MoleculeNet("bbbp", DATA).source
    assert (len(source.sizes), int((source.sizes > 0).sum())) == (2050, 2039)


class TestMolecules:
    def test_a_molecule_is_the_same_in_any_spelling(self):
        made = molecules.featurise(["C[C@H](N)C(=O)O", "OC(=O)[C@@H](N)C", "C[C@@H](N)C(=O)O"])
        first, second, mirror = (sorted(x.round(decimals=4).tolist()) for x in made["x"].split(6))
        assert first == second != mirror
        assert made["twins"][0] == made["twins"][1] != made["twins"][2]

    def test_the_atoms_shares_add_up_to_rdkits_logp(self):
        from rdkit.Chem.Crippen import MolLogP

        made = molecules.featurise(SMILES)
        sums = [float(x[:, -3].sum() / 2) for x in made["x"].split(made["sizes"].tolist())]
        assert sums == pytest.approx([MolLogP(molecules.parse(text)) for text in SMILES], abs=1e-4)

    def test_descriptors_reach_every_atom_of_their_molecule(self):
        from rdkit.Chem.Crippen import MolLogP

        data = zoo.Smiles(pd.DataFrame({"smiles": ["CCO", "C1CC", "c1ccccc1"]}), descriptors=True)
        served(data, "graphs", None, split=False)
        logp = [MolLogP(molecules.parse(text)) / 2 for text in ["CCO"] * 3 + ["c1ccccc1"] * 6]
        assert data.problem.graph().x[:, data.source.made["x"].size(1)].tolist() == pytest.approx(
            logp
        )

    def test_a_scaffold_is_in_one_part_whatever_the_order_of_rows(self):
        found = []
        for frame in (molecule_frame(), molecule_frame().sample(frac=1, random_state=0)):
            data = bound(zoo.Smiles(frame, label="oxygens"))
            scaffolds = [
                set(data.source.scaffolds()[part].tolist())
                for part in data.problem.examples.parts.values()
            ]
            assert not any(a & b for a, b in itertools.combinations(scaffolds, 2))
            found.append(scaffolds)
        assert found[0] == found[1]

    def test_a_molecule_that_is_listed_twice_is_not_both_trained_on_and_scored(self):
        data = bound(
            zoo.Smiles(
                pd.concat([molecule_frame()] * 2), label="oxygens", split="random", test_size=0.4
            )
        )
        seen = [
            set(data.source.twins[part].tolist()) for part in data.problem.examples.parts.values()
        ]
        assert not any(a & b for a, b in itertools.combinations(seen, 2))

    def test_unreadable_molecules_are_reported_by_row(self, caplog):
        frame = molecule_frame()
        frame.loc[[3, 5, 8], "structure"] = ["C1CC", None, "CC O"]
        frame.to_csv("m.csv", index=False)
        data = bound(zoo.Smiles("m.csv", label="oxygens"))
        assert "row 5 ('C1CC'), row 7, row 10 ('CC O')" in caplog.text
        assert not {3, 5, 8} & set(torch.cat(list(data.problem.examples.parts.values())).tolist())

    def test_an_sdf_file_gives_its_molecules_and_their_fields(self):
        from rdkit import Chem

        with Chem.SDWriter("m.sdf") as writer:
            for number, text in enumerate(SMILES):
                molecule = Chem.MolFromSmiles(text)
                molecule.SetProp("activity", str(number))
                writer.write(molecule)
        found, plain = zoo.Smiles("m.sdf", label="activity"), pd.DataFrame({"smiles": SMILES})
        assert torch.equal(found.source.made["sizes"], zoo.Smiles(plain).source.made["sizes"])
        labels = bound(found, "values").source.read_labels("values").values
        assert labels[:, 0].tolist() == [*range(len(SMILES))]

    def test_a_second_column_of_molecules_is_used_or_left_out_by_name(self):
        frame = pd.DataFrame({"smiles": ["CCO", "CCO"], "solvent": ["O", "CC#N"]})
        with pytest.raises(zoo.UserError, match="solvent holds molecules too"):
            zoo.Smiles(frame).load()
        for columns, sizes in (("smiles", [3, 3]), (["smiles", "solvent"], [4, 6])):
            assert zoo.Smiles(frame, smiles=columns).source.made["sizes"].tolist() == sizes

    @pytest.mark.parametrize("header", ["", "structure\n", "SMILES\n"])
    def test_a_bare_list_loses_no_molecule(self, header):
        Path("m.smi").write_text(header + "\n".join(SMILES))
        assert zoo.Smiles("m.smi").source.names()["id"].to_pylist() == SMILES


def set_frames():
    """Node ids repeat from graph to graph."""
    graphs = pd.DataFrame(
        {"Graph": [f"g{n}" for n in range(30)], "big": [n % 2 for n in range(30)]}
    )
    nodes = [
        (f"g{n}", f"v{v}", "ab"[v % 2], n % 2) for n in range(30) for v in range(2 + 2 * (n % 2))
    ]
    edges = [(graph, "v0", node, 1.5 * int(node[1])) for graph, node, *_ in nodes if node != "v0"]
    return {
        "graphs": graphs.assign(site=[n // 3 for n in range(30)]),
        "nodes": pd.DataFrame(nodes, columns=["graph", "node", "kind", "big"]),
        "edges": pd.DataFrame(edges, columns=["graph", "from", "to", "length"]),
    }


class TestTables:
    def test_graphs_are_assembled_and_a_copy_of_the_label_is_no_feature(self):
        data = bound(zoo.GraphSetTables(**set_frames(), label="big", structure=[]))
        batch = Packed.of(data.problem.graph())[torch.tensor([1, 2])]
        assert batch.ptr.tolist() == [0, 4, 6]
        assert batch.x.tolist() == [[1, 0], [0, 1]] * 3
        assert sorted(batch.edge_index.T.tolist()) == sorted(
            pair for a, b in [(0, 1), (0, 2), (0, 3), (4, 5)] for pair in ([a, b], [b, a])
        )
        assert batch.num_edge_features == 1

    def test_the_order_of_rows_and_columns_and_the_separator_make_no_difference(self):
        frames = set_frames()
        frames["nodes"].sample(frac=1).to_csv("nodes.csv", sep=";", index=False)
        frames["edges"][["length", "to", "graph", "from"]].sample(frac=1).to_csv(
            "e.tsv", sep="\t", index=False
        )
        saved = zoo.GraphSetTables(frames["graphs"], "e.tsv", "nodes.csv", label="big")
        stored = [
            bound(data).problem.graph().stored
            for data in (saved, zoo.GraphSetTables(**frames, label="big"))
        ]
        torch.testing.assert_close(*stored)

    def test_with_no_node_table_the_nodes_get_degrees_and_direction_is_a_feature(self):
        frames = set_frames() | {"nodes": None}
        data = bound(
            zoo.GraphSetTables(**frames, label="big", directed=True, ignore="length", structure=[])
        )
        batch = Packed.of(data.problem.graph())[torch.tensor([1])]
        assert batch.x[0, -1] > batch.x[1, -1]
        assert torch.equal(batch.edge_attr[:, 0], (batch.edge_index[1] == 0).float())

    def test_a_row_of_totals_adds_no_class(self):
        frames = set_frames()
        frames["graphs"].loc[30] = ["Total", 15, None]
        assert bound(zoo.GraphSetTables(**frames, label="big")).problem.info.label_names == (
            "0",
            "1",
        )

    def test_a_group_stays_in_one_part(self):
        parts = bound(
            zoo.GraphSetTables(**set_frames(), label="big", group="site")
        ).problem.examples.parts
        sites = [set((part // 3).tolist()) for part in parts.values()]
        assert not any(a & b for a, b in itertools.combinations(sites, 2))

    @pytest.mark.parametrize(
        ("table", "column", "value", "message"),
        [
            ("edges", "to", "v9", "no node of their graph"),
            ("edges", "graph", "g99", "no graph of"),
            ("nodes", "node", "v1", "repeats of an id"),
            ("graphs", "Graph", "g1", "repeats of an id"),
        ],
    )
    def test_a_broken_table_is_refused(self, table, column, value, message):
        frames = set_frames()
        frames[table].loc[0, column] = value
        with pytest.raises(zoo.UserError, match=message):
            bound(zoo.GraphSetTables(**frames, label="big"))
