import type { Metadata } from "next";
import Link from "next/link";
import type { ReactNode } from "react";
import "./style.css";

export const metadata: Metadata = { title: "Gist", icons: "data:," };

export default function Layout({ children }: LayoutProps<"/">): ReactNode {
  return (
    <html lang="en">
      <body>
        <nav>
          <strong>Gist</strong>
          <Link href="/">Pricing</Link>
          <Link href="/account">Account</Link>
        </nav>
        <main>{children}</main>
      </body>
    </html>
  );
}
