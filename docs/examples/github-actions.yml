# Works a queue on a branch, and opens its pull request. Save this as .github/workflows/rooroo.yml; rooroo's docs/unattended.md explains it.
name: rooroo

on:
  workflow_dispatch:
    inputs:
      queue:
        description: A queue, a checklist or another task list in the repository
        default: queue.jsonl
        required: true
      branch:
        description: The branch that gets the commits
        default: rooroo/work
        required: true
      previous_run:
        description: To continue, the id of the last run on that branch
      answers:
        description: 'Answers to its questions, as JSON: {"task id": "answer"}'

permissions: {}

concurrency: rooroo-${{ inputs.branch }}

defaults:
  run:
    shell: bash

env:
  BRANCH: ${{ inputs.branch }}

jobs:
  # The model works here, and nothing in this job can write to the repository.
  work:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    permissions:
      contents: read
      actions: read # for the previous run's artifact
      pull-requests: read # to see whether the branch has been merged
    outputs:
      commits: ${{ steps.pack.outputs.commits }}
    env:
      GIT_AUTHOR_NAME: rooroo
      GIT_AUTHOR_EMAIL: rooroo@localhost
      GIT_COMMITTER_NAME: rooroo
      GIT_COMMITTER_EMAIL: rooroo@localhost
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # a shallow clone lacks the work branch, and the commits that saved work builds on
          persist-credentials: false

      - name: Install rooroo and its sandbox
        id: install
        env:
          SOURCE: ${{ vars.ROOROO_SOURCE }}
        run: |
          pipx install "${SOURCE:?Set the repository variable ROOROO_SOURCE to git+URL@COMMIT}"
          sudo apt-get update -q
          sudo apt-get install -qy bubblewrap
          # Ubuntu 24.04 denies bubblewrap the user namespace that it needs.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          bwrap --unshare-all --ro-bind / / true

      # Install what your project's checks need here, before the model's commits are checked out.

      - uses: actions/download-artifact@v7
        if: inputs.previous_run
        with:
          name: rooroo
          path: ${{ runner.temp }}/previous
          run-id: ${{ inputs.previous_run }}
          github-token: ${{ github.token }}

      - name: Restore the branch and the state
        id: restore
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          previous="$RUNNER_TEMP/previous"
          git check-ref-format --branch "$BRANCH"
          # A description names the work in its pull request, so this knows a squash too.
          merged=$(gh pr list --head "$BRANCH" --state merged --json body,isCrossRepository \
            --jq '.[] | select(.isCrossRepository | not) | .body')
          is_merged() {
            work=$(git log -1 --grep '^Rooroo-Work: ' --format=%B "$1" | grep '^Rooroo-Work: ') &&
              grep -qF "$work" <<< "$merged"
          }
          if ! git show-ref --quiet --verify "refs/remotes/origin/$BRANCH"; then
            git switch --force-create "$BRANCH"
          elif is_merged "origin/$BRANCH"; then # today's code, on a commit that needs no forced push
            git switch --force-create "$BRANCH"
            git merge --strategy ours --message "Start $BRANCH again" "origin/$BRANCH"
          elif [ -d "$previous" ]; then
            git switch --force-create "$BRANCH" "origin/$BRANCH"
          else
            echo "::error::That branch exists. Give previous_run to continue on it, or name a new branch."
            exit 2
          fi
          if [ -f "$previous/commits.bundle" ]; then # changes nothing unless the last push failed
            git fetch "$previous/commits.bundle" HEAD
            is_merged FETCH_HEAD || git merge --no-edit FETCH_HEAD
          fi
          if [ -d "$previous" ]; then # the branch's own config, rules and roles win
            tar --extract --skip-old-files --file "$previous/state.tar" .rooroo
          fi
          if [ -f "$previous/issues.tar" ]; then
            tar --extract --file "$previous/issues.tar" --directory ~ .local/state/rooroo/issues
          fi

      - name: Give the answers
        if: inputs.answers
        env:
          ANSWERS: ${{ inputs.answers }}
        shell: python
        run: |
          import json, os, subprocess, sys

          try:
              answers = json.loads(os.environ["ANSWERS"]).items()
          except (ValueError, AttributeError):
              sys.exit('::error::The answers must be a JSON object, such as {"task id": "answer"}.')
          codes = [subprocess.call(["rooroo", "answer", "--", task, str(text or "")]) for task, text in answers]
          sys.exit(max(codes, default=0))

      - name: Work the queue
        env:
          QUEUE: ${{ inputs.queue }}
          ROOROO_MODEL: ${{ vars.ROOROO_MODEL }}
          ROOROO_API_BASE: ${{ vars.ROOROO_API_BASE }}
          ROOROO_API_KEY: ${{ secrets.ROOROO_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # or your provider's variable
        run: |
          # Until this word comes again, nothing that a model says can pass for a workflow command.
          word=$(head -c 16 /dev/urandom | sha256sum | cut -c 1-32)
          echo "::stop-commands::$word"
          # --trust approves the branch's settings, so the model must not be able to change them.
          code=0
          rooroo batch --trust --branch "$BRANCH" --jobs 2 --deadline 5h --max-tokens 5m \
            --protect /.github/ --protect /.roo/ --protect "/${QUEUE#./}" -- "$QUEUE" 2>&1 || code=$?
          echo "::$word::"
          case $code in
            3) echo "::warning::Tasks wait for you. Run again with previous_run $GITHUB_RUN_ID and your answers." ;;
            4) echo "::warning::The budget or the time ran out. Run again with previous_run $GITHUB_RUN_ID." ;;
            *) exit $code ;;
          esac

      - name: Pack the state and the commits
        id: pack
        if: always() && steps.restore.outcome == 'success'
        run: |
          mkdir -p "$RUNNER_TEMP/rooroo" .rooroo
          # After a cancellation or a time-out, this saves the edits that are still in worktrees.
          rooroo clean || echo "::warning::Unfinished edits were not saved. The next run will do them again."
          # Uploaded as it is, .rooroo/ would be skipped as hidden, and a colon in a task's id would be refused.
          tar --create --file "$RUNNER_TEMP/rooroo/state.tar" .rooroo
          # Which tasks came from a list of issues. Only those get a `Closes` line in the pull request.
          mkdir -p ~/.local/state/rooroo/issues
          tar --create --file "$RUNNER_TEMP/rooroo/issues.tar" --directory ~ .local/state/rooroo/issues
          if [ -n "$(git status --porcelain -- memory-bank)" ]; then
            git add -- memory-bank
            git -c core.hooksPath=/dev/null commit --quiet --message "Update the memory bank" -- memory-bank
          fi
          if [ -n "$(git rev-list HEAD --not --remotes=origin)" ]; then
            git bundle create "$RUNNER_TEMP/rooroo/commits.bundle" HEAD --not --remotes=origin
            echo "commits=true" >> "$GITHUB_OUTPUT"
          fi

      - name: Publish the summary
        if: always() && steps.restore.outcome == 'success'
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # only a known key can be masked
          ROOROO_API_KEY: ${{ secrets.ROOROO_API_KEY }}
        run: |
          rooroo report --format md >> "$GITHUB_STEP_SUMMARY"
          printf '\nTo continue, run this workflow with previous_run %s.\n' "$GITHUB_RUN_ID" >> "$GITHUB_STEP_SUMMARY"
          rooroo report --output "$RUNNER_TEMP/rooroo/report.html"
          rooroo report --output "$RUNNER_TEMP/rooroo/junit.xml"

      - uses: actions/upload-artifact@v6
        if: always() && steps.restore.outcome == 'success'
        with:
          name: rooroo
          path: ${{ runner.temp }}/rooroo
          retention-days: 30
          overwrite: true

  # This job can push. It has no model key, and never checks out or runs what the model wrote.
  push:
    needs: work
    if: always() && needs.work.outputs.commits == 'true'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          token: ${{ secrets.ROOROO_PUSH_TOKEN || github.token }} # with Actions' own token, a push starts no CI

      - name: Install rooroo
        id: install
        env:
          SOURCE: ${{ vars.ROOROO_SOURCE }}
        run: pipx install "$SOURCE"

      - uses: actions/download-artifact@v7
        with:
          name: rooroo
          path: ${{ runner.temp }}/rooroo

      - name: Push the branch
        run: |
          git fetch "$RUNNER_TEMP/rooroo/commits.bundle" HEAD
          git branch "$BRANCH" FETCH_HEAD
          git push origin "refs/heads/$BRANCH" # also when only the memory bank has changed

      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ secrets.ROOROO_PUSH_TOKEN || github.token }}
        run: |
          tar --extract --skip-old-files --file "$RUNNER_TEMP/rooroo/state.tar" .rooroo
          tar --extract --file "$RUNNER_TEMP/rooroo/issues.tar" --directory ~ .local/state/rooroo/issues
          rooroo pr
