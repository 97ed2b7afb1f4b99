const { grades, areas, ids, percents, reasons, step, metresADegree } = content;
const UNASSESSED = grades.length - 1;
const SPRITE = 20;
const OUTLINES_FROM = 0.7; // pixels a metre
const MAX_OUTLINES = 4000;
const state = { area: null, buildings: [], visible: [], chosen: null };

function sprite(id, side) {
  const { color, corners, waist } = grades[id];
  const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
  const pen = canvas.getContext("2d");
  pen.setTransform(side / SPRITE, 0, 0, side / SPRITE, side / 2, side / 2);
  const radius = id === 0 ? 3 : id === UNASSESSED ? 4 : waist < 1 ? 8.5 : 6;
  const turn = waist < 1 && corners === 4 ? Math.PI / 4 : 0;
  for (let at = 0; at < 2 * corners; at += waist < 1 ? 1 : 2) {
    const [angle, reach] = [turn + (at * Math.PI) / corners, at % 2 ? radius * waist : radius];
    pen.lineTo(reach * Math.sin(angle), -reach * Math.cos(angle));
  }
  pen.closePath();
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2.6, lineJoin: "round" }).stroke();
  Object.assign(pen, { fillStyle: id === UNASSESSED ? "#fff" : color }).fill();
  Object.assign(pen, { strokeStyle: "#101014", lineWidth: id === UNASSESSED ? 1.4 : 0.7 }).stroke();
  return canvas;
}

const legend = grades.map((_, id) => `url(${sprite(id, 4 * SPRITE).toDataURL()})`);
for (const symbol of document.querySelectorAll(".symbol")) symbol.style.backgroundImage = legend[symbol.dataset.grade];

function decode(steps) {
  let [east, south] = [0, 0];
  return steps.map((value, at) => step * (at % 2 ? (south += value) : (east += value)));
}

function openArea(area) {
  state.area = area;
  state.buildings = area.rings.flatMap((coded, at) => {
    if (!coded.length) return [];
    const rings = coded.map(decode);
    const mean = (axis) => (2 * rings[0].reduce((sum, value, at) => sum + (at % 2 === axis ? value : 0), 0)) / rings[0].length;
    const id = ids[area.start + at];
    // The worst are drawn last, and nothing unassessed hides under the undamaged.
    return { row: area.start + at, id, rings, east: mean(0), south: mean(1), layer: id === UNASSESSED ? 0.5 : id };
  }).sort((a, b) => a.layer - b.layer);
  choose(null);
  map.fit(area.bounds);
}

function paint(pen, view, color) {
  const shown = grades.map((_, id) => byId(`show-${id}`).checked);
  const margin = SPRITE + 150 * view.scale;
  const [across, down] = [view.width, view.height].map((side) => (side / 2 + margin) / view.scale);
  state.visible = state.buildings.filter((b) => shown[b.id] && Math.abs(b.east - view.east) < across && Math.abs(b.south - view.south) < down);
  const outlined = view.scale >= OUTLINES_FROM && state.visible.length <= MAX_OUTLINES;
  Object.assign(pen, { strokeStyle: color("--soft"), lineWidth: 0.7 });
  for (const { id, rings } of outlined ? state.visible : []) {
    pen.beginPath();
    for (const ring of rings) {
      for (let at = 0; at < ring.length; at += 2) pen[at ? "lineTo" : "moveTo"](view.x(ring[at]), view.y(ring[at + 1]));
      pen.closePath();
    }
    pen.fillStyle = grades[id].color;
    if (id !== UNASSESSED) pen.fill();
    pen.stroke();
  }
  // One symbol a cell, so that they stay apart and a city costs no more to draw than a street.
  const size = Math.round(Math.min(Math.max(10 * view.scale, 0.7 * SPRITE), SPRITE));
  const sprites = grades.map((_, id) => sprite(id, Math.round(size * devicePixelRatio)));
  const cell = (0.7 * size) / view.scale;
  const tops = new Map();
  for (const building of state.visible) tops.set(Math.floor(building.east / cell) * 2 ** 26 + Math.floor(building.south / cell), building);
  for (const { id, east, south } of [...tops.values()].sort((a, b) => a.layer - b.layer)) {
    pen.drawImage(sprites[id], Math.round(view.x(east) - size / 2), Math.round(view.y(south) - size / 2), size, size);
  }
  if (!state.chosen) return;
  pen.beginPath();
  pen.arc(view.x(state.chosen.east), view.y(state.chosen.south), 16, 0, 2 * Math.PI);
  Object.assign(pen, { strokeStyle: color("--ink"), lineWidth: 2.5 }).stroke();
}

function choose(building) {
  state.chosen = building;
  if (!building) return (byId("chosen").textContent = "Choose a building to see its grade and place.");
  const { row, id, east, south } = building;
  const [longitude, latitude] = state.area.origin;
  const place = [latitude - south / metresADegree, ((longitude + east / metresADegree / Math.cos((latitude * Math.PI) / 180) + 540) % 360) - 180];
  const detail = id === UNASSESSED ? reasons[row] : `${percents[row]}% confidence`;
  byId("chosen").textContent = `No. ${row + 1}: ${grades[id].name} (${detail}), at ${place.map((value) => value.toFixed(5)).join(", ")}`;
}

function chooseNearest(x, y) {
  choose(map.nearest(state.visible, x, y, 15));
  map.draw();
}

function goTo(row) {
  const at = areas.findIndex((area) => row >= area.start && area.rings[row - area.start]?.length);
  if (at < 0) return;
  openArea(areas[(byId("area").value = at)]);
  choose(state.buildings.find((building) => building.row === row));
  Object.assign(map, { east: state.chosen.east, south: state.chosen.south }).zoomBy(3 / map.scale);
  byId("map").scrollIntoView({ block: "center" });
}

const map = areas.length ? makeMap(paint, chooseNearest) : null;
if (map) {
  openArea(areas[0]);
  byId("area").onchange = ({ target }) => openArea(areas[target.value]);
  byId("filters").onchange = map.draw;
  for (const card of document.querySelectorAll(".card")) card.onclick = () => goTo(+card.dataset.row);
}
