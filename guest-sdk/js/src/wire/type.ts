import { showBriefly } from "../values/show.js";

type NumberKind = "int32" | "int64" | "float32" | "float64" | "decimal";
export type Kind = NumberKind | "bool" | "string" | "bytes" | "timestamp" | "date" | "any" | "list" | "map" | "struct";

/**
 * Which JavaScript values stand for a type.
 * - `exact`: an int64 is a bigint and a map is a `Map`, so nothing is lost on the way back.
 * - `plain`: an integer is a number where that is exact, and a map with text keys is an object.
 * - `safe`: an int64 is a number, or else its row fails.
 * - `beam`: `plain`, and as in Beam YAML, bytes are text and a decimal is a number, where that is exact.
 */
export type Form = "exact" | "plain" | "safe" | "beam";

/** A type as the ABI writes it. */
export interface AbiType {
  type: Kind;
  name?: string;
  nullable?: boolean;
  scale?: number;
  element?: AbiType;
  key?: AbiType;
  value?: AbiType;
  fields?: AbiType[];
}

export type Field = readonly [name: string, type: Type];

/** A pipeline type. A function gets its values as `Read`, and may give them as `Write`. */
export class Type<Read = any, Write = Read> {
  /** Only the compiler sees this. */
  declare readonly values?: { read: Read; write: Write };
  /** @internal */ readonly isNullable: boolean = false;
  /** @internal */ readonly scale: number = 0;
  /** @internal A struct's fields, a list's `element`, or a map's `key` and `value`. */
  readonly fields: readonly Field[] = [];
  /** @internal */ readonly passesThrough: boolean = false;

  /** @internal */
  constructor(
    /** @internal */ readonly kind: Kind,
    /** @internal */ readonly form: Form = "exact",
  ) {}

  /** The same type, with null as one of its values. */
  nullable(): Type<Read | null, Write | null | undefined> {
    return this.with({ isNullable: true });
  }

  /** @internal */
  with(changes: Partial<Pick<Type, "isNullable" | "scale" | "fields" | "passesThrough">>): this {
    return Object.assign(Object.create(Object.getPrototypeOf(this)), this, changes);
  }

  /** @internal */
  child(position: number): Type {
    return this.fields[position]![1];
  }

  /** @internal */
  toJSON(): AbiType {
    const json: AbiType = { type: this.kind, nullable: this.isNullable };
    if (this.kind === "decimal") return { ...json, scale: this.scale };
    if (this.kind === "struct") return { ...json, fields: this.fields.map(([name, t]) => ({ name, ...t.toJSON() })) };
    return { ...json, ...Object.fromEntries(this.fields.map(([name, type]) => [name, type.toJSON()])) };
  }
}

export type Shape = Record<string, Type>;
export type ReadOf<T> = T extends Type<infer Read, any> ? Read : any;
export type WriteOf<T> = T extends Type<any, infer Write> ? Write : any;

type Flat<T> = { [K in keyof T]: T[K] } & {};
type Optional<S extends Shape> = { [K in keyof S]: undefined extends WriteOf<S[K]> ? K : never }[keyof S];
type ReadRow<S extends Shape> = Flat<{ -readonly [K in keyof S]: ReadOf<S[K]> }>;
type WriteRow<S extends Shape> = Flat<
  { [K in Exclude<keyof S, Optional<S>>]: WriteOf<S[K]> } & { [K in Optional<S>]?: WriteOf<S[K]> }
>;

export class StructType<S extends Shape = {}> extends Type<ReadRow<S>, WriteRow<S>> {
  /** Adds fields at the end. One whose name is taken replaces that field in its place. */
  extend<More extends Shape>(more: More): StructType<Flat<Omit<S, keyof More> & More>> {
    const added = Object.entries(more).map(([name, type]): Field => [name, expectType(type, `the field \`${name}\``)]);
    return new StructType("struct").with({ ...this, fields: [...new Map([...this.fields, ...added])] }) as never;
  }

  /** As a function's `input`: the row also has every other field that the pipeline has. */
  passthrough(): this {
    return this.with({ passesThrough: true });
  }
}

export function expectType<T extends Type>(type: T, place: string): T {
  if (type instanceof Type) return type;
  throw new TypeError(`${place} must be a type, such as t.string or t.struct({…}), not ${showBriefly(type)}`);
}

export function typeFromAbi(json: AbiType, form: Form): Type {
  const children =
    json.fields?.map((field) => [field.name!, field] as const) ??
    (["element", "key", "value"] as const).flatMap((name) => (json[name] ? [[name, json[name]] as const] : []));
  const type: Type = json.type === "struct" ? new StructType("struct", form) : new Type(json.type, form);
  return type.with({
    isNullable: json.nullable ?? false,
    scale: json.scale ?? 0,
    fields: children.map(([name, child]) => [name, typeFromAbi(child, form)]),
  });
}
