// The types with which `crates/stripe/tests/sdk` holds our reads, requests and simulated objects to Stripe's own SDK.

import type Stripe from "stripe";

export type { Stripe };
export declare const stripe: Stripe;

type Key<T> = T extends unknown ? keyof T : never;

/** A field that at least one of the objects has. In the others it is missing. */
export type Field<T, K extends Key<T>> = T extends unknown ? (K extends keyof T ? T[K] : undefined) : never;

/** Compiles only if everything that Stripe may send fits what we read. */
export type Fits<Theirs extends Ours, Ours> = Theirs;

type Literals<T> = T extends string ? (string extends T ? never : T) : never;

/** The SDK's enums take any string. These take only the values that it lists. */
type Text<T> = [Literals<T>] extends [never] ? Extract<T, string> : Literals<T>;

type Other<T> = T extends string
  ? never
  : T extends (infer Entry)[]
    ? Subset<Entry>[]
    : T extends object
      ? { [K in keyof T]?: Subset<T[K]> }
      : T;

/** Any of an object's fields, at any depth, and no others. */
export type Subset<T> = Text<T> | Other<T>;

type Method = (...parameters: never[]) => unknown;

export type Answer<M extends Method> = Subset<Awaited<ReturnType<M>>>;
export type Parameter<M extends Method, Place extends number> = Subset<Parameters<M>[Place]>;
