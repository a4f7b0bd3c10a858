// Grants connections to a tenant, and takes them back.

import { CONNECTION_COLUMNS, connectionCells } from "../tenant/connections.js";
import { confirmed, formDialog } from "../ui/dialogs.js";
import { checkbox, field, fieldRow, nameInput, select, textarea } from "../ui/fields.js";
import { listing } from "../ui/listing.js";
import { parseLines, parsePairs } from "../ui/parse.js";
import { button, card, empty, rowButton } from "../ui/widgets.js";

/** @type {Record<string, {label: string, allow: string, settings: string}>} With examples of what each needs. */
const TYPES = {
  kafka: { label: "Kafka", allow: "acme.*", settings: "bootstrap.servers=kafka.internal:9092" },
  s3: { label: "S3", allow: "s3://lake/acme", settings: "region=eu-west-1\naccess_key_id=…\nsecret_access_key=…" },
  bigquery: { label: "BigQuery", allow: "project:dataset.*", settings: "project=…\ncredentials=…" },
  postgres: { label: "PostgreSQL", allow: "public.*", settings: "url=postgresql://db/shop\nusername=…\npassword=…" },
  mysql: { label: "MySQL", allow: "shop.*", settings: "url=mysql://db/shop\nusername=…\npassword=…" },
  http: { label: "HTTP", allow: "https://api.example.com/v1", settings: "token=…\nheader.X-Api-Key=…" },
  iceberg: {
    label: "Iceberg",
    allow: "acme.*",
    settings: "type=rest\nuri=https://catalog.internal\ncredential=…\nlocations=s3://lake/warehouse",
  },
  components: { label: "Components", allow: "oci://registry.example.com/acme", settings: "username=…\npassword=…" },
};

/** @type {(context: Context, tenant: string) => Child} */
export function connectionsCard(context, tenant) {
  const { session } = context;
  const path = `admin/tenants/${tenant}/connections`;
  const mayWrite = session.may("write");
  const list = listing(context, {
    path,
    columns: [...CONNECTION_COLUMNS, "Actions"],
    row,
    nothing: () => empty("No connections", "Its pipelines can reach only its own files."),
  });

  /** @type {(connection: Connection) => Row} */
  function row(connection) {
    const { name } = connection;
    const remove = () => list.remove("Delete connection", name, "The jobs that use it fail.", `${path}/${name}`);
    const controls = mayWrite && [rowButton("Replace", name, () => set(connection)), rowButton("Delete", name, remove)];
    return { key: name, cells: [...connectionCells(connection), controls] };
  }

  /** @param {Connection} [existing] */
  async function set(existing) {
    const type = select(
      "type",
      Object.entries(TYPES).map(([name, { label }]) => [name, label]),
      existing?.type,
    );
    const allow = textarea("allow", existing?.allow.join("\n"), { required: true });
    const settings = textarea("settings", "", { rows: 4 });
    const showExamples = () => {
      allow.placeholder = TYPES[type.value]?.allow ?? "";
      settings.placeholder = TYPES[type.value]?.settings ?? "";
    };
    type.onchange = showExamples;
    showExamples();
    const hint = existing
      ? "These take the place of all the old ones, which cannot be shown. The jobs that use it restart."
      : "NAME=VALUE, one on each line. They are never shown again.";
    const fields = [
      fieldRow(field("Name", nameInput(existing?.name)), field("Type", type)),
      field("Allow", allow, "Topics, folders, tables or URLs, one on each line."),
      field("Settings", settings, hint),
      checkbox("Read only", "read_only", existing?.read_only),
    ];
    await formDialog(existing ? "Replace connection" : "Grant connection", fields, async (values) => {
      if (!existing) await session.refuseTaken(path, values.name);
      const body = {
        type: values.type,
        allow: parseLines(values.allow),
        settings: parsePairs("the settings", values.settings),
        read_only: "read_only" in values,
      };
      const wipes = "With no settings, the connection loses those that it has.";
      if (existing && !values.settings?.trim() && !(await confirmed("Remove its settings", wipes)))
        throw new Error("type its settings again");
      await session.ask("PUT", `${path}/${values.name}`, { body });
    });
    list.refresh();
  }

  return card("Connections", mayWrite && button("New connection", () => set()), list.element);
}
