import type { Assertion, Case } from "../shared/schema";

export interface TypedAssertion {
  type: string;
  isNegated: boolean;
  value: string;
  threshold: string;
  /** As it is stored, until it is edited: a form's text cannot tell 18 from "18". */
  stored?: Assertion;
}

/** The editor's fields. Those that are undefined are left to the recording. */
export interface Typed {
  group: string;
  weight: string;
  input?: string;
  variables?: [name: string, value: string][];
  reference: string;
  assertions: TypedAssertion[];
  rubrics: string[];
  checks: Case["checks"];
  max_steps: string;
  replaces?: number | null;
  template: string;
  bad_output?: string;
}

export function blank(group: string, hasSource: boolean): Typed {
  const own = hasSource ? {} : { input: "", variables: [] };
  return {
    group,
    weight: "1",
    reference: "",
    assertions: [],
    rubrics: [],
    checks: "final_answer",
    max_steps: "",
    template: "",
    ...own,
  };
}

export function typedOf(saved: Case): Typed {
  const { group, input, reference, rubrics, checks } = saved;
  const assertions = saved.assertions.map((stored, place) => ({
    type: stored.type.replace(/^not-/, ""),
    isNegated: stored.type.startsWith("not-"),
    value: saved.assertion_texts[place]!,
    threshold: String(stored.threshold ?? ""),
    stored,
  }));
  const [weight, max_steps] = [String(saved.weight), String(saved.max_steps)];
  return {
    group,
    weight,
    input,
    reference,
    assertions,
    rubrics: [...rubrics],
    checks,
    max_steps,
    template: "",
    variables: Object.entries(saved.variables),
  };
}

export function bodyOf({ variables, assertions, bad_output: bad, ...typed }: Typed) {
  return {
    ...typed,
    max_steps: typed.max_steps.trim() || null,
    variables: variables && Object.fromEntries(variables.filter(([name, value]) => name || value)),
    assertions: assertions.map(
      ({ type, isNegated, value, threshold, stored }) =>
        stored ?? { type: isNegated ? `not-${type}` : type, value, threshold },
    ),
    bad_output: bad === undefined ? undefined : bad || null,
  };
}

export function repeatedName({ variables = [] }: Typed): string | undefined {
  return variables.map(([name]) => name).find((name, place, names) => name && names.indexOf(name) < place);
}
