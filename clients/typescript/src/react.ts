// The types of <lasthop-notice> in JSX. Use it with: import type {} from "lasthop/react";
import type * as React from "react";

/** The task for which the user was granted a retry. */
export interface RetryDetail {
  runId: string;
  agent: string;
  session: string | null;
  task: string | null;
}

/** The attributes and events of `<lasthop-notice>`. For JSX: `import type {} from "lasthop/react"`. */
export interface NoticeProps extends React.DetailedHTMLProps<React.HTMLAttributes<HTMLElement>, HTMLElement> {
  token?: string;
  session?: string;
  server?: string;
  texts?: string;
  /** JSON: what the user asked for, by task or by the id of their message. */
  requests?: string;
  "show-finished"?: boolean;
  "no-receipts"?: boolean;
  wait?: number;
  theme?: "light" | "dark";
  "onlasthop-retry"?: (event: { detail: RetryDetail }) => void;
  "onlasthop-change"?: (event: { detail: { state: string; notice: unknown; notices: unknown[] } }) => void;
  "onlasthop-token-refused"?: (event: { detail: { status: number } }) => void;
}

declare module "react" {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- React declares it so
  namespace JSX {
    interface IntrinsicElements {
      "lasthop-notice": NoticeProps;
    }
  }
}
