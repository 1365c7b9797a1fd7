import type { Warning } from "../../model/events.js";
import type { RancherSetFile } from "../../resourceset/rancher-format.js";
import type { Member } from "../member.js";
import type { ProviderKey } from "./encryption-config.js";
import type { Intake } from "./intake.js";

/** What an archive says about itself, apart from its objects. */
export interface Facts {
  createdAt?: Date | undefined;
  /** The UID of the source's `kube-system`. */
  clusterUid?: string | undefined;
  /** What the archive was made with. */
  selection?: RancherSetFile | undefined;
  /** Whether the archive names kinds without their plurals. */
  guessesPlurals?: boolean;
  warnings?: Warning[];
}

export interface ToolInput {
  members: AsyncIterable<Member>;
  intake: Intake;
  location: string;
  providerKeys: readonly ProviderKey[] | undefined;
}

/** Another tool's archive format. */
export interface Tool {
  /** Also names its rules, `resourcesets/foreign/<name>.yaml`. */
  name: string;
  /** Whether this tool, and no other, gives a member such a name. */
  writes(memberName: string): boolean;
  read(input: ToolInput): Promise<Facts>;
}
