// Navigation for the report: one kernel at a time, with its plot, graph and listing following each other.
"use strict";

const connected = new Set();

/** The index of the last of `count` items for which `isBefore` holds, or 0. */
function lastWhere(count, isBefore) {
  let [low, high] = [0, count];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    [low, high] = isBefore(middle) ? [middle, high] : [low, middle];
  }
  return low;
}

function connect(kernel) {
  const listing = kernel.querySelector(".listing .scroll");
  const rows = [...listing.querySelectorAll("p")];
  const graph = kernel.querySelector(".graph .scroll");
  const nodes = [...graph.querySelectorAll(".node")];
  const plot = kernel.querySelector(".plot svg");
  if (rows.length === 0) return;
  const columns = kernel.querySelector(".head span").textContent.trim().split(/ +/);

  function chooseBlock(row) {
    const block = lastWhere(nodes.length, (index) => Number(nodes[index].dataset.row) <= row);
    for (const chosen of graph.querySelectorAll(".chosen")) chosen.classList.remove("chosen");
    for (const part of [nodes[block], ...graph.querySelectorAll(`[data-blocks~="${block}"]`)]) part.classList.add("chosen");
    const [node, pane] = [nodes[block].getBoundingClientRect(), graph.getBoundingClientRect()];
    if (node.top < pane.top || node.bottom > pane.bottom) graph.scrollTop += node.top - pane.top - pane.height / 3;
  }

  let chosenRow = -1;
  function choose(row) {
    rows[chosenRow]?.classList.remove("chosen");
    rows[(chosenRow = row)].classList.add("chosen");
    chooseBlock(row);
  }

  function goTo(row) {
    choose(row);
    const reveal = () => {
      listing.scrollTop += rows[row].getBoundingClientRect().top - listing.getBoundingClientRect().top - listing.clientHeight / 4;
    };
    // Groups get their true heights only once they have been in view.
    reveal();
    requestAnimationFrame(() => requestAnimationFrame(reveal));
  }

  /** The row at a height in the window. Its group is found first, since measuring a row lays its group out. */
  function rowAt(y) {
    const group = lastWhere(rows.length, (index) => rows[index].parentNode.getBoundingClientRect().top <= y);
    let row = group;
    while (row > 0 && rows[row].getBoundingClientRect().top > y) row -= 1;
    return row;
  }

  function follow() {
    const pane = listing.getBoundingClientRect();
    const [first, last] = [rowAt(pane.top), rowAt(pane.bottom)];
    const marker = plot.querySelector(".window");
    marker.setAttribute("x", first);
    marker.setAttribute("width", last - first + 1 < rows.length ? last - first + 1 : 0);
    chooseBlock(chosenRow >= first && chosenRow <= last ? chosenRow : first);
  }

  function rowUnder(event) {
    const box = plot.getBoundingClientRect();
    return Math.max(0, Math.min(rows.length - 1, Math.floor(((event.clientX - box.left) / box.width) * rows.length)));
  }

  listing.addEventListener("scroll", follow, { passive: true });
  plot.addEventListener("click", (event) => goTo(rowUnder(event)));
  plot.addEventListener("mousemove", (event) => {
    const [address, ...counts] = rows[rowUnder(event)].firstChild.textContent.trim().split(/ +/);
    const live = counts.map((count, index) => `${count} ${columns[index + 1].toUpperCase()}GPRs`);
    kernel.querySelector("output").textContent = `0x${address}: ${live.join(", ")}`;
  });
  kernel.addEventListener("click", (event) => {
    const link = event.target.closest("[data-row]");
    const row = event.target.closest(".listing p");
    if (link) {
      event.preventDefault();
      history.pushState(null, "", `#${kernel.id}r${link.dataset.row}`);
      goTo(Number(link.dataset.row));
    } else if (row) {
      choose(rows.indexOf(row));
    }
  });
  kernel.addEventListener("go", (event) => event.detail < rows.length && goTo(event.detail));
  follow();
}

/** Shows what the address names: `#k2` is a kernel, and `#k2r40` its instruction 40. */
function show() {
  const [, id, row] = /^#(k\d+)(?:r(\d+))?/.exec(location.hash) ?? [];
  const shown = (id && document.getElementById(id)) || document.querySelector("main");
  for (const main of document.querySelectorAll("main")) main.hidden = main !== shown;
  if (shown.classList.contains("kernel") && !connected.has(shown)) {
    connected.add(shown);
    connect(shown);
  }
  if (row) shown.dispatchEvent(new CustomEvent("go", { detail: Number(row) }));
}

/** A click on a heading of the table of kernels sorts by it: names rising, numbers falling, and again the other way. */
function sortOnClick(table) {
  let last = { column: -1, direction: 1 };
  table.rows[0].addEventListener("click", ({ target }) => {
    const column = target.cellIndex;
    const direction = column === last.column ? -last.direction : 1;
    const text = (row) => row.cells[column].textContent;
    const number = (row) => Number(text(row)) || 0;
    const compare = column === 0 ? (a, b) => text(a).localeCompare(text(b)) : (a, b) => number(b) - number(a);
    for (const row of [...table.rows].slice(1).sort((a, b) => direction * compare(a, b))) row.parentNode.append(row);
    last = { column, direction };
  });
}

document.querySelectorAll(".overview table").forEach(sortOnClick);
addEventListener("hashchange", show);
show();
