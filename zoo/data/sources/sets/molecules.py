"""Turns SMILES strings into atoms and bonds, with RDKit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from zoo.data.cache import hashed
from zoo.errors import UserError

MAX_SMILES_LENGTH = 10_000

# Each list's last class is for any other value.
_ELEMENTS = (6, 7, 8, 16, 9, 17, 35, 53, 15, 5, 14, 34, 1, 11, 19)
_ATOM_CLASSES = (
    _ELEMENTS,
    (0, 1, 2, 3, 4),  # bonds to heavy atoms
    (0, 1, 2, 3),  # hydrogens
    (-1, 0, 1),  # charge
    (2, 3, 4),  # RDKit's numbers for sp, sp² and sp³
)
_RING_SIZES = (3, 4, 5, 6, 7)
# RDKit's names, and a usual size for each.
_DESCRIPTORS = {
    "MolLogP": 2,
    "MolMR": 50,
    "MolWt": 200,
    "TPSA": 50,
    "FractionCSP3": 0.5,
    "NumRotatableBonds": 4,
    "NumHDonors": 2,
    "NumHAcceptors": 4,
    "NumAromaticRings": 2,
    "RingCount": 2,
}
_BOND_CLASSES = (
    (1, 2, 3, 12),  # RDKit's numbers for single, double, triple and aromatic
    (0, 2, 3),  # and for no stereochemistry, Z and E
)


def rdkit() -> Any:
    try:
        from rdkit import Chem
    except ImportError:
        raise UserError("Molecules need RDKit: pip install 'gnn-zoo[chem]'") from None
    return Chem


def parse(smiles: str | None) -> Any:
    """The molecule, or None. RDKit would take the text after a space for a name and drop it."""
    from rdkit.rdBase import BlockLogs

    if not smiles or len(smiles) > MAX_SMILES_LENGTH or len(smiles.split(" |")[0].split()) > 1:
        return None
    with BlockLogs():
        molecule = rdkit().MolFromSmiles(smiles)
    return molecule if molecule is not None and molecule.GetNumAtoms() else None


def featurise(strings: Sequence[str | None]) -> dict[str, Any]:
    """All the molecules as one graph. One that cannot be read has the size 0."""
    chem = rdkit()
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    atoms, bonds = [np.zeros((0, 17), np.float32)], [np.zeros((0, 6), np.int64)]
    sizes, canonical, scaffolds, descriptors, start = [], [], [], [], 0
    for text in tqdm(strings, "molecules", leave=False, disable=None):
        molecule = parse(text)
        sizes.append(0 if molecule is None else molecule.GetNumAtoms())
        canonical.append("" if molecule is None else chem.MolToSmiles(molecule))
        scaffolds.append("" if molecule is None else MurckoScaffoldSmiles(mol=molecule))
        if molecule is not None:
            atoms.append(_atoms(molecule))
            bonds.append(_bonds(molecule, start))
            descriptors.append(_descriptors(molecule))
            start += sizes[-1]
    of_atoms, of_bonds = (torch.from_numpy(np.concatenate(rows)) for rows in (atoms, bonds))
    return {
        "x": _one_hot(of_atoms, _ATOM_CLASSES),
        "edge_index": torch.cat([of_bonds[:, :2], of_bonds[:, :2].flip(1)]).T.contiguous(),
        "edge_attr": _one_hot(of_bonds[:, 2:], _BOND_CLASSES).repeat(2, 1),
        "descriptors": torch.tensor(descriptors).view(-1, len(_DESCRIPTORS) + 1),
        "sizes": torch.tensor(sizes),
        "twins": hashed(np.array(canonical, object)),
        "scaffolds": hashed(np.array(scaffolds, object)),
    }


def _atoms(molecule: Any) -> Any:
    """The columns of `_ATOM_CLASSES`, and then numbers on fixed scales."""
    from rdkit.Chem import rdMolDescriptors

    # Each atom's share of the molecule's logP and refractivity (Wildman and Crippen, 1999), with
    # its hydrogens', and of its polar surface (Ertl et al., 2000).
    whole = rdkit().AddHs(molecule)
    shares = np.array(rdMolDescriptors._CalcCrippenContribs(whole))
    count = molecule.GetNumAtoms()
    atoms = [molecule.GetAtomWithIdx(number) for number in range(count)]
    hydrogens = [atom.GetTotalNumHs() for atom in atoms]
    # Added hydrogens follow the other atoms, in the order of those that carry them.
    np.add.at(shares, np.repeat(np.arange(count), hydrogens), shares[count:])
    rings = np.zeros((count, len(_RING_SIZES) + 1))
    for ring in molecule.GetRingInfo().AtomRings():
        rings[ring, min(len(ring), _RING_SIZES[-1] + 1) - _RING_SIZES[0]] = 1
    rows = [
        (
            atom.GetAtomicNum(),
            atom.GetDegree(),
            held,
            atom.GetFormalCharge(),
            int(atom.GetHybridization()),
            atom.GetIsAromatic(),
            # R or S. RDKit's own chiral tag depends on how the string orders the atoms.
            {"R": 1, "S": -1}.get(atom.GetProp("_CIPCode"), 0) if atom.HasProp("_CIPCode") else 0,
            atom.GetMass() / 100,
        )
        for atom, held in zip(atoms, hydrogens, strict=True)
    ]
    surface = np.array(rdMolDescriptors._CalcTPSAContribs(molecule))[:, None] / 20
    return np.hstack([rows, rings, shares[:count] * (2, 0.2), surface], dtype=np.float32)


def _descriptors(molecule: Any) -> list[float]:
    """Of the whole molecule; the last is the share of its atoms that are aromatic."""
    from rdkit.Chem import Descriptors

    own = [getattr(Descriptors, name)(molecule) / size for name, size in _DESCRIPTORS.items()]
    return [*own, 2 * len(molecule.GetAromaticAtoms()) / molecule.GetNumAtoms()]


def _bonds(molecule: Any, start: int) -> Any:
    """The two ends, the columns of `_BOND_CLASSES`, and two flags."""
    rows = [
        (
            start + bond.GetBeginAtomIdx(),
            start + bond.GetEndAtomIdx(),
            int(bond.GetBondType()),
            int(bond.GetStereo()),
            bond.GetIsConjugated(),
            bond.IsInRing(),
        )
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]
    return np.array(rows, np.int64).reshape(-1, 6)


def _one_hot(rows: Tensor, classes: Sequence[Sequence[int]]) -> Tensor:
    """The first columns as classes, and the others as they are."""
    blocks = []
    for column, values in zip(rows.T, classes, strict=False):
        matches = column[:, None] == torch.tensor(values)
        blocks += [matches, ~matches.any(1, keepdim=True)]
    return torch.cat([*blocks, rows[:, len(classes) :]], 1).float()
