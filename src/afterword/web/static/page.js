// Every page works without this. It adds results as you type, keys, and the choice of light or dark.
"use strict";

const root = document.documentElement;
const TYPING = "textarea, select, input:not([type=checkbox])";
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
}

// One request at a time, and then one more if the form has changed. The browser parses the answer, so no
// string is ever made into markup here. What is typed stays out of the address, and so out of the history.
function makeLive(form) {
  const live = document.getElementById("live");
  let isBusy = false, isStale = false, timer;
  function load() {
    isStale = isBusy;
    if (isBusy) return;
    isBusy = true;
    live.setAttribute("aria-busy", "true");
    const fields = new URLSearchParams(new FormData(form)), request = new XMLHttpRequest();
    request.open(form.method, form.method === "get" ? `${form.action}?${fields}` : form.action);
    request.responseType = "document";
    request.onloadend = () => {
      isBusy = false;
      const page = request.response;
      const answer = page?.getElementById("live")?.childNodes ?? page?.querySelectorAll("[role=alert]");
      live.replaceChildren(...(answer ?? ["Afterword does not answer. Run `afterword ui`, and use its new address."]));
      live.removeAttribute("aria-busy");
      if (isStale) load();
    };
    request.send(form.method === "get" ? null : fields);
  }
  form.addEventListener("input", () => {
    live.setAttribute("aria-busy", "true");
    clearTimeout(timer);
    timer = setTimeout(load, 80);
  });
}

function move(step) {
  const items = [...document.querySelectorAll("[data-item]")];
  items[items.indexOf(document.activeElement.closest("[data-item]")) + step]?.focus();
}

// A key presses the control that names it: in the item that has the focus, or else one of the whole page.
function press(key) {
  const item = document.activeElement.closest("[data-item]"), editor = item?.querySelector("textarea");
  if (editor && editor.value !== editor.defaultValue && "abr".includes(key)) {
    key === "a" ? editor.form.requestSubmit() : editor.focus(); // what was typed is not thrown away
    return true;
  }
  const control = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key === key && [item, null].includes(each.closest("[data-item]")),
  );
  control?.click();
  control?.closest("details")?.querySelector("textarea")?.focus();
  return Boolean(control);
}

function onKey(event) {
  const { key, target } = event, search = document.querySelector("[type=search]");
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches(TYPING)) target.form.requestSubmit();
  else if (event.ctrlKey || event.metaKey || event.altKey) return;
  else if (key === "ArrowDown" && target === search) move(1);
  else if (key === "Escape" && target.closest("[data-item]")) target.closest("[data-item]").focus();
  else if (target.matches(TYPING) || (key === "Enter" && !target.matches("[data-item]"))) return;
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "/" && search) search.focus();
  else if (event.repeat || !press(key)) return; // a key that is held down must not rule on the whole queue
  event.preventDefault();
}

addEventListener("pageshow", () => document.querySelectorAll("[data-live] [type=search]").forEach((each) => {
  if (each.value !== each.defaultValue) each.dispatchEvent(new Event("input", { bubbles: true }));
}));
addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
  document.getElementById("back")?.addEventListener("click", () => history.back());
  document.querySelectorAll("form[data-live]").forEach(makeLive);
  document.addEventListener("keydown", onKey);
});
