const NUMERAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$/;

export type DecimalLike = Decimal | string | number | bigint;

const tenTo = (power: number): bigint => 10n ** BigInt(power);

/** An exact decimal number: `units` divided by ten to the power of `scale`. */
export class Decimal {
  readonly units: bigint;
  readonly scale: number;

  constructor(units: bigint, scale: number) {
    if (typeof units !== "bigint" || !Number.isInteger(scale)) {
      throw new TypeError("a Decimal takes a bigint of units and a whole scale");
    }
    this.units = scale < 0 ? units * tenTo(-scale) : units;
    this.scale = Math.max(scale, 0);
  }

  /** A number counts as the digits that it prints as. */
  static from(value: DecimalLike): Decimal {
    if (value instanceof Decimal) return value;
    const match = NUMERAL.exec(String(value));
    if (!match) throw new RangeError(`${JSON.stringify(String(value))} is not a decimal number`);
    const [, sign, whole, fraction = "", exponent = "0"] = match;
    return new Decimal(BigInt(`${sign}${whole}${fraction}`), fraction.length - Number(exponent));
  }

  plus(other: DecimalLike): Decimal {
    const addend = Decimal.from(other);
    const scale = Math.max(this.scale, addend.scale);
    return new Decimal(this.round(scale).units + addend.round(scale).units, scale);
  }

  minus(other: DecimalLike): Decimal {
    return this.plus(Decimal.from(other).times(-1n));
  }

  times(other: DecimalLike): Decimal {
    const factor = Decimal.from(other);
    return new Decimal(this.units * factor.units, this.scale + factor.scale);
  }

  /** Gives `scale` places. A half goes away from zero. */
  round(scale: number): Decimal {
    if (scale >= this.scale) return new Decimal(this.units * tenTo(scale - this.scale), scale);
    const divisor = tenTo(this.scale - scale);
    return new Decimal((this.units + (this.units < 0n ? -divisor : divisor) / 2n) / divisor, scale);
  }

  /** -1, 0 or 1, as this is less than, equal to or more than `other`. */
  compare(other: DecimalLike): number {
    return Math.sign(Number(this.minus(other).units));
  }

  toString(): string {
    const digits = String(this.units < 0n ? -this.units : this.units).padStart(this.scale + 1, "0");
    const point = digits.length - this.scale;
    return (this.units < 0n ? "-" : "") + digits.slice(0, point) + (this.scale > 0 ? "." : "") + digits.slice(point);
  }

  toJSON(): string {
    return this.toString();
  }

  /** The nearest float, which is what `*` and `<` work on. */
  valueOf(): number {
    return Number(this.toString());
  }
}

const UNITS_LIMIT = tenTo(38);

/** Whether the pipeline's decimals, which have 38 digits, can hold it. */
export function fitsPipeline({ units, scale }: Decimal): boolean {
  return scale <= 38 && -UNITS_LIMIT < units && units < UNITS_LIMIT;
}
