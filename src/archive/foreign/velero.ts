import { KubestowError } from "../../model/errors.js";
import { invalidArchive } from "../archive.js";
import { unexpectedMember } from "./intake.js";
import type { Tool } from "./tool.js";

const VERSION_MEMBER = "metadata/version";
// By position, since `namespaces` and `cluster` are also legal names. A version as third segment marks a copy.
const OBJECT_MEMBER =
  /^resources\/(?<resource>[a-z0-9][a-z0-9.-]*)\/(?:(?<version>[a-z0-9]+)(?:-preferredversion)?\/)??(?:cluster|namespaces\/(?<namespace>[^/]+))\/(?<name>[^/]+)\.json$/;

export const velero: Tool = {
  name: "velero",
  writes: (name) => name === VERSION_MEMBER || OBJECT_MEMBER.test(name),

  async read({ members, intake }) {
    let hasVersion = false;
    for await (const { name: member, content } of members) {
      const { resource, version, namespace, name } = OBJECT_MEMBER.exec(member)?.groups ?? {};
      if (member === VERSION_MEMBER) {
        checkVersion(content);
        hasVersion = true;
      } else if (!resource || !name) {
        throw unexpectedMember(member);
      } else if (version) {
        // No version is claimed: Velero files a CRD under the version it listed, also if it then read another.
        intake.addSpare(member, { resource, namespace, name }, content);
      } else {
        intake.add(member, { resource, namespace, name }, content);
      }
    }
    if (!hasVersion) throw invalidArchive(`it is laid out like a Velero archive, but has no ${VERSION_MEMBER}`);
    return {};
  },
};

function checkVersion(content: Buffer): void {
  const [version, major] = /^(\d{1,3})(?:\.\d{1,3}){0,2}$/.exec(content.toString().trim()) ?? [];
  if (!version) throw invalidArchive(`its ${VERSION_MEMBER} holds no version`);
  if (major === "1") return;
  throw new KubestowError("newer-format", `it has Velero's format ${version}, and this kubestow reads format 1`);
}
