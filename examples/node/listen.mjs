// Streams bare 16-bit mono PCM from standard input to affect-serve, and prints each event as a line of JSON.
//
//   npm ci
//   ffmpeg -v error -i talk.mp4 -f s16le -ac 1 -ar 16000 - | node listen.mjs 127.0.0.1:50051 16000 [--escalate]
//
// For another machine, set AFFECT_TOKEN, and AFFECT_CA_FILE if its certificate is not a public one.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { parseArgs } from "node:util";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const { positionals, values } = parseArgs({ allowPositionals: true, options: { escalate: { type: "boolean" } } });
const [address = "127.0.0.1:50051", sampleRate = "16000"] = positionals;
const { AFFECT_TOKEN: token, AFFECT_CA_FILE: caFile } = process.env;

const proto = join(import.meta.dirname, "../../proto/affect/v1/affect.proto");
const { Affect } = grpc.loadPackageDefinition(loadSync(proto, { keepCase: true, defaults: true })).affect.v1;

const plain = /^(localhost|127\.0\.0\.1|\[::1\]):\d+$/.test(address) && !caFile;
const credentials = plain
  ? grpc.credentials.createInsecure()
  : grpc.credentials.createSsl(caFile ? readFileSync(caFile) : null);
const metadata = new grpc.Metadata();
if (token) metadata.set("authorization", `Bearer ${token}`);

async function* requests() {
  // `wait` suits a recording, which arrives faster than real time. Leave it out for a microphone.
  const escalation = values.escalate ? { wait: true } : undefined;
  yield { config: { encoding: "ENCODING_PCM_S16LE", sample_rate: Number(sampleRate), escalation } };
  for await (const audio of process.stdin) yield { audio };
}

const client = new Affect(address, credentials, { "grpc.enable_http_proxy": plain ? 0 : 1 });
const call = client.Listen(metadata);
Readable.from(requests()).pipe(call);

call.on("data", (response) => {
  for (const [type, fields] of Object.entries(response)) console.log(JSON.stringify({ type, ...fields }));
});
call.on("error", (error) => {
  console.error(`${grpc.status[error.code]}: ${error.details}`);
  process.exit(1);
});
call.on("end", () => client.close());
