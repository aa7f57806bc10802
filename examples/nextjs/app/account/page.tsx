import type { ReactNode } from "react";
import { oncepaid } from "../../lib/services";
import { requireUser } from "../../lib/user";
import { Summariser } from "./summariser";

export default async function Account(): Promise<ReactNode> {
  const user = await requireUser();
  const [{ credits, entitlements }, { entries }] = await Promise.all([
    oncepaid.getUser(user),
    oncepaid.entries(user, { limit: 10 }),
  ]);
  return (
    <>
      <h1>
        {entitlements.includes("pro") ? "Pro" : "Free"} plan, {credits} credits
      </h1>
      <p>
        You are <code>{user}</code>.
      </p>
      <Summariser />
      <h2>Latest changes</h2>
      <table>
        <tbody>
          {entries.map((entry) => (
            <tr key={entry.id}>
              <td>{entry.created_at.slice(0, 10)}</td>
              <td>{entry.reason ?? entry.kind}</td>
              <td>{entry.amount}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}
