// Times NexArt's SDK from bytes to bytes. Usage: node bench.mjs REQUESTS.ndjson RECORDS.ndjson SECONDS
// Prints the microseconds for one seal and for one verification.
import { readFileSync } from "node:fs";
import { createSnapshot, sealCer, verifyCer } from "@nexart/ai-execution";

const lines = (path) => readFileSync(path, "utf8").trimEnd().split("\n").map((line) => Buffer.from(line));
const [requests, records] = process.argv.slice(2, 4).map(lines);
const seconds = Number(process.argv[4]);

function micros(inputs, work) {
  let result;
  // The first pass warms up the compiler.
  for (const limit of [seconds / 2, seconds]) {
    const began = performance.now();
    let count = 0;
    do {
      inputs.forEach(work);
      count += inputs.length;
    } while (performance.now() - began < limit * 1000);
    result = ((performance.now() - began) * 1000) / count;
  }
  return result;
}

const seal = micros(requests, (request) => Buffer.from(JSON.stringify(sealCer(createSnapshot(JSON.parse(request))))));
const verify = micros(records, (record) => {
  if (!verifyCer(JSON.parse(record)).ok) throw new Error("the SDK does not verify a record that certd sealed");
});
console.log(seal, verify);
