"""Small datasets on disk."""

from xml.sax.saxutils import quoteattr

import numpy as np
from PIL import Image

SIZE = (20, 10)


def write_photo(path, seed, size=SIZE, **options):
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(blocks).resize(size, Image.Resampling.BILINEAR).save(path, **options)


def box(label="Building", left=0, top=0, right=10, bottom=5, z=0):
    return (
        f'<box label={quoteattr(label)} xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}" z_order="{z}"/>'
    )


def write_cvat(root, photos, subsets=(), meta="", first_seed=0, file="annotations.xml", size=SIZE):
    """`photos` maps names to their shapes as XML, or is a number of photos with one box each."""
    if isinstance(photos, int):
        photos = {f"p{first_seed + n:03}.png": box() for n in range(photos)}
    images = []
    for n, (name, shapes) in enumerate(photos.items()):
        subset = subsets[n] if subsets else "default"
        write_photo(root / "images" / subset / name, first_seed + n, size)
        fields = f'name={quoteattr(name)} width="{size[0]}" height="{size[1]}"'
        fields += f' subset="{subset}"' * bool(subsets)
        images.append(f"<image {fields}>{shapes}</image>")
    xml = f"<annotations><meta><task>{meta}</task></meta>{''.join(images)}</annotations>"
    (root / file).write_text(xml, encoding="utf-8")
    return root


def write_masks(root, masks, labelmap=None):
    """`masks` are Pillow images or arrays."""
    (root / "masks").mkdir(parents=True)
    for n, mask in enumerate(masks):
        image = mask if isinstance(mask, Image.Image) else Image.fromarray(np.array(mask, np.uint8))
        image.save(root / "masks" / f"p{n}.png")
        write_photo(root / "images" / f"p{n}.jpg", n, image.size)
    if labelmap:
        (root / "labelmap.txt").write_bytes(labelmap.encode())
    return root


def samples(labelled):
    return sorted((sample for split in labelled.splits.values() for sample in split), key=lambda s: s.name)


def names(labelled):
    return {split: [sample.name for sample in found] for split, found in labelled.splits.items()}
