"""The class schemes that have a name."""

from damageseg.classes import Scheme, SchemeClass

GREY, GREEN, ORANGE, PURPLE, BLUE, RED = "#d3d3d3", "#00c853", "#ff9100", "#aa00ff", "#2962ff", "#d50000"

PRESETS = {
    "war3": Scheme(
        (
            SchemeClass("Other", GREY, ("Other", "Background"), weight=0.3),
            SchemeClass("Building", GREEN, ("Building", "Roof"), "structure", 1.3),
            SchemeClass("Damage", PURPLE, ("Damage", "Broken Window", "Damaged Roof"), "damage", 2.0),
        )
    ),
    "war6": Scheme(
        (
            SchemeClass("Other", GREY, ("Other", "Background"), weight=0.3),
            SchemeClass("Building", GREEN, role="structure", weight=1.0),
            SchemeClass("Roof", ORANGE, role="structure", weight=2.5),
            SchemeClass("Damage", PURPLE, role="damage", weight=1.5),
            SchemeClass("Broken Window", BLUE, role="damage", weight=3.0),
            SchemeClass("Damaged Roof", RED, role="damage", weight=2.8),
        )
    ),
    "buildings": Scheme(
        (
            SchemeClass("background", GREY),
            SchemeClass("building", BLUE, role="structure"),
        )
    ),
    # Roads have no role, so that the damage share is one of buildings.
    "eidseg": Scheme(
        (
            SchemeClass("Undesignated", GREY, ("Undesignated", "Background")),
            SchemeClass("UD_Building", GREEN, role="structure"),
            SchemeClass("D_Building", PURPLE, role="damage"),
            SchemeClass("Debris", RED, role="damage"),
            SchemeClass("UD_Road", BLUE),
            SchemeClass("D_Road", ORANGE),
        )
    ),
}
