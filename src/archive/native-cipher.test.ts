import { chacha20poly1305 as reference } from "@noble/ciphers/chacha.js";
import fc from "fast-check";
import { SEED } from "../json/json.fixture.js";
import { chacha20poly1305 } from "./native-cipher.js";

const bytes = (length) => fc.uint8Array({ minLength: length, maxLength: length });

test("gives the bytes of the cipher that it stands in for, and refuses what is altered or cut", () => {
  const check = (key, nonce, text, at) => {
    const cipher = chacha20poly1305(key, nonce);
    const sealed = reference(key, nonce).encrypt(text);
    expect([...cipher.encrypt(text)]).toEqual([...sealed]);
    expect([...cipher.decrypt(sealed)]).toEqual([...text]);
    const index = at % sealed.length;
    expect(() => cipher.decrypt(sealed.with(index, sealed[index] ^ 1))).toThrow();
    expect(() => cipher.decrypt(sealed.subarray(0, index))).toThrow();
  };
  fc.assert(fc.property(bytes(32), bytes(12), fc.uint8Array({ maxLength: 200 }), fc.nat(), check), SEED);
});
