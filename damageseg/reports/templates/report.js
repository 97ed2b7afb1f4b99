const PHOTOS_A_PAGE = 60;
const BUILDINGS_A_PAGE = 8;

const { measure, noun, files, classes, photos, columns, buildings } = content;
const state = { shown: photos, open: 0, listeners: [] };
photos.forEach((photo, at) => (photo.rank = at + 1));

// Text goes in through append(), so a name is never read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const file = (kind, key) => files[kind].replace("{key}", key);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const thumbnail = (key) => make("img", { loading: "lazy", alt: "", src: file("thumbnail", key) });

function percent(share) {
  if (share === null) return "Not assessed";
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

// Lists grow a page at a time, which keeps thousands of photos quick.
function paged(container, button, items, size, render) {
  button.onclick = () => {
    const from = container.children.length;
    container.append(...items.slice(from, from + size).map((item, at) => render(item, from + at)));
    button.hidden = container.children.length >= items.length;
  };
  container.replaceChildren();
  button.onclick();
}

function sortValue(photo) {
  const order = byId("sort").value;
  if (order === "uncertainty") return photo.uncertainty;
  return order === "" || order === "name" ? photo.share : photo.shares[order];
}

function card(photo, at) {
  const strip = photo.shares.map((share, id) => make("span", { className: `class-${id}`, style: `width: ${100 * share}%` }));
  const found = classes.flatMap(({ name, role }, id) => (role === "damage" && photo.regions[id] ? `${name}\u00a0×\u00a0${photo.regions[id]}` : []));
  const cut = photo.name.lastIndexOf("/") + 1;
  const order = byId("sort");
  const isOwnFigure = order.value === "" || order.value === "name";
  const caption = !isOwnFigure ? order.selectedOptions[0].text : photo.share === null ? "" : `#${photo.rank}`;
  return make("button", { className: "card", onclick: () => show(at) },
    thumbnail(photo.key),
    make("span", { className: "strip" }, ...strip.slice(1)),
    make("span", { className: "figure" }, make("b", {}, percent(sortValue(photo))), make("small", {}, caption)),
    make("span", { className: "name" }, make("small", {}, photo.name.slice(0, cut)), photo.name.slice(cut)),
    make("span", { className: "found" }, found.join(", ")));
}

function refresh() {
  const fold = (text) => text.normalize().toLowerCase();
  const words = fold(byId("search").value.trim());
  const filter = byId("filter").value;
  const building = byId("building")?.value;
  state.shown = photos.filter((photo) =>
    fold(photo.name).includes(words) &&
    (!building || photo.building === building) &&
    (!filter || (filter === "unassessed" ? photo.share === null : photo.regions[filter] > 0)));
  if (byId("sort").value === "name") {
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    state.shown.sort((a, b) => compare(a.name, b.name));
  } else if (byId("sort").value) {
    const values = new Map(state.shown.map((photo) => [photo, sortValue(photo)]));
    state.shown.sort((a, b) => values.get(b) - values.get(a));
  }
  byId("shown").textContent = `${state.shown.length.toLocaleString("en")} of ${counted(photos.length, noun)}`;
  paged(byId("cards"), byId("more"), state.shown, PHOTOS_A_PAGE, card);
  state.listeners.forEach((listener) => listener());
}

function show(at) {
  const photo = state.shown[at];
  if (!photo) return;
  state.open = at;
  byId("title").textContent = photo.name;
  byId("viewer").style.setProperty("--aspect", photo.size.join(" / "));
  byId("plain").src = byId("under").src = file("picture", photo.key);
  byId("layer").src = file("layer", photo.key);
  byId("legend").replaceChildren(...classes.map(({ name, role }, id) => {
    const regions = role === "damage" && photo.regions[id] ? `, ${counted(photo.regions[id], "region")}` : "";
    return make("li", { className: "named" }, make("span", { className: `swatch class-${id}` }), name, make("small", {}, percent(photo.shares[id]) + regions));
  }));
  byId("details").textContent = [
    photo.share !== null ? `${measure} ${percent(photo.share)}`
      : `Not assessed: ${photo.ground ? "no data" : "too little of a building is in view"}`,
    `Uncertainty ${percent(photo.uncertainty)}`,
    `${photo.size.join(" × ")} pixels`,
    photo.ground,
    photo.building && `Building: ${photo.building}`,
    typeof photo.latitude === "number" && `${photo.latitude}, ${photo.longitude}`,
    photo.time?.replace("T", " "),
  ].filter(Boolean).join(" · ");
  byId("previous").disabled = at === 0;
  byId("next").disabled = at === state.shown.length - 1;
  if (!byId("viewer").open) byId("viewer").showModal();
}

function buildingRow(building, at) {
  const choose = () => {
    byId("building").value = building.name;
    refresh();
    byId("photos").scrollIntoView();
  };
  const rank = make("small", {}, building.score === null ? "" : at + 1);
  return make("tr", {},
    make("th", {}, make("button", { onclick: choose }, rank, thumbnail(building.key), building.name)),
    make("td", {}, percent(building.score), make("meter", { value: building.score ?? 0 })),
    make("td", {}, building.photos),
    make("td", {}, building.views),
    ...columns.map((_, column) => make("td", { className: "text" }, building.details[column] ?? "")));
}

if (buildings.length) {
  paged(byId("buildings").tBodies[0], byId("more-buildings"), buildings, BUILDINGS_A_PAGE, buildingRow);
  buildings.forEach(({ name }) => byId("building").append(new Option(name, name)));
}
document.querySelector(".controls").oninput = refresh;
byId("opacity").oninput = () => (byId("layer").style.opacity = byId("opacity").value / 100);
byId("opacity").oninput();
byId("previous").onclick = () => show(state.open - 1);
byId("next").onclick = () => show(state.open + 1);
byId("close").onclick = () => byId("viewer").close();
byId("viewer").onclick = ({ target }) => target === byId("viewer") && target.close();
document.onkeydown = ({ key, target }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && byId("viewer").open && target !== byId("opacity")) show(state.open + step);
};
refresh();
