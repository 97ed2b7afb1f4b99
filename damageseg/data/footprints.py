"""The DataModule for tiles with building masks. It brings every tile to one ground resolution."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from damageseg.data.base import check_range
from damageseg.data.entries import Entry
from damageseg.data.masks import MaskData
from damageseg.data.overhead import TileWindows, TokenTileWindows
from damageseg.data.tile_views import TileViews, in_pieces, pieces_of
from damageseg.data.views import plan_views, with_views
from damageseg.errors import UserError, counted
from damageseg.formats.labelled import Labelled
from damageseg.formats.photos import Size
from damageseg.formats.sample import Sample
from damageseg.inference.settings import Settings

WINDOW_TOKENS = 37  # along the side of what is embedded at once; attention's cost grows with it
OWN_ATTRIBUTES = "classification.csv"  # SegFVG's


class FootprintData(MaskData):
    smaller = "a coarser --data.resolution"

    def __init__(
        self,
        root: str | list[str] = "data",
        classes: str = "buildings",
        empty: Literal["keep", "skip"] | None = None,
        group_by: str | None = None,
        split_seed: int | None = None,
        resolution: float | None = None,
        finest: float = 0.1,
        coarsest: float = 10.0,
        embedder: str | None = None,
        token_depths: list[float] | None = None,
        views: int | None = None,
        window: int = 256,
        stride: int = 224,
        batch_size: int = 32,
        device_batch: int = 16,
        workers: int | None = None,
    ) -> None:
        """Tiles with building masks.

        Args:
            root: A dataset's folder or zip. `--data.root+ MORE` adds one.
            classes: buildings, or a classes.yaml file with the background and one more class.
            empty: Whether tiles with no labels are empty (keep) or not labelled yet (skip).
            group_by: `folder` or a CSV that links tiles to places; a place stays in one split.
            split_seed: Seed of the 85:15 split, if not seed_everything.
            resolution: Metres a pixel to work at. By default the tiles' median, within the next two.
            finest: By default, finer tiles are scaled down to these metres a pixel.
            coarsest: By default, coarser tiles are enlarged to these.
            embedder: The frozen ViT that gives the tokens: a transformers id, or a folder.
            token_depths: Embed a grid of tokens, from the blocks at these shares of the embedder's depth.
            views: With tokens, the augmented views of each tile to embed; by default fewer for more tiles.
            window: Side of the windows that the network sees.
            stride: Distance between windows.
            batch_size: The effective batch, over all devices.
            device_batch: Most windows on a device at once. Lower it when memory runs out.
            workers: Loader processes; by default the cores that training leaves free.
        """
        super().__init__(
            *(root, classes, empty, group_by, split_seed, embedder, token_depths, views),
            *(batch_size, device_batch, workers),
        )
        check_range("data.resolution", 1 if resolution is None else resolution, 0.001, 1000)
        check_range("data.finest", finest, 0.001, coarsest)
        self.resolution, self.finest, self.coarsest = resolution, finest, coarsest
        self.training_settings = Settings(window, stride, min_side=window, max_side=0)

    def read_labelled(self) -> Labelled:
        labelled = super().read_labelled()
        if len(labelled.scheme) != 2:
            raise UserError(
                f"Footprints have two classes, and --data.classes {self.classes} gives "
                f"{', '.join(labelled.scheme.names)}. Pass `buildings`, or a file that merges them into two."
            )
        return labelled

    def learned_settings(self) -> Settings:
        stated = [sample.resolution for sample in self.labelled.splits["train"] if sample.resolution]
        earlier = self.earlier.settings if self.earlier else None
        resolution = self.resolution or (earlier.resolution if earlier else None)
        if stated:
            usual = statistics.median_low(stated)
            resolution = resolution or float(f"{min(max(usual, self.finest), self.coarsest):.4g}")
            zoom = usual / resolution
        elif self.resolution:
            raise UserError(
                "--data.resolution needs tiles that state their own, such as GeoTIFFs. Leave it out."
            )
        else:
            zoom = (earlier.zoom if earlier else None) or 1.0
        settings = replace(self.training_settings, resolution=resolution, zoom=zoom)
        window = max(WINDOW_TOKENS * self.patch, settings.window)
        return replace(settings, window=window, stride=window * 7 // 8) if self.patch else settings

    def read(self, stage: str) -> None:
        super().read(stage)
        scale = {name: getattr(self.settings, name) for name in ("max_side", "resolution", "zoom")}
        self.training_settings = replace(self.training_settings, **scale)

    def view_bytes(self, sizes: list[Size]) -> int:
        assert self.embedder
        pieces = sum(math.prod(piece) for size in sizes for *_, piece in pieces_of(size, self.settings))
        return plan_views(pieces, self.views, self.embedder, TileViews.most)[1]

    def with_context(self, entries: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
        """Scored tiles are embedded window by window, as `predict` does it."""
        if not (self.embedder and "train" in entries):
            return entries
        pieces = in_pieces(entries["train"], self.settings)
        views = with_views(pieces, self.views, self.embedder, TileViews(pieces))
        return entries | self.embedded({"train": views})

    def prepare_training(self, entries: list[Entry]) -> None:
        self.training = (TokenTileWindows if self.patch else TileWindows)(entries, self.training_settings)

    def attribute_table(self, samples: Sequence[Sample]) -> Path | None:
        """A root may be a zip, or a part of its dataset, and a 16-bit tile is read from the cache."""
        folders = dict.fromkeys([*self.roots, *(sample.photo.parent.parent for sample in samples)])
        return next((table for folder in folders if (table := folder / OWN_ATTRIBUTES).is_file()), None)

    def describe(self) -> str:
        splits, resolution = self.labelled.splits, self.settings.resolution
        text = f"Tiles: {len(splits['train'])} train, {len(splits['val'])} val, "
        if not resolution:
            return f"{text}seen as they are. They state no ground resolution, so `predict` cannot match it."
        text += f"seen at {resolution:g} m a pixel (--data.resolution)."
        if unstated := sum(not sample.resolution for sample in splits["train"] + splits["val"]):
            text += f" Taken to be like the others, since they state none: {counted(unstated, 'tile')}."
        return text
