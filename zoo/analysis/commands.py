"""From options to written pages."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from zoo.analysis.inspection import inspection
from zoo.analysis.page import Page
from zoo.analysis.report import run_report
from zoo.data import DataModule
from zoo.errors import UserError
from zoo.runs.arguments import Option, option, prepare
from zoo.runs.fit import quiet_lightning
from zoo.runs.from_python import from_python
from zoo.runs.lightning_cli import ZooCLI
from zoo.runs.restore import restored
from zoo.runs.tracking import wandb_run
from zoo.tasks.checkpoint import checkpoint_file


def inspect(data: Any, out: str | Path | None = None, **options: Any) -> dict[str, Any]:
    """Do what `zoo inspect` does, and return what its JSON holds. With no `out`, write nothing.

    `data` is anything that `zoo.fit` takes.
    """
    given = from_python({"data": data, **options})
    return write_inspection(given.options, out and Path(out), given.data).content


def report(
    run: str | Path, stage: Literal["val", "test"] = "val", **options: Any
) -> dict[str, Any]:
    """Do what `zoo report` does, and return what its JSON holds."""
    given = from_python(options)
    return write_report(Path(run), stage, given.options, given.data)[0].content


def write_inspection(options: Sequence[Option], out: Any, data: DataModule | None = None) -> Page:
    if out and (out / "report.html").exists() and not (out / "inspection.json").exists():
        raise UserError(f"{out} holds another report. Choose another --out.")
    has_task = "model" in prepare(options).classes
    with quiet_lightning():
        # The parser wants a task, though none is trained.
        cli = ZooCLI(
            [*[option("model", "NodeClassification")] * (not has_task), *options], command="inspect"
        )
    page = inspection(data or cli.datamodule, cli.model if has_task else None)
    if out:
        page.write(out, "inspection.json")
        _log(page, cli.config.wandb, out, "inspection")
    return page


def write_report(
    run: Path,
    stage: Literal["val", "test"],
    options: Sequence[Option],
    data: DataModule | None = None,
) -> tuple[Page, Path]:
    folder = checkpoint_file(run).parent
    with quiet_lightning():
        cli = restored([option("ckpt_path", run), *options], "report")
    page = run_report(cli.model, data or cli.datamodule, folder, stage)
    page.write(out := cli.config.out or folder, "report.json")
    _log(page, cli.config.wandb, out, f"{folder.name} report")
    return page, out


def _log(page: Page, project: str | None, folder: Path, name: str) -> None:
    with wandb_run(project, folder, name=name, job_type="report") as tracker:
        if tracker is not None:
            import wandb

            images = {
                each.title: wandb.Image(each.pixels()) for each in page.sections if each.figure
            }
            tracker.log(
                images
                | {"page": wandb.Html((folder / "report.html").read_text("utf-8"), inject=False)}
            )
