// Every page works without this. It adds refreshing, parts that load later, and a few conveniences.

async function read(address, selector) {
  const response = await fetch(address, { signal: AbortSignal.timeout(70_000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { ok: response.ok, element: page.querySelector(selector) };
}

// Follows each `data-later` link that can be seen, and puts that page's `data-part` in its place.
function loadLaterParts() {
  for (const slot of document.querySelectorAll("[data-later]:not([aria-busy], details:not([open]) *)")) {
    slot.setAttribute("aria-busy", "true");
    read(slot.querySelector("a").href, "[data-part]")
      .then(({ element }) => (element ? slot.replaceWith(element) : Promise.reject()))
      .catch(() => slot.setAttribute("aria-busy", "false"));
  }
}

let wasOpenedByHand = false;

// A refresh must not take away what someone is reading, selecting or about to press.
function isInUse(main) {
  return document.hidden || wasOpenedByHand || main.querySelector(":focus-visible") || !getSelection().isCollapsed;
}

let updatedAt = Date.now();
let isUnreachable = false;

async function keepFresh() {
  for (let main = document.querySelector("main"); main.dataset.refresh; main = document.querySelector("main")) {
    await new Promise((resolve) => setTimeout(resolve, main.dataset.refresh * 1000));
    if (isInUse(main)) continue;
    const { ok, element } = await read(location.href, "main").catch(() => ({ ok: false }));
    isUnreachable = !ok;
    if (!ok || isInUse(main)) continue;
    if (!main.isEqualNode(element)) main.replaceWith(element);
    updatedAt = Date.now();
  }
}

// A page that should refresh says when it has not, why, and how old it is.
function tellStaleness() {
  const [main, notice] = [document.querySelector("main"), document.getElementById("staleness")];
  const seconds = Math.round((Date.now() - updatedAt) / 1000);
  const age = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
  const isPaused = isInUse(main) && !isUnreachable;
  notice.hidden =
    !main.dataset.refresh || !(isUnreachable || seconds > Number(main.dataset.refresh) + (isPaused ? 0 : 5));
  notice.className = isPaused ? "pill warn" : "pill bad";
  notice.textContent = `${isPaused ? "Paused" : "Not updating"}: ${age} old`;
}

// The cookie goes only to the console's own path. This origin's storage, which other ports cannot read, remembers that
// path, so that an address such as /orders can still be typed.
function keepToOwnPath() {
  const [home, page] = [location.pathname.replace(/[^/]*$/, ""), location.pathname.split("/").pop()];
  const known = localStorage.getItem("home");
  if (!document.body.matches(".locked")) localStorage.setItem("home", home);
  else if (known && known !== home) location.replace(known + page + location.search);
}

document.addEventListener("toggle", loadLaterParts, true);

document.addEventListener("click", ({ target }) => {
  if (target.closest("summary")) wasOpenedByHand = true;
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-select-all]")) return;
  for (const box of target.form.querySelectorAll("[name=id]")) box.checked = target.checked;
});

document.addEventListener("submit", ({ target }) => {
  if (target.method === "post") target.querySelector("button").disabled = true;
});

// The Back button may restore a page whose form was sent.
window.addEventListener("pageshow", () => document.getElementById("confirm")?.removeAttribute("disabled"));

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  document.querySelector("[name=q]")?.select();
});

keepToOwnPath();
loadLaterParts();
keepFresh();
if (document.getElementById("staleness")) setInterval(tellStaleness, 500);
