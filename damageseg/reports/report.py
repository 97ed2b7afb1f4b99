"""report.html: one page that needs no network, with its pictures in the folder beside it."""

from pathlib import Path
from typing import Any

from damageseg.reports.buildings import rank_buildings
from damageseg.reports.hatching import swatch
from damageseg.reports.pages import write_page
from damageseg.reports.records import PhotoFiles, Record, photo_key
from damageseg.reports.results import Results

DECIMALS = 6


def write_report(path: Path, results: Results) -> None:
    scheme, ranking_class = results.scheme, results.ranking_class
    buildings = rank_buildings(results)
    photos = [_photo(record, results) for record in results.ranked]
    seen = [record for record in results.records if not record.is_blank]
    classes = [
        {
            "name": entry.name,
            "role": entry.role,
            "color": entry.color,
            "swatch": swatch(at, scheme),
            "share": sum(record.shares[at] for record in seen) / max(len(seen), 1),
            "photos": sum(record.regions[at] > 0 for record in results.records),
            "regions": sum(record.regions[at] for record in results.records),
        }
        for at, entry in enumerate(scheme.classes)
    ]
    content = {
        "measure": "Damage share" if ranking_class is None else f"Share of {scheme.names[ranking_class]}",
        "noun": "file" if results.maps else "photo",
        "files": vars(PhotoFiles.of("{key}", "")),
        "classes": classes,
        "photos": photos,
        "columns": results.groups.columns if results.groups else [],
        "buildings": [
            {
                "name": building.name,
                "score": building.score,
                "photos": len(building.records),
                "views": building.whole_views,
                "key": photo_key(building.records[0].name),
                "details": results.groups.details.get(building.name, []) if results.groups else [],
            }
            for building in buildings
        ],
    }
    write_page(
        path,
        "report.html",
        content=content,
        results=results,
        shares=sorted(photo["share"] for photo in photos if photo["share"] is not None),
        placed=sum(photo.get("latitude") is not None for photo in photos),
        ground=_ground(results) if results.maps else None,
    )


def _ground(results: Results) -> dict[str, Any]:
    from damageseg.reports.overviews import write_overviews

    areas, overviews = results.building_areas, write_overviews(results.folder, results.maps)
    return {
        "buildings": len(results.layer),
        "built": sum(map(sum, areas.values())),
        "mapped": sum(sum(each.pixels) * each.ground.resolution**2 for each in results.maps if each.ground),
        "overviews": [(view, sum(len(areas[name]) for name in view.names)) for view in overviews],
        "unshown": sum(not record.is_blank for record in results.maps) - sum(len(v.names) for v in overviews),
    }


def _photo(record: Record, results: Results) -> dict[str, Any]:
    share = results.ranking_share(record)
    photo = {
        "name": record.name,
        "key": photo_key(record.name),
        "size": [record.width, record.height],
        "share": share and round(share, DECIMALS),
        "shares": [round(value, DECIMALS) for value in record.shares],
        "regions": record.regions,
        "uncertainty": round(record.uncertainty, DECIMALS),
    }
    if record.ground:
        photo["ground"] = f"{record.ground.resolution:.3g} m a pixel, seen at {record.ground.seen_at:.3g} m"
    if results.groups:
        photo["building"] = results.groups.building[record.name]
    return photo if results.locations is None else photo | results.locations[record.name]._asdict()
