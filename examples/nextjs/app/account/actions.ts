"use server";

import { refresh } from "next/cache";
import { OncepaidError } from "oncepaid";
import { oncepaid } from "../../lib/services";
import { requireUser } from "../../lib/user";

const HIGHEST_COST = 10;

/** Stands in for work whose cost is known only afterwards, such as a model's answer. */
async function work(text: string): Promise<{ summary: string; cost: number }> {
  const sentences = [...new Intl.Segmenter("en", { granularity: "sentence" }).segment(text.trim())];
  return { summary: sentences[0]?.segment ?? "", cost: Math.min(sentences.length, HIGHEST_COST) };
}

export async function summarise(_previous: string, form: FormData): Promise<string> {
  const user = await requireUser();
  try {
    return await oncepaid.withCredits(user, HIGHEST_COST, crypto.randomUUID(), async ({ setCost }) => {
      const { summary, cost } = await work(String(form.get("text")));
      setCost(cost);
      return summary;
    });
  } catch (error) {
    if (error instanceof OncepaidError && error.code === "insufficient_credits") {
      return `Not enough credits: a job reserves ${HIGHEST_COST}, and you have ${error.balance}.`;
    }
    throw error;
  } finally {
    refresh();
  }
}
