// A map in metres that pans and zooms. It has no map tiles: fetching those would tell a server where it is.
// `paint(pen, view, color)` draws on it, and `choose(x, y)` hears of clicks.
function makeMap(paint, choose) {
  const MARGIN = 70;
  const FINGER = 22; // pixels
  const canvas = byId("map");
  const view = { east: 0, south: 0, zoom: 1, scale: 1, bounds: [0, 0, 0, 0], dragged: 0 };
  view.x = (east) => view.width / 2 + (east - view.east) * view.scale;
  view.y = (south) => view.height / 2 + (south - view.south) * view.scale;

  view.draw = () => {
    const { clientWidth: width, clientHeight: height } = canvas;
    const [west, north, east, south] = view.bounds;
    const whole = Math.min((width - MARGIN) / Math.max(east - west, 50), (height - MARGIN) / Math.max(south - north, 50));
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(view, { width, height, scale: view.zoom * whole });

    const pen = canvas.getContext("2d");
    const color = (name) => getComputedStyle(canvas).getPropertyValue(name);
    pen.scale(devicePixelRatio, devicePixelRatio);
    const power = 10 ** Math.floor(Math.log10(130 / view.scale));
    const metres = power * [5, 2, 1].find((step) => step * power * view.scale <= 130.01);
    const cell = metres * view.scale;
    pen.fillStyle = color("--line");
    for (let x = view.x(0) % cell; x < width; x += cell) pen.fillRect(x, 0, 1, height);
    for (let y = view.y(0) % cell; y < height; y += cell) pen.fillRect(0, y, width, 1);
    paint(pen, view, color);
    Object.assign(pen, { globalAlpha: 1, fillStyle: color("--panel"), font: "13px system-ui, sans-serif" });
    pen.fillRect(8, height - 38, cell + 12, 31);
    pen.fillStyle = color("--ink");
    pen.fillRect(14, height - 16, cell, 3);
    pen.fillText(metres >= 1000 ? `${metres / 1000} km` : `${+metres.toPrecision(1)} m`, 14, height - 22);
  };

  view.zoomBy = (factor) => {
    const [west, north, east, south] = view.bounds;
    view.zoom = Math.min(Math.max(view.zoom * factor, 1), 2 ** 20);
    if (view.zoom === 1) Object.assign(view, { east: (west + east) / 2, south: (north + south) / 2 });
    view.draw();
  };

  view.fit = (bounds) => Object.assign(view, { bounds, zoom: 1 }).zoomBy(1);

  // Of things with an `east` and a `south`, the one that a click means, if any. They reach out by `metres`.
  view.nearest = (things, x, y, metres = 0) => {
    const distance = ({ east, south }) => Math.hypot(view.x(east) - x, view.y(south) - y);
    const nearest = things.reduce((best, each) => (best && distance(best) < distance(each) ? best : each), null);
    return nearest && distance(nearest) < Math.max(FINGER, metres * view.scale) ? nearest : null;
  };

  canvas.onpointerdown = () => (view.dragged = 0);
  canvas.onpointermove = ({ buttons, movementX, movementY }) => {
    if (!buttons) return;
    view.dragged += Math.hypot(movementX, movementY);
    view.east -= movementX / view.scale;
    view.south -= movementY / view.scale;
    view.draw();
  };
  canvas.onclick = ({ offsetX, offsetY }) => view.dragged < 6 && choose(offsetX, offsetY);
  canvas.ondblclick = ({ offsetX, offsetY }) => {
    view.east += (offsetX - view.width / 2) / view.scale;
    view.south += (offsetY - view.height / 2) / view.scale;
    view.zoomBy(2);
  };
  byId("zoom-in").onclick = () => view.zoomBy(2);
  byId("zoom-out").onclick = () => view.zoomBy(1 / 2);
  new ResizeObserver(view.draw).observe(canvas);
  return view;
}
