/** Compares a week's figure with that of the week before. It has no DOM. */
import type { TrafficFigures } from "../shared/schema";

export interface Change {
  /** This is the week's figure divided by the earlier one. */
  ratio: number;
  /** Only a change that is too large to be noise is better or worse. */
  verdict: "better" | "worse" | null;
}

export interface Share {
  part: number;
  whole: number;
}

type Spending = Pick<TrafficFigures, "conversations" | "calls" | "unknown_cost_calls"> & {
  usage: { fee: string | null };
};

const NOTABLE_RATIO = 1.2;
/** A page has dozens of rates. At two standard errors, one of them would be called worse on most days. */
const NOTABLE_STANDARD_ERRORS = 3;
/** A fee that leaves out more of the calls than this says little about the whole. */
const MAX_UNKNOWN_SHARE = 0.05;

/** Compares amounts of which less is better. Nothing can be said against an unknown amount, or against none. */
export function amountChange(now: number | null, before: number | null): Change | null {
  if (now === null || !before) return null;
  const ratio = now / before;
  if (ratio >= NOTABLE_RATIO) return { ratio, verdict: "worse" };
  if (ratio <= 1 / NOTABLE_RATIO) return { ratio, verdict: "better" };
  return { ratio, verdict: null };
}

/** Compares amounts that are neither good nor bad, such as the traffic itself. */
export function plainChange(now: number | null, before: number | null): Change | null {
  const change = amountChange(now, before);
  return change && { ...change, verdict: null };
}

export function rateOf({ part, whole }: Share): number | null {
  return whole ? part / whole : null;
}

/** Compares two rates of failure, by the test of two proportions. */
export function rateVerdict(now: Share, before: Share): Change["verdict"] {
  if (!now.whole || !before.whole) return null;
  const pooled = (now.part + before.part) / (now.whole + before.whole);
  const standardError = Math.sqrt(pooled * (1 - pooled) * (1 / now.whole + 1 / before.whole));
  const difference = now.part / now.whole - before.part / before.whole;
  if (Math.abs(difference) <= NOTABLE_STANDARD_ERRORS * standardError) return null;
  return difference > 0 ? "worse" : "better";
}

/** Returns the fee, if enough of it is known to compare it with another. */
export function comparableFee({ usage, calls, unknown_cost_calls }: Spending): number | null {
  if (usage.fee === null || unknown_cost_calls > MAX_UNKNOWN_SHARE * calls) return null;
  return Number(usage.fee);
}

export function feePerConversation(figures: Spending): number | null {
  const fee = comparableFee(figures);
  return fee === null || !figures.conversations ? null : fee / figures.conversations;
}
