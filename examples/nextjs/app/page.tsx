import type { ReactNode } from "react";
import { checkOut, startFree } from "./actions";

export default function Pricing(): ReactNode {
  return (
    <>
      <h1>Pricing</h1>
      <div className="plans">
        <form action={startFree} id="free">
          <h2>Free</h2>
          <p>10 credits a month</p>
          <button type="submit">Start</button>
        </form>
        <form action={checkOut.bind(null, "pro_monthly")} id="pro">
          <h2>Pro</h2>
          <p>500 credits a month</p>
          <button type="submit">Subscribe</button>
        </form>
        <form action={checkOut.bind(null, "credits_100")} id="pack">
          <h2>Pack</h2>
          <p>100 credits, once</p>
          <button type="submit">Buy</button>
        </form>
      </div>
    </>
  );
}
