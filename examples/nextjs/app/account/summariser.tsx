"use client";

import { type ReactNode, useActionState } from "react";
import { summarise } from "./actions";

export function Summariser(): ReactNode {
  const [answer, action, isWorking] = useActionState(summarise, "");
  return (
    <form action={action}>
      <label>
        Text to summarise, for 1 credit a sentence and at most 10
        <textarea name="text" rows={4} required />
      </label>
      <button type="submit" disabled={isWorking}>
        Summarise
      </button>
      <p role="status">{answer}</p>
    </form>
  );
}
