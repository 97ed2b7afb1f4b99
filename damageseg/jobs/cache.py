"""`damageseg cache`."""

import logging
import shutil

from rich.filesize import decimal

from damageseg.errors import counted
from damageseg.files import cache_folder

log = logging.getLogger(__name__)


def cache(*, clear: bool = False) -> None:
    """List the cache of decoded photos, masks, embeddings and unpacked zips, or clear it.

    Example: damageseg cache --clear true

    Args:
        clear: Delete it all. The next `fit` makes what it needs again; a running one would stop.
    """
    folder = cache_folder()
    log.info("Cache: %s (DAMAGESEG_CACHE moves it)", folder)
    total = 0
    for kind in sorted(path for path in folder.iterdir() if path.is_dir() and path.name != "locks"):
        sizes = [path.stat().st_size for path in kind.rglob("*") if path.is_file()]
        total += sum(sizes)
        log.info("  %-12s %10s in %s", kind.name, decimal(sum(sizes)), counted(len(sizes), "file"))
    if clear:
        shutil.rmtree(folder)
    log.info("%s %s.", "Cleared" if clear else "In all", decimal(total))
