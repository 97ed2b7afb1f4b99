"""Tiny files under the names that the docs' examples use. Each is made once, on demand."""

import re
import shutil
from contextlib import chdir

import numpy as np
import yaml
from box_makers import save_detector
from command_line import cli
from geo_makers import town, write_layer, write_raster
from grade_makers import write_xbd
from pages import ROOT
from plotting import real_plots
from sam_makers import save_sam
from scene_makers import write_scenes
from tiny_models import save_backbone
from villages import UTM, Village

# A file in the working folder comes before the packaged config of its name, and may build on it.
TRAINER = {"max_epochs": 1, "limit_train_batches": 2, "accelerator": "cpu", "precision": "32-true"}
TOKENS = {"window": 56, "stride": 56, "views": 1}
CONFIGS = {  # the dataset that it takes, and its `data` section
    "fast": ("streets", TOKENS | {"min_side": 70}),
    "resnet_emb_3cls": ("streets", {"window": 64, "stride": 64}),
    "footprints_fast": ("tiles", TOKENS | {"coarsest": 0.5}),
    "grades_fast": ("xbd", {"side": 56, "span": 32, "views": 1, "place_size": 50}),
    "scenes": ("sorted", {"side": 56, "tuned_blocks": 2}),
    "boxes": ("streets", {"max_side": 64}),
}
# A folder comes before the published model of its name.
MODELS = {
    "dinov2": ("facebook/dinov2-small", "convnext_large_mlp.clip_laion2b_augreg_ft_in12k_384"),
    "resnet": ("resnet50.a1_in1k", "resnet18", "efficientnet_b0"),
    "grounding-dino": ("IDEA-Research/grounding-dino-tiny",),
    "detr": ("facebook/detr-resnet-50",),
    "sam": ("facebook/sam-vit-base",),
}
# The first pattern that matches a name gives the path in the store, whose first part names its maker.
NAMES = {
    r"(?:runs/)?(fast|footprints_fast|grades_fast|scenes|boxes)-1": r"run-\1",
    r"runs/(resnet50|efficientnet_b4|densenet201|xception)|FOOTPRINT_RUN": "run-footprints_fast",
    r"runs/\w+-1|RUN": "run-fast",
    r"XBD_RUN": "run-grades_fast",
    r"DATA|data|benchmark": "streets",
    r"labelled-2\.zip|CORRECTED\.zip": "zips/more.zip",
    r"(?i:export|boxes|labelled-1)\.zip": "zips/export.zip",
    r"(?i:photos)": "unseen/images",
    r"(photo|wall|house)\.jpg": "unseen/images/default/street_001.jpg",
    r"(?i:sorted)": "sorted",
    r"survey\.bundle": "fixtures/fast.bundle",
    r"(survey|tiles)\.csv": r"tables/\1.csv",
    r"(new_)?ortho(photo)?\.tif": "town/ortho.tif",
    r"buildings\.gpkg": "town/buildings.gpkg",
    r"(after\.tif|before\.tif|outlines\.gpkg|batch-[12]\.gpkg)": r"village/\1",
    r"(xbd|SegFVG)": r"\1",
}


class Store:
    def __init__(self, folder):
        self.folder = folder

    def find(self, name):
        """What stands in for a name of the docs, if anything does."""
        for pattern, path in NAMES.items():
            if match := re.fullmatch(pattern, name):
                return self.get(match.expand(path))
        return None

    def get(self, path):
        top = path.partition("/")[0]
        maker, *arguments = top.split("-", 1)
        if not (self.folder / top).exists():
            getattr(self, f"_{maker.lower()}")(self.folder / top, *arguments)
        return self.folder / path

    def furnish(self, folder):
        """Put the miniature configs and models into a working folder."""
        for name, (_, data) in CONFIGS.items():
            config = {"base": f"{name}.yaml", "trainer": TRAINER, "data": data}
            (folder / f"{name}.yaml").write_text(yaml.safe_dump(config))
        for kind, names in MODELS.items():
            for name in names:
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).symlink_to(self.get(f"model-{kind}"))
        shutil.copytree(ROOT / "benchmarks" / "study", folder / "benchmarks" / "study")
        return folder

    def _model(self, path, kind):
        save = {"sam": lambda path, _: save_sam(path), "dinov2": save_backbone, "resnet": save_backbone}
        save.get(kind, save_detector)(path, kind)

    def _run(self, path, config):
        data = self.get(CONFIGS[config][0])
        with chdir(self.get("desk")), real_plots():  # so that each task's plots are drawn once
            cli("fit", "--config", f"{config}.yaml", "--data.root", data, "--out", path)

    def _desk(self, path):
        path.mkdir()
        self.furnish(path)

    def _streets(self, path):
        cli("sample", path, "--photos", 7, "--width", 96)

    def _unseen(self, path):
        cli("sample", path, "--photos", 4, "--width", 96, "--seed", 1)

    def _zips(self, path):
        for name, source in {"export": "streets", "more": "unseen"}.items():
            shutil.make_archive(path / name, "zip", self.get(source))

    def _sorted(self, path):
        write_scenes(path)

    def _fixtures(self, path):
        path.symlink_to(ROOT / "tests" / "fixtures" / "format-1")

    def _tables(self, path):
        path.mkdir()
        (path / "survey.csv").write_text("photo,building\nstreet_001.jpg,B-17\n")
        rows = "".join(f"{tile.name},north,metal\n" for tile in self.get("tiles/images").iterdir())
        (path / "tiles.csv").write_text(f"tile,district,roof type\n{rows}")

    def _town(self, path):
        pixels, houses = town()
        write_raster(path / "ortho.tif", pixels)
        write_layer(path / "buildings.gpkg", houses)

    def _tiles(self, path):
        cli("tiles", self.find("ortho.tif"), "--footprints", self.find("buildings.gpkg"), "--out", path)

    def _segfvg(self, path):
        shutil.copytree(self.get("tiles"), path)
        shutil.copytree((path / "masks").rename(path / "masks_v0"), path / "masks_v1")
        shutil.copyfile(path / "val.txt", path / "gold_standard.txt")

    def _xbd(self, path):
        write_xbd(path, {"train": ["izium-fire"] * 3 + ["palu-tsunami"], "test": ["sumy-storm"]})

    def _village(self, path):
        path.mkdir()
        (village := Village.draw()).write(path)
        write_layer(path / "outlines.gpkg", village.outlines, UTM)
        for name, part in {"batch-1": slice(12), "batch-2": slice(12, None)}.items():
            grades = np.array(village.grades[part], object)
            write_layer(path / f"{name}.gpkg", village.outlines[part], UTM, grade=grades)
