{% include "map.js" %}


const METRES_A_DEGREE = 111320;
const placed = photos.filter((photo) => photo.latitude !== null);
const span = (axis) => placed.reduce(([low, high], photo) => [Math.min(low, photo[axis]), Math.max(high, photo[axis])], [Infinity, -Infinity]);
const middleLatitude = (span("latitude")[0] + span("latitude")[1]) / 2;
for (const photo of placed) {
  const degreesEast = ((photo.longitude - placed[0].longitude + 540) % 360) - 180;
  photo.east = degreesEast * METRES_A_DEGREE * Math.cos((middleLatitude * Math.PI) / 180);
  photo.south = -photo.latitude * METRES_A_DEGREE;
}
let dots = [];

function paintDots(pen, view, color) {
  dots = state.shown.filter((photo) => photo.latitude !== null).sort((a, b) => b.rank - a.rank);
  const highest = placed[0].share || 1;
  pen.fillStyle = color("--accent");
  pen.strokeStyle = color("--soft");
  for (const photo of dots) {
    const level = (photo.share ?? 0) / highest;
    pen.beginPath();
    pen.arc(view.x(photo.east), view.y(photo.south), 3 + 6 * level, 0, 2 * Math.PI);
    pen.globalAlpha = level;
    pen.fill();
    pen.globalAlpha = 0.7;
    pen.stroke();
  }
}

const photoMap = makeMap(paintDots, (x, y) => show(state.shown.indexOf(photoMap.nearest(dots, x, y))));
const [[west, east], [north, south]] = [span("east"), span("south")];
photoMap.fit([west, north, east, south]);
state.listeners.push(photoMap.draw);
