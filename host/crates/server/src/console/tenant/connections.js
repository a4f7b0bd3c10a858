// The connections that the operator has granted to a tenant.

import { h } from "../ui/dom.js";
import { listing } from "../ui/listing.js";
import { about, badge, code, empty, heading } from "../ui/widgets.js";

export const CONNECTION_COLUMNS = ["Connection", "Type", "Allows", "Access"];

/** @type {View} */
export function connectionsPage(context) {
  const list = listing(context, {
    path: "connections",
    columns: CONNECTION_COLUMNS,
    row: (/** @type {Connection} */ connection) => ({ key: connection.name, cells: connectionCells(connection) }),
    nothing: () => empty("No connections"),
  });
  return [
    heading("Connections"),
    about("A pipeline reaches another system only through one of these. The operator grants them."),
    h("section", { class: "card" }, list.element),
  ];
}

/** @type {(connection: Connection) => Child[]} */
export const connectionCells = ({ name, type, allow, read_only }) => [
  h("span", { class: "name" }, name),
  badge(type),
  allow.map((each) => h("div", {}, code(each))),
  read_only ? "Read" : "Read and write",
];
