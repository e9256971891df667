description: Approved requirements first, then patterns, tracking, design and code, each kept in the memory bank.
roles: [re, po, tm, swe, dev]
default: dev
triage_unmatched: true
routes:
  re: [
    ^add, ^build, ^create, ^implement, ^design, ^develop, ^support, ^i want, ^i need, ^we need, ^can we,
    ^add the ability, ^add the option, ^add the feature,
    ^what are the requirements, ^what are the project requirements, ^what features, ^what dependencies,
    ^analyze the existing project, ^analyze the project, ^analyze the package, ^analyze the dependencies,
  ]
  po: [
    ^review this pattern, ^review the pattern, ^update system patterns, ^update the system patterns, ^approve,
    ^is this the right pattern, ^which pattern, ^should we use, ^how should we structure,
  ]
  tm: [
    ^what tasks, ^which tasks, ^task status, ^project status, ^status report, ^status update,
    ^what is the status, ^what's the status, ^what is left, ^what's left, ^what is being worked on, ^what's being worked on,
  ]
  swe: [
    ^plan, ^how should, ^what is the best way, ^what's the best way, ^what is the integration, ^what's the integration,
  ]
  # "The" and "this" point to work that is already specified. If it is not, dev passes it to re.
  dev: [^fix, ^debug, ^add the, ^add this, ^implement this, is broken, are broken]
escalation: [dev, swe, po]
pipelines:
  goal:
    - role: re
      brief: Settle and record the requirements for this goal. Sum them up for the user to approve.
      approval: true
    - role: po
      brief: Decide and record the patterns that the approved requirements will be built with.
    - role: tm
      brief: Record the tasks that this goal adds, and correct the state of the others.
    - role: swe
      brief: Write the implementation steps, within the approved patterns.
    - role: dev
      brief: Build and test what the steps describe, then record where it lives.
  memory:
    - role: re
      brief: Update your files from the recent activity and answers. Sum up the changes for the user to approve.
      approval: true
    - role: po
      brief: &update Update your own memory bank file to match the requirements and the recent work. Change nothing else.
    - role: tm
      brief: >-
        Update your own memory bank file to match the requirements and the recent work. Then bring the files at the top
        of memory-bank/ up to date. Read each first, and keep what people wrote.
      updates_memory: true
    - {role: swe, brief: *update}
    - {role: dev, brief: *update, read_only: true}
  memory-role:
    - role: re
      brief: Check the recent work against the requirements, and report any conflict for the role that updates next.
      approval: on-change
    - {role: "{role}", brief: *update, read_only: true}
  analyze:
    - role: re
      brief: Review the requirements against the code, the package manifests and any projects they refer to. Record the findings.
      approval: on-change
    - role: po
      brief: Review the patterns that the code really uses, judge how well they work, and update your decisions.
    - role: tm
      brief: Check each task against the code and recent work. Record what is done, under way and pending.
    - role: swe
      brief: Record the steps and integration points for the work that is pending.
    - role: dev
      brief: Record where each feature is implemented and how the parts connect. Change no code.
      read_only: true
