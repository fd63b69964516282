// Calls kernels of WebAssembly for machine.rs, as guest.c does those of another architecture.
//   node guest.js MEMORY_DESCRIPTOR KERNEL reference.wasm build.wasm...
// A module has a memory of its own, so the buffers are copied in and out. It has no page protection: a store to the page on either side
// of a buffer is seen afterwards, and no read is.
const fs = require('fs');

const PAGE = 4096, WASM_PAGE = 65536, PREPARE = 0, REFERENCE = 1, WORDS = 13, COUNTS = 256;
const [file, kernel, ...libraries] = process.argv.slice(2);
const memory = Number(file);
const untouched = Buffer.alloc(PAGE);

// The C library asks the system for something only on its way to an abort.
const system = { wasi_snapshot_preview1: new Proxy({}, { get: () => crash }) };

const modules = libraries.map((path) => {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(path)), system);
  const base = exports.memory.grow(Math.ceil(fs.fstatSync(memory).size / WASM_PAGE)) * WASM_PAGE;
  return { exports, base };
});

function readWords(count) {
  const words = new BigUint64Array(count);
  const bytes = new Uint8Array(words.buffer);
  for (let done = 0, more; done < bytes.length; done += more) {
    more = fs.readSync(0, bytes, done, bytes.length - done);
    if (more === 0) process.exit(0);
  }
  return Array.from(words, Number);
}

function crash() {
  process.kill(process.pid, 'SIGKILL');
}

for (;;) {
  const [index, n, seed, calls, ...places] = readWords(WORDS);
  const { exports, base } = modules[Math.max(index - REFERENCE, 0)];
  const called = exports[index === PREPARE ? `${kernel}_prepare` : kernel];
  const [a, b, c] = places.slice(0, 3).map((offset) => base + offset);
  const view = (start, end) => Buffer.from(exports.memory.buffer, base + start, end - start);
  const windows = [3, 5, 7].map((at) => places.slice(at, at + 2));
  const margins = () => windows.flatMap(([start, end]) => [view(start - PAGE, start), view(end, end + PAGE)]);
  margins().forEach((margin) => margin.fill(0));
  windows.forEach(([start, end]) => fs.readSync(memory, view(start, end), 0, end - start, start));

  let result = 0;
  try {
    if (calls > 0) {
      const counts = readWords(COUNTS);
      const start = process.hrtime.bigint();
      for (let call = 0; call < calls; call++) called(a, b, c, counts[call % COUNTS]);
      result = process.hrtime.bigint() - start;
    } else if (called) {
      result = called(a, b, c, n, BigInt(seed)) ?? 0;
    }
  } catch (error) {
    if (!(error instanceof WebAssembly.RuntimeError)) throw error;
    crash();
  }
  if (!margins().every((margin) => margin.equals(untouched))) crash();
  windows.forEach(([start, end]) => fs.writeSync(memory, view(start, end), 0, end - start, start));
  fs.writeSync(1, new Uint8Array(BigInt64Array.of(BigInt(result)).buffer));
}
