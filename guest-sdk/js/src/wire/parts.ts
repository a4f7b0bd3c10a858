// The labelled parts that make up a request or a reply.

import type { Cell } from "./check.js";
import { readColumn, readFields } from "./read.js";
import { binaryOf, bytesOf, decodeUtf8, encodeUtf8 } from "./text.js";
import type { Type } from "./type.js";
import { writeColumn } from "./write.js";

export interface Part {
  label: string;
  rows: number;
  buffers: Uint8Array[];
}

export function columnPart(label: string, type: Type, cells: Cell[]): Part {
  const buffers: Uint8Array[] = [];
  writeColumn(type, cells, buffers);
  return { label, rows: cells.length, buffers };
}

export function documentPart(label: string, document: unknown): Part {
  return { label, rows: 0, buffers: [bytesOf(encodeUtf8(JSON.stringify(document)))] };
}

export class Parts {
  constructor(readonly all: Part[]) {}

  has(label: string): boolean {
    return this.all.some((part) => part.label === label);
  }

  get(label: string): Part {
    const part = this.all.find((part) => part.label === label);
    if (!part) throw new Error(`the call has no part \`${label}\``);
    return part;
  }

  column<Read>(label: string, type: Type<Read, any>): Read[] {
    const { rows, buffers } = this.get(label);
    return readColumn(type, rows, [...buffers]);
  }

  /** The column of each field, for a struct that has no nulls. */
  fields(label: string, type: Type): any[][] {
    const { rows, buffers } = this.get(label);
    return readFields(type, rows, buffers.slice(1));
  }

  document<T>(label: string): T {
    const text = decodeUtf8(binaryOf(this.get(label).buffers[0]!));
    return JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
  }
}

function keepDigits(_key: string, value: unknown, { source = "" } = {}): unknown {
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
}
