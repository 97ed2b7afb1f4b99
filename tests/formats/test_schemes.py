import pytest
import yaml
from dataset_makers import box, write_cvat
from hypothesis import given
from hypothesis import strategies as st

from damageseg.errors import UserError
from damageseg.formats.labelled import load_labelled
from damageseg.formats.schemes import resolve_scheme

LABELS = {"crack 10": None, "Roof": "#FF0000", "_background_": "#000000", "crack 2": "#ff0000", "Debris": "?"}


def from_text(tmp_path, text):
    (tmp_path / "classes.yaml").write_text(text, encoding="utf-8")
    return resolve_scheme(str(tmp_path / "classes.yaml"), {})


def test_war3_merges_war6():
    three, six = resolve_scheme("war3", {}), resolve_scheme("WAR6", {})
    assert six.names == ["Other", "Building", "Roof", "Damage", "Broken Window", "Damaged Roof"]
    assert [three.label_ids[name.lower().replace(" ", "")] for name in six.names] == [0, 1, 1, 2, 2, 2]
    assert (six.ids("structure"), six.ids("damage")) == ([1, 2], [3, 4, 5])


@pytest.mark.parametrize("spec", ["war3", "war6", "eidseg", "auto"])
def test_a_saved_scheme_reads_back_the_same(tmp_path, spec):
    scheme = resolve_scheme(spec, LABELS | {"__ignore__": None, "no": None, "1": None})
    assert from_text(tmp_path, yaml.safe_dump(scheme.to_dict())) == scheme


@given(st.permutations(list(LABELS)))
def test_auto_does_not_depend_on_the_order_of_labels(order):
    scheme = resolve_scheme("auto", {label: LABELS[label] for label in order})
    assert scheme.names == ["_background_", "crack 2", "crack 10", "Debris", "Roof"]
    assert [entry.role for entry in scheme.classes] == [None, None, None, "damage", "structure"]
    assert len({entry.color for entry in scheme.classes}) == 5 and scheme.classes[1].color == "#ff0000"


def test_named_damage_sets_the_damage_classes():
    assert resolve_scheme("auto", LABELS, ["Crack_2"]).ids("damage") == [1]
    with pytest.raises(UserError, match=r"'rust'.*'Debris'"):
        resolve_scheme("auto", LABELS, ["rust"])


def test_a_file_as_people_type_it(tmp_path):
    scheme = from_text(
        tmp_path, "\ufeffclasses:\r\n- Wall\r\n- {Name: Crack, labels: split, colour: Red, role: Damage}"
    )
    crack = scheme.classes[1]
    assert (crack.labels, crack.color, crack.role, crack.weight) == (("split",), "#ff0000", "damage", 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must have keys"),
        ("classes: [a]", "2 to 255"),
        ("classes: [a, {name: b, wieght: 2}]", "unknown key 'wieght'"),
        ("classes: [a, {name: b, weight: -1}]", "above 0"),
        ("classes: [a, {name: b, role: broken}]", "structure or damage"),
        ("classes:\n- a\n- name: b\n  color: #ff0000", "with the quotes"),
        ("classes: [a, {name: b, labels: [A]}]", "two places"),
        ("classes: [a, b]\nignore: [B]", "two places"),
        ("classes: [a, {name: no}]", "must be text"),
        ("classes: [{name: a, color: red}, {name: b, color: red}]", "two classes have"),
        ("format: 2\nclasses: [a, b]", "newer"),
    ],
)
def test_a_slip_in_a_file_is_named(tmp_path, text, cause):
    with pytest.raises(UserError, match=f"classes.yaml.*{cause}"):
        from_text(tmp_path, text)


def test_an_unknown_label_lists_those_found(tmp_path):
    write_cvat(tmp_path, {"a.png": box("Roof") + box("Tree")})
    with pytest.raises(UserError, match=r"Unknown label 'Tree'.*found are 'Roof', 'Tree'"):
        load_labelled([tmp_path], classes="war3")


def test_classes_lead_with_the_datasets_own_spelling(tmp_path):
    shapes = box("roof") * 2 + box("BUILDING") + box("Damaged roof") * 2 + box("broken_window")
    scheme = load_labelled([write_cvat(tmp_path / "a", {"a.png": shapes})], classes="war3").scheme
    assert [entry.labels[0] for entry in scheme.classes] == ["Other", "BUILDING", "Damaged roof"]
    unused = "<labels><label><name>broken window</name></label></labels>"
    scheme = load_labelled([write_cvat(tmp_path / "b", 1, meta=unused)], classes="war6").scheme
    assert scheme.classes[4].labels == ("broken window",)


def test_auto_keeps_an_earlier_scheme_that_covers_the_labels(tmp_path):
    write_cvat(tmp_path, {"a.png": box("Roof")})
    earlier = resolve_scheme("auto", LABELS)
    assert load_labelled([tmp_path], classes="auto", earlier_scheme=earlier).scheme.names == earlier.names
    other = resolve_scheme("eidseg", {})
    assert load_labelled([tmp_path], classes="auto", earlier_scheme=other).scheme.names == [
        "Background",
        "Roof",
    ]
