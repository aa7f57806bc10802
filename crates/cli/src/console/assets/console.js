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

async function keepFresh() {
  for (let main = document.querySelector("main"); main.dataset.refresh; main = document.querySelector("main")) {
    await new Promise((resolve) => setTimeout(resolve, main.dataset.refresh * 1000));
    if (isInUse(main)) continue;
    const { ok, element } = await read(location.href, "main").catch(() => ({ ok: false }));
    document.getElementById("offline").hidden = ok;
    if (ok && !isInUse(main) && !main.isEqualNode(element)) main.replaceWith(element);
  }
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

loadLaterParts();
keepFresh();
