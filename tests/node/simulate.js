import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** The report, even if something needs attention. */
export async function simulate(...words) {
  const { stdout } = await promisify(execFile)("oncepaid", ["simulate", "--json", ...words]).catch((error) => {
    if (error.code !== 3) throw error;
    return error;
  });
  return JSON.parse(stdout);
}
