"""`zoo predict` and `zoo embed`."""

import argparse
from pathlib import Path
from typing import Any

from zoo.cli.parsing import count, parser_for
from zoo.data import DataModule, Question
from zoo.data.transforms.node2vec import node2vec
from zoo.errors import UserError
from zoo.inference import output
from zoo.inference.predictor import Predictor
from zoo.notices import tell
from zoo.runs.arguments import option, split
from zoo.runs.fit import quiet_lightning
from zoo.runs.lightning_cli import ZooCLI
from zoo.runs.restore import restored
from zoo.tasks.predicting import Request, Vectors

_EPILOG = "Options of zoo fit, such as --data.nodes and --data.edges, replace the run's."


def predict_command(words: list[str]) -> None:
    parser = _parser("predict", output.TABLES)
    add = parser.add_argument_group("links, edges and alignment").add_argument
    add("--pairs", type=_path, help="a table of pairs to score")
    add(
        "--top_k", type=count, help="how many new links (10) or candidate matches (1) for each node"
    )
    add("--min_confidence", type=float, help="at or below which an entity has no match (0.5)")
    add("--of_relation", help="the relation of those links; by default each that the node has")
    given, rest = parser.parse_known_args(words)
    output.refuse_unfit(given.output, output.TABLES)
    output.refuse_inputs(given.output, given.pairs)
    request = Request(
        given.select,
        given.pairs,
        given.top_k,
        given.of_relation,
        given.nearest,
        given.min_confidence,
    )
    with quiet_lightning():
        pieces = _predictor(given, rest, "predict").pieces(request)
        rows = output.write_table(pieces, given.output)
    print(f"Wrote {rows:,} predictions to {given.output}")


def embed_command(words: list[str]) -> None:
    parser = _parser("embed", output.VECTORS)
    parser.add_argument("--float16", action="store_true", help="halve the size")
    add = parser.add_argument_group("node2vec, when there is no --ckpt_path").add_argument
    add("--width", type=count, help="of the vectors (64)")
    add("--p", type=_bias, help="a high value keeps a walk from stepping back (1)")
    add("--q", type=_bias, help="a low value leads a walk outward (1)")
    given, rest = parser.parse_known_args(words)
    output.refuse_unfit(given.output, output.VECTORS)
    walks = {name: value for name in ("width", "p", "q") if (value := getattr(given, name))}
    with quiet_lightning():
        if given.ckpt_path and walks:
            raise UserError(f"--{next(iter(walks))} is node2vec's. A run's vectors are as trained.")
        if given.ckpt_path:
            request = Request(given.select, nearest=given.nearest)
            names, vectors = _predictor(given, rest, "embed").vectors(request)
        else:
            options = split(rest)
            if not {"data", "config"} & {each.key for each in options}:
                raise UserError("Give --ckpt_path RUN, or for node2vec --data and its options.")
            # The parser wants a task, though none is trained.
            unused = [option("model", "NodeClassification"), option("data.structure", [])]
            cli = ZooCLI([*unused, *options], command="embed")
            walks["seed"] = cli.config.seed_everything
            names, vectors = _node2vec(_data(cli, given), given.select, **walks)
    output.write_vectors(names, vectors, given.output, given.float16)
    print(f"Wrote {len(vectors):,} vectors of {vectors.size(1)} to {given.output}")


def _parser(command: str, suffixes: tuple[str, ...]) -> argparse.ArgumentParser:
    parser = parser_for(command, _EPILOG)
    parser.add_argument("--ckpt_path", help="a run folder or a .ckpt file")
    parser.add_argument(
        "--output", type=_path, required=True, help=f"a {' or '.join(suffixes)} file"
    )
    parser.add_argument(
        "--select",
        default="all",
        help="all, new (not in the training graph), unlabelled, or a file of ids",
    )
    parser.add_argument(
        "--nearest", type=count, help="for graphs, name so many labelled ones that are most alike"
    )
    return parser


def _predictor(given: argparse.Namespace, rest: list[str], command: str) -> Predictor:
    checkpoint = [option("ckpt_path", given.ckpt_path)] if given.ckpt_path else []
    cli = restored([*checkpoint, *split(rest)], command)
    output.refuse_inputs(given.output, cli.model.data_spec)
    trainer = cli.lone_trainer()
    device, precision = trainer.strategy.root_device, str(trainer.precision)
    return Predictor(cli.model, _data(cli, given), device=device, precision=precision)


def _node2vec(data: DataModule, select: str, **settings: Any) -> Vectors:
    if select in ("new", "unlabelled"):
        raise UserError(f"--select {select} needs a trained run. Give --ckpt_path.")
    problem = data.prepare(Question("unlabelled nodes", split=False))
    for line in data.summary(problem):
        tell(line)
    nodes = problem.examples.select(select, problem.transforms)
    return problem.examples.names(nodes), node2vec(problem.graph(), **settings)[nodes]


def _data(cli: ZooCLI, given: argparse.Namespace) -> DataModule:
    output.refuse_inputs(given.output, cli.datamodule.spec, given.select)
    return cli.datamodule


def _path(text: str) -> Path:
    """A shell leaves the `~` of `--output=~/a.csv` as it is."""
    return Path(text).expanduser()


def _bias(text: str) -> float:
    if not 0.01 <= float(text) <= 100:
        raise argparse.ArgumentTypeError("give a number from 0.01 to 100")
    return float(text)
