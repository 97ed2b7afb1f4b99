"""`damageseg compare`."""

import logging
from pathlib import Path

from damageseg.errors import UserError, bullets
from damageseg.files import check_unused, numbered

log = logging.getLogger(__name__)


def compare(runs: list[Path], *, out: Path | None = None) -> int:
    """Rank runs with error bars, and measure what embeddings, superpixels and other options change.

    Example: damageseg compare runs

    Args:
        runs: Runs, folders that `validate --out` wrote, or folders that hold either.
        out: A new folder for the page, the tables and the plots. By default comparison-N.
    """
    from damageseg.reports.compare_outputs import write_comparison
    from damageseg.reports.compare_results import read_groups
    from damageseg.reports.compare_tables import Comparison

    out = out or numbered(Path("comparison"))
    check_unused(out)
    groups, skipped = read_groups(runs)
    if not groups:
        raise UserError(
            "There is nothing to compare. Name runs that `damageseg fit` finished, "
            f"or folders that `damageseg validate --out` wrote.{bullets(skipped)}"
        )
    log.info("%s\n", write_comparison([Comparison(results) for results in groups], out))
    if skipped:
        log.warning("Skipped %d:%s", len(skipped), bullets(skipped))
    log.info("All tables and plots are in %s, with Markdown and CSV beside it.", out / "comparison.html")
    return int(bool(skipped))
