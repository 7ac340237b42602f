"""`pglc calibrate`."""

import click

from pglc.cli.progress import report
from pglc.driver.calibration import calibration_path, measure
from pglc.driver.request import calibrated_ranker_path
from pglc.errors import PglcError
from pglc.support.files import replacing
from pglc.toolchain.clang import MACHINE

_SEED = 500  # of other kernels than those in the shipped labels


@click.command()
@click.option(
    "--device",
    type=click.Choice(["cuda", "opencl"]),
    help="Measure this device, or fail. The default is CUDA's first GPU, if there is one.",
)
@click.option(
    "--kernels",
    type=click.IntRange(0, 10**4),
    default=42,
    show_default=True,
    help="Time the schedules of so many kernels, at a few seconds each. 0 leaves the ranker as it is.",
)
def command(device: str | None, kernels: int) -> None:
    """Measure this idle machine, so that builds choose its best schedules, and programs its best device."""
    calibration = measure([device or "cuda"])
    if device and not calibration.device:
        raise PglcError(f"cannot measure {calibration.absences[0]}")
    for absence in calibration.absences:
        click.echo(f"not measured: {absence}", err=True)
    path = calibration_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text(calibration.text)
    click.echo(calibration.text, nl=False)
    report(f"written to {path}")
    if kernels and MACHINE == "x86_64":
        _adapt_ranker(kernels)


def _adapt_ranker(kernels: int) -> None:
    from pglc.costmodels.ranker.model import ranker_for
    from pglc.training.ranker.adapting import SHIPPED, calibrated
    from pglc.training.ranker.labelling import jobs_for, labelled

    report(f"timing the schedules of {kernels} kernels")
    batches = labelled(jobs_for(["-march=native"], None, kernels, _SEED), _SEED, False, report)
    shipped, path = ranker_for("shipped"), calibrated_ranker_path()
    assert shipped
    if not (cases := [each for batch in batches for each in batch if len(each.schedules) > 1]):
        raise PglcError("no kernel could be timed, so the ranker stays as it is")
    ranker, scores = calibrated(shipped, cases)
    for name, score in scores.items():
        report(f"{name}: {score}")
    if (winner := next(iter(scores))) == SHIPPED:
        path.unlink(missing_ok=True)
    else:
        with replacing(path) as draft:
            draft.write_text(ranker.text)
    report(f"builds will use {winner}" + f", by {path}" * (winner != SHIPPED))
