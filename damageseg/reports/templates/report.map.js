// A scatter map in metres, with no map tiles: fetching those would tell a server where the photos are from.
const METRES_A_DEGREE = 111320;
const canvas = byId("map");
const placed = photos.filter((photo) => photo.latitude !== null);
const span = (axis) => placed.reduce(([low, high], photo) => [Math.min(low, photo[axis]), Math.max(high, photo[axis])], [Infinity, -Infinity]);
const middleLatitude = (span("latitude")[0] + span("latitude")[1]) / 2;
for (const photo of placed) {
  const degreesEast = ((photo.longitude - placed[0].longitude + 540) % 360) - 180;
  photo.east = degreesEast * METRES_A_DEGREE * Math.cos((middleLatitude * Math.PI) / 180);
  photo.south = -photo.latitude * METRES_A_DEGREE;
}
const [[west, east], [north, south]] = [span("east"), span("south")];
const view = { east: (west + east) / 2, south: (north + south) / 2, zoom: 1, scale: 1, dots: [], dragged: 0 };

function drawMap() {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  view.scale = view.zoom * Math.min((width - 70) / Math.max(east - west, 50), (height - 70) / Math.max(south - north, 50));
  view.dots = state.shown.filter((photo) => photo.latitude !== null).map((photo) => ({
    photo,
    x: width / 2 + (photo.east - view.east) * view.scale,
    y: height / 2 + (photo.south - view.south) * view.scale,
  })).sort((a, b) => b.photo.rank - a.photo.rank);

  const pen = canvas.getContext("2d");
  const color = (name) => getComputedStyle(canvas).getPropertyValue(name);
  pen.scale(devicePixelRatio, devicePixelRatio);
  const power = 10 ** Math.floor(Math.log10(130 / view.scale));
  const metres = power * [5, 2, 1].find((step) => step * power * view.scale <= 130.01);
  const cell = metres * view.scale;
  pen.fillStyle = color("--line");
  for (let x = (width / 2 - view.east * view.scale) % cell; x < width; x += cell) pen.fillRect(x, 0, 1, height);
  for (let y = (height / 2 - view.south * view.scale) % cell; y < height; y += cell) pen.fillRect(0, y, width, 1);

  const highest = placed[0].share || 1;
  pen.fillStyle = color("--accent");
  pen.strokeStyle = color("--soft");
  for (const { photo, x, y } of view.dots) {
    const level = (photo.share ?? 0) / highest;
    pen.beginPath();
    pen.arc(x, y, 3 + 6 * level, 0, 2 * Math.PI);
    pen.globalAlpha = level;
    pen.fill();
    pen.globalAlpha = 0.7;
    pen.stroke();
  }
  Object.assign(pen, { globalAlpha: 1, fillStyle: color("--ink"), font: "13px system-ui, sans-serif" });
  pen.fillRect(14, height - 16, cell, 3);
  pen.fillText(metres >= 1000 ? `${metres / 1000} km` : `${+metres.toPrecision(1)} m`, 14, height - 22);
}

function zoom(factor) {
  view.zoom = Math.min(Math.max(view.zoom * factor, 1), 2 ** 20);
  if (view.zoom === 1) Object.assign(view, { east: (west + east) / 2, south: (north + south) / 2 });
  drawMap();
}

canvas.onpointerdown = () => (view.dragged = 0);
canvas.onpointermove = ({ buttons, movementX, movementY }) => {
  if (!buttons) return;
  view.dragged += Math.hypot(movementX, movementY);
  view.east -= movementX / view.scale;
  view.south -= movementY / view.scale;
  drawMap();
};
canvas.onclick = ({ offsetX, offsetY }) => {
  const distance = (dot) => Math.hypot(dot.x - offsetX, dot.y - offsetY);
  const nearest = view.dots.reduce((best, dot) => (best && distance(best) < distance(dot) ? best : dot), null);
  if (view.dragged < 6 && nearest && distance(nearest) < 22) show(state.shown.indexOf(nearest.photo));
};
byId("zoom-in").onclick = () => zoom(2);
byId("zoom-out").onclick = () => zoom(1 / 2);
state.listeners.push(drawMap);
new ResizeObserver(drawMap).observe(canvas);
