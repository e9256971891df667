# Each project is fetched, committed, and then installed as its developers would install it.
#   fetch    leaves the project's source in the current folder (the functions are in fetch.sh)
#   install  runs in the checkout, after the first commit; what it adds to tracked files is committed too
#   source   the file that both tasks edit: the good one adds a comment, the breaking one replaces `old` by `new`

itsdangerous:
  tools: venv, pip -e, pre-commit
  fetch: from_pypi itsdangerous==2.2.0
  install: |
    python3 -m venv .venv && .venv/bin/pip install -q -e . pytest freezegun pre-commit ruff
    cat > .pre-commit-config.yaml <<END
    repos:
      - repo: local
        hooks:
          - {id: format, name: format, entry: ruff format, language: system, types: [python]}
    END
    .venv/bin/pre-commit install
  activate: .venv
  check: pytest -q
  source: src/itsdangerous/encoding.py
  comment: "#Unformatted, so that the hook rewrites it."
  old: .rstrip(b"=")
  new: ""

markupsafe:
  tools: venv, pip -e, C extension
  fetch: from_pypi markupsafe==3.0.2
  install: python3 -m venv .venv && .venv/bin/pip install -q -e . pytest
  check: .venv/bin/python -c "import markupsafe._speedups" && .venv/bin/pytest -q
  source: src/markupsafe/_native.py
  comment: "# A note."
  old: '"&gt;"'
  new: '">"'

humanize:
  tools: uv, generated _version.py
  needs: uv
  fetch: from_pypi humanize==4.11.0 && rm src/humanize/_version.py && echo _version.py >> .gitignore
  install: git tag 4.11.0 && uv add -q --dev pytest coverage
  check: uv run pytest -q tests/test_filesize.py
  source: src/humanize/filesize.py
  comment: "# A note."
  old: base = 1024 if (gnu or binary) else 1000
  new: base = 1000

tomlkit:
  tools: poetry, environment outside the project
  needs: poetry
  fetch: from_pypi tomlkit==0.13.2
  install: poetry lock -q && poetry install -q --only main && poetry run pip install -q pytest pyyaml
  check: poetry run python -m pytest -q tests/test_api.py tests/test_items.py
  source: tomlkit/api.py
  comment: "# A note."
  old: return Parser(string).parse()
  new: return Parser("").parse()

cachetools:
  tools: tox
  needs: tox
  fetch: from_pypi cachetools==5.5.0
  install: "true"
  check: tox -q -e py
  source: src/cachetools/keys.py
  comment: "# A note."
  old: return _HashedTuple(args)
  new: return _HashedTuple()

minimist:
  tools: npm, husky, lint-staged
  fetch: from_npm minimist@1.2.8
  install: |
    npm install --silent --save-dev --ignore-scripts husky@9 lint-staged@15
    npx husky
    echo "npx lint-staged" > .husky/pre-commit
    echo '{"*.js": "node --check"}' > .lintstagedrc.json
  check: npm run --silent tests-only
  source: index.js
  comment: // A note.
  old: setArg(key, false, arg);
  new: setArg(key, true, arg);

concat-map:
  tools: pnpm
  needs: pnpm
  fetch: from_npm concat-map@0.0.1
  install: pnpm install --silent
  check: pnpm test
  source: index.js
  comment: // A note.
  old: res.push(x);
  new: res.push(i);

deep-is:
  tools: yarn
  needs: yarn
  fetch: from_npm deep-is@0.1.4
  install: yarn install --silent --registry "$(npm config get registry)"
  check: yarn --silent test
  source: index.js
  comment: // A note.
  old: if (!deepEqual(a[key], b[key])) return false;
  new: if (deepEqual(a[key], b[key])) return false;

uuid:
  tools: Go
  fetch: from_debian golang-github-google-uuid
  install: "true"
  check: go test ./...
  source: version4.go
  comment: // A note.
  old: "| 0x40"
  new: "| 0x30"

strsim:
  tools: cargo
  fetch: from_debian_crate strsim
  install: "true"
  check: cargo test -q --offline --lib
  source: src/lib.rs
  comment: // A note.
  old: let cost = if a_elem == b_elem { 0usize } else { 1usize };
  new: let cost = if a_elem == b_elem { 0usize } else { 2usize };

jsmn:
  tools: C, make
  fetch: from_debian jsmn
  install: "true"
  check: make test
  source: jsmn.h
  comment: /* A note. */
  old: count++;
  new: count += 2;

cjson:
  tools: C, CMake
  fetch: from_debian cjson
  install: cmake -B build -DENABLE_CUSTOM_COMPILER_FLAGS=OFF
  check: cmake --build build --target parse_number && ctest --test-dir build -R parse_number
  source: cJSON.c
  comment: /* A note. */
  old: item->valuedouble = number;
  new: item->valuedouble = number + 1;
