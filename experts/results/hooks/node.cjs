// Loaded by each node that a check starts. Makes node's own runner, jest and vitest report their tests.
const fs = require("fs");
const path = require("path");

const results = process.env.ROOROO_RESULTS;
const [, script = "", ...words] = process.argv;
const has = (pattern) => words.some((word) => pattern.test(word));

function reportFile(kind) {
  delete process.env.ROOROO_RESULTS;
  const hooks = [
    ["NODE_OPTIONS", `--require "${__filename}" `],
    ["PATH", `${__dirname}/go:`],
    ["PATH", `${__dirname}/cargo:`],
    ["PYTHONPATH", `${__dirname}/python`],
  ];
  for (const [name, hook] of hooks) {
    if (name in process.env) process.env[name] = process.env[name].replace(hook, "").replace(/^:/, "");
  }
  return path.join(results, `${process.pid}.${kind}`);
}

// jest and vitest write the same JSON. Its paths are absolute, so the folder is noted beside it.
function askForJson(flags) {
  const file = reportFile("jest");
  fs.writeFileSync(`${file}-folder`, process.cwd());
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags(file));
}

// A --test-reporter of ours would clash with the command's own, so listen to the stream that feeds them.
function listenToNode() {
  const file = reportFile("tests");
  const { prototype } = require("stream").Readable;
  const push = prototype.push;
  const tests = [];
  const open = [];
  prototype.push = function (event, ...rest) {
    const { type, data } = event || {};
    if (type === "test:start") open.splice(data.nesting, Infinity, data.name);
    if (type === "test:pass" || type === "test:fail") note(type === "test:fail", data);
    return push.call(this, event, ...rest);
  };

  function note(failed, { name, nesting, file = "", skip, todo, details = {} }) {
    const isFile = file && path.resolve(name) === path.resolve(file); // it has no test, or it crashed
    const isParent = failed ? (details.error || {}).failureType === "subtestsFailed" : details.type === "suite";
    if (isParent || (isFile && !failed)) return;
    const parts = [path.relative(".", file.replace("file://", "") || "."), ...open.slice(0, nesting), !isFile && name];
    tests.push([parts.filter(Boolean).join("::"), skip || todo ? "skipped" : failed ? "failed" : "passed"]);
  }

  fs.writeFileSync(file, "");
  process.on("exit", () => fs.writeFileSync(file, JSON.stringify(tests)));
}

if (results && process.execArgv.includes("--test")) {
  listenToNode();
} else if (results && !has(/^--(output-?[fF]ile|json$|version$|help$)/)) {
  if (/\/(jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/.test(script)) {
    askForJson((file) => ["--json", `--outputFile=${file}`]);
  } else if (/\/vitest(\.mjs)?$/.test(script) && !has(/^(bench|list|init)$/)) {
    const shown = has(/^--reporter/) ? [] : ["--reporter=default"];
    askForJson((file) => [...shown, "--reporter=json", `--outputFile.json=${file}`]);
  }
}
