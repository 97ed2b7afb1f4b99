from types import SimpleNamespace

from scene_makers import save_scene, scene

from damageseg.formats.photo_search import find_photos
from damageseg.formats.scene_schemes import folder_scheme
from damageseg.reports.ranking import RankingFolder


def test_a_renamed_photo_is_ranked_once(tmp_path):
    path, scheme = save_scene(tmp_path / "photos" / "a.png", 0), folder_scheme(["intact", "collapsed"])
    for name in ("a.png", "b.png"):
        path = path.rename(path.with_name(name))
        folder = RankingFolder(tmp_path / "out", scheme, {"model": "m"}, find_photos([path.parent]))
        folder.write(folder.photos[0], scene(0), SimpleNamespace(chances=[0.25, 0.75]))
        folder.finish()
    rows = (tmp_path / "out" / "summary.csv").read_text().splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == ["b.png"]
