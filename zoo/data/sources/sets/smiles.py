"""The data modules for molecules."""

import re
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch_geometric import datasets

from zoo.data.cache import cached, fingerprint
from zoo.data.ids import Ids
from zoo.data.sources.graph_set import SPLITS, GraphSet
from zoo.data.sources.pyg_cache import open_dataset
from zoo.data.sources.reading import ReadsFiles
from zoo.data.sources.sets import molecules
from zoo.data.sources.sets.graph_table import GraphColumns, TabledSet
from zoo.data.stages import Fitted
from zoo.data.transforms.graph_set import SPARSE_FROM
from zoo.data.transforms.scaling import side_by_side
from zoo.errors import UserError, some, unknown
from zoo.files import data_folder
from zoo.graph import Graph
from zoo.notices import tell
from zoo.registry import register
from zoo.tables.cells import TEXT
from zoo.tables.names import plain_name
from zoo.tables.options import Columns, listed, texts
from zoo.tables.reading import Readable, content_hash, read_table
from zoo.tables.table import Column, Dialect, Table

_SAMPLE = 50


@register
class Smiles(ReadsFiles, GraphSet):
    """Your own molecules, from a table of SMILES strings or an SDF file. Needs RDKit.

    Args:
        path: A table with a row for each molecule.
        smiles: Its column of SMILES. By default the one that holds them. A list of columns, such as
            a solute's and a solvent's, makes one graph of each row's molecules.
        label: The column to predict, or a list of them. A blank is an unknown label.
        id: A column that names the molecules in predictions. By default their SMILES.
        graph_features: Other columns to use, such as a temperature. By default none.
        unknown_labels: Other texts that mean no label, such as `[NA, "-1"]`.
        split: `scaffold`, `random`, `kfold`, `group`, or a column that says train, val or test.
        group: Molecules with the same value here stay in the same part of the split.
        descriptors: Give each atom its molecule's logP, weight, polar surface and the like.
    """

    added_options = ("day_first",)
    moved_options: ClassVar[dict[str, str]] = {"descriptors": "decimal"}

    def __init__(
        self,
        path: Readable,
        *,
        smiles: Columns = None,
        label: Columns = None,
        id: Column | None = None,
        graph_features: Columns = None,
        unknown_labels: Columns = None,
        split: str | None = None,
        group: Column | None = None,
        descriptors: bool = False,
        **kwargs: Any,
    ) -> None:
        column = None if split in SPLITS else split
        super().__init__(split="public" if column else split, **kwargs)
        self.path, self.smiles, self.id, self.descriptors = path, smiles, id, descriptors
        self.columns = GraphColumns(
            listed(label), texts(unknown_labels), column, group, listed(graph_features)
        )

    @property
    def title(self) -> str:
        return self.path.name.partition(".")[0] if isinstance(self.path, Path) else "molecules"

    def source_settings(self) -> dict[str, Any]:
        return super().source_settings() | {"split": self.columns.split}

    def unhashed_tables(self) -> list[str]:
        return [content_hash(self.path)]

    def load(self) -> "Molecules":
        return self._read(is_trained=False)

    def load_like(self, fitted: Fitted) -> "Molecules":
        return self._read(is_trained=True)

    def _read(self, is_trained: bool) -> "Molecules":
        named = [
            str(name) for name in ("smiles", *listed(self.smiles), self.id) if name is not None
        ]
        is_molecule = lambda text: molecules.parse(text) is not None  # noqa: E731
        table = read_table(
            self.path, "molecules", self.dialect, named + self.columns.named, is_molecule
        )
        chosen: list[Column] = listed(self.smiles)
        if not chosen:
            chosen = [_smiles_column(table)]
            # A trained model reads what it was trained on.
            if not is_trained:
                _refuse_second(table, str(chosen[0]), [*self.columns.named, *listed(self.id)])
        return Molecules(table, chosen, self.id, self.columns, self.descriptors)


@register
class MoleculeNet(GraphSet):
    """One of MoleculeNet's sets, such as ESOL, BACE or BBBP (Wu et al., 2018). Needs RDKit.

    Args:
        name: Which.
        root: The data folder. By default `$ZOO_DATA`, or else the user's cache folder.
        descriptors: Give each atom its molecule's logP, weight, polar surface and the like.
    """

    def __init__(
        self, name: str, root: Path | None = None, *, descriptors: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if name.lower() not in (known := datasets.MoleculeNet.names):
            raise unknown("MoleculeNet dataset", name, [each[0] for each in known.values()])
        self.name, self.root, self.descriptors = name.lower(), root, descriptors

    @property
    def title(self) -> str:
        return str(datasets.MoleculeNet.names[self.name][0])

    def load(self) -> "Molecules":
        dataset = open_dataset(_Download, data_folder(self.root) / "MoleculeNet", name=self.name)
        table = read_table(Path(dataset.raw_paths[0]), "molecules", Dialect(header=True))
        *_, smiles, labels = datasets.MoleculeNet.names[self.name]
        columns = GraphColumns(listed([*table.columns][labels]), None, None, None, [])
        return Molecules(table, [smiles], None, columns, self.descriptors, in_published_order=True)


class _Download(datasets.MoleculeNet):  # type: ignore[misc]
    """PyG's class, for its addresses alone: it would drop the rows that it cannot read."""

    def process(self) -> None:
        pass

    def load(self, *args: Any) -> None:
        pass


class Molecules(TabledSet):
    split_without_groups = "scaffold"

    def __init__(
        self,
        table: Table,
        smiles: list[Column],
        names: Column | None,
        columns: GraphColumns,
        descriptors: bool,
        in_published_order: bool = False,
    ) -> None:
        self.table, self.columns, self.in_published_order = table, columns, in_published_order
        column, *others = (table.need(name, "See --data.smiles.") for name in smiles)
        titles = some(map(table.title, [column, *others]))
        tell(f"{table.name}: {len(table):,} rows, with molecules in {titles}.")
        self.smiles, self.smiles_column = table.text(column), column
        self.parts = [table.text(name) for name in (column, *others)]
        if others:
            dot = pa.scalar(".", TEXT)
            self.smiles = pc.binary_join_element_wise(*self.parts, dot, null_handling="skip")
        self.identity, self.made = _featurised(self.smiles)
        if others:
            # A solvent's rings must not decide the split.
            self.made["scaffolds"] = _featurised(self.parts[0])[1]["scaffolds"]
        self.sizes, self.twins = self.made["sizes"], self.made["twins"]
        # A molecule is the same under any name, and in any spelling.
        self.ids = Ids({"": pa.array(self.twins.numpy()).cast(TEXT)})
        self.name_column, self.descriptors = names, descriptors
        if (unread := (self.sizes == 0).numpy()).any():
            fault = table.fault(column, unread, "no readable molecule", "They are left out.")
            if unread.all():
                raise UserError(
                    f"{str(fault).removesuffix('They are left out.')}See --data.smiles."
                )
            tell(
                f"{fault} All such rows: {some(table.rows[unread], 100)}."
                if unread.sum() > 3
                else str(fault)
            )

    def names(self) -> dict[str, pa.Array]:
        if self.name_column is None:
            return {"id": self.smiles}
        column = self.table.need(self.name_column, "See --data.id.")
        return {"id": self.table.text(column), "smiles": self.smiles}

    def id_names(self) -> list[str]:
        return [self.smiles_column if self.name_column is None else str(self.name_column)]

    def scaffolds(self) -> Tensor:
        """Among ring systems that are as common, the lower key is trained on first."""
        keys: Tensor = self.made["scaffolds"]
        if not self.in_published_order:
            return keys
        distinct, member = keys.unique(return_inverse=True)
        rows = torch.arange(len(keys)).masked_fill(self.sizes == 0, len(keys))
        first = torch.zeros_like(distinct).scatter_reduce_(
            0, member, rows, "amin", include_self=False
        )
        return -first[member]

    def graph(self, columns: Fitted) -> Graph:
        made = self.made
        whole = made["descriptors"].repeat_interleave(self.sizes[self.sizes > 0], 0)
        x = side_by_side(
            [
                made["x"],
                *[whole] * self.descriptors,
                *self._origins(),
                *self.graph_features(columns),
            ],
            sparse_from=SPARSE_FROM,
        )
        return Graph(x, made["edge_index"], made["edge_attr"], num_nodes=int(self.sizes.sum()))

    def _origins(self) -> list[Tensor]:
        """With several columns of molecules, which of them each atom is from."""
        if len(self.parts) == 1:
            return []
        sizes = torch.stack([_featurised(part)[1]["sizes"] for part in self.parts], 1)[
            self.sizes > 0
        ]
        return [
            torch.eye(len(self.parts)).repeat(len(sizes), 1).repeat_interleave(sizes.flatten(), 0)
        ]


def _featurised(smiles: pa.Array) -> tuple[str, dict[str, Any]]:
    """A hash of the molecules, and their graphs."""
    molecules.rdkit()
    strings = smiles.to_pylist()
    identity = fingerprint("\n".join(text or "" for text in strings))
    return identity, cached(
        lambda: molecules.featurise(strings), identity, version("rdkit"), "molecules"
    )


def _atom_counts(table: Table, name: str) -> list[int]:
    """Of its first cells, if most are molecules."""
    cells = (
        table.text(name).drop_null()[:_SAMPLE].to_pylist()
        if table.columns[name].type == TEXT
        else []
    )
    counts = [found.GetNumAtoms() for cell in cells if (found := molecules.parse(cell)) is not None]
    return counts if 2 * len(counts) > len(cells) else []


def _refuse_second(table: Table, first: str, taken: list[Column]) -> None:
    """It may be a solvent to read, or a product that gives the answer away."""
    derived = re.compile("(?i)scaffold|murcko|canonical|isomeric|core|fragment|name")
    for name in [name for name in table.columns if name not in (first, *map(table.find, taken))][
        :50
    ]:
        if not derived.search(name) and max(_atom_counts(table, name), default=0) > 2:
            raise UserError(
                f"{table.name}: {name} holds molecules too. To read both, give --data.smiles "
                f"'[{first}, {name}]'; to leave it out, --data.smiles {first}"
            )


def _smiles_column(table: Table) -> str:
    called = [name for name in table.columns if "smiles" in plain_name(name)]
    found = called or [name for name in table.columns if _atom_counts(table, name)]
    if len(found) != 1:
        could = f"{' or '.join(found)} could" if found else "No column seems to"
        raise UserError(f"{table.name}: {could} hold the molecules. Name one with --data.smiles.")
    return found[0]
