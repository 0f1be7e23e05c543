import type { CallOptions, ReadOptions, WriteOptions } from "./options.ts";
import { Recipe } from "./recipe.ts";
import type { Subscription } from "./subscription.ts";

export interface CounterChange {
  before: bigint;
  after: bigint;
}

/** All ids from `first` to `last`. */
export interface IdBlock {
  first: bigint;
  last: bigint;
}

/** A signed 64-bit number that starts at 0. */
export class Counter extends Recipe {
  /** Reads the value. */
  get(options?: ReadOptions): Promise<bigint> {
    return this.call("counter.get", {}, options);
  }

  /** Adds to it, and gives the new value. */
  add(delta: bigint | number, options?: WriteOptions): Promise<bigint> {
    return this.call("counter.add", { delta }, options);
  }

  /** Sets it. */
  set(value: bigint | number, options?: WriteOptions): Promise<CounterChange> {
    return this.call("counter.set", { value }, options);
  }

  /** Sets it only if it is `expected`. It worked if `before` is that, and otherwise `before` is the value. */
  compareAndSet(
    expected: bigint | number,
    value: bigint | number,
    options?: WriteOptions,
  ): Promise<CounterChange> {
    return this.call("counter.compareAndSet", { expected, value }, options);
  }

  /** The present value, then each change. */
  watch(options?: CallOptions): Promise<Subscription<bigint>> {
    return this.updates("counter.watch", options);
  }
}
