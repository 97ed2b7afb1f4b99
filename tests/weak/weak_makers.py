"""Small CVAT datasets of photos with a red patch, and what `fit` reads from a result."""

import numpy as np
from PIL import Image
from scene_makers import scene

from damageseg.formats.labelled import load_labelled
from damageseg.formats.paint import paint

PATCH = (10, 8, 50, 40)
ROOF = '<polygon label="Roof" points="60,0;96,0;96,30"/>'


def box(label, left, top, right, bottom):
    return f'<box label="{label}" xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}"/>'


def outline(label, left, top, right, bottom):
    """A rectangle that is no box, by a fifth corner on its edge."""
    corners = f"{left},{top};{left + 1},{top};{right},{top};{right},{bottom};{left},{bottom}"
    return f'<polygon label="{label}" points="{corners}"/>'


def write_cvat(root, photos, subsets=None):
    """`photos` maps a name to its red patch and its shapes."""
    images = ""
    for seed, (name, (patch, shapes)) in enumerate(photos.items(), 100):
        (path := root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene(seed, patch)).save(path)
        subset = f'subset="{subsets[name]}"' if subsets else ""
        images += f'<image name="{name}" width="96" height="64" {subset}>{shapes}</image>'
    (root / "annotations.xml").write_text(f"<annotations>{images}</annotations>", "utf-8")
    return root


def area(*rectangles):
    mask = np.zeros((64, 96), np.uint8)
    for class_id, (left, top, right, bottom) in rectangles:
        mask[top:bottom, left:right] = class_id
    return mask


def masks_for_fit(out, **options):
    labelled = load_labelled([out], classes=str(out / "classes.yaml"), **options)
    found = {
        s.name: (split, paint(s, labelled.scheme)) for split, each in labelled.splits.items() for s in each
    }
    return found, labelled
