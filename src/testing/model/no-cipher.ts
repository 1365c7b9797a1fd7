// A stand-in for `age-encryption` that encrypts nothing. No promise depends on the cipher, and its key exchanges would
// take a third of the time.
const HEADER = Buffer.from("age-encryption.org/v1\n--- \n");

type Stream = AsyncIterable<Uint8Array>;

export class Encrypter {
  addRecipient(): void {}

  async *encrypt(plaintext: Stream): Stream {
    yield HEADER;
    yield* plaintext;
  }
}

export class Decrypter {
  addIdentity(): void {}

  async decrypt(stream: Stream): Promise<Uint8Array[]> {
    const chunks: Uint8Array[] = [];
    for await (const chunk of stream) chunks.push(chunk);
    return [Buffer.concat(chunks).subarray(HEADER.length)];
  }
}

/** Not an X25519 key, which Node would import on another thread, outside the model's clock. */
export const generateX25519Identity = async () => "AGE-SECRET-KEY-NONE";
export const generateHybridIdentity = generateX25519Identity;
export const identityToRecipient = async () => "age1none";
/** The model has no keys with a passphrase. */
export const armor = {};
