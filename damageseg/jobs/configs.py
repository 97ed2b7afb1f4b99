"""`damageseg configs`."""

import sys

import yaml

from damageseg.runs.configs import packaged_names, resolve


def configs(name: str | None = None) -> None:
    """List the packaged configs, or print one with its parents merged in.

    Example: damageseg configs resnet_emb_3cls.yaml

    Args:
        name: A packaged config or a path.
    """
    listing = "".join(f"{packaged}\n" for packaged in packaged_names())
    sys.stdout.write(yaml.safe_dump(resolve(name), sort_keys=False) if name else listing)
