// HiGHS as the single executable has it, with its WebAssembly from the executable's own assets.
const loadHighs = require("highs");

module.exports = async () => {
  const compiled = await WebAssembly.compile(process.getBuiltinModule("node:sea").getRawAsset("highs.wasm"));
  return loadHighs({ instantiateWasm: (imports, receive) => receive(new WebAssembly.Instance(compiled, imports)) });
};
