// Times the functions of a module for node.rs, and prints the nanoseconds of one round of each.
const fs = require('fs');

const ROUNDS = 5000, TRIES = 25;
const { exports: all } = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(process.argv[2])));
const functions = Array.from({ length: Number(process.argv[3]) }, (_, index) => all[`timed${index}`]);

// Ones of each type, at the addresses that node.rs loads them from. They keep a chain of products or quotients ordinary.
function fill() {
  const { buffer } = all.memory;
  new Float32Array(buffer, 0, 4).fill(1);
  new Float64Array(buffer, 16, 2).fill(1);
  new BigInt64Array(buffer, 32, 2).fill(1n);
  new BigInt64Array(buffer, 48, 2).fill(0x1234567n);
}

const best = functions.map(() => Infinity);
for (let attempt = 0; attempt < TRIES; attempt++) {
  functions.forEach((timed, index) => {
    fill();
    const start = process.hrtime.bigint();
    timed(ROUNDS);
    best[index] = Math.min(best[index], Number(process.hrtime.bigint() - start) / ROUNDS);
  });
}
console.log(JSON.stringify(best));
