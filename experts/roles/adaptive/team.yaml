description: Plans as lightly as the goal allows, reviews the plan, and has the result verified with fresh eyes.
roles: [adaptive-manager, adaptive-architect, adaptive-code, adaptive-verifier]
default: adaptive-code
planner: adaptive-architect
plan_files: true
pipelines:
  goal:
    - role: adaptive-manager
      brief: Settle the goal, its scope, its constraints and what success looks like. Report them for the architect.
    - role: adaptive-architect
      brief: Plan the work, as lightly as it allows.
    - role: adaptive-manager
      brief: >-
        Review the plan and its files against the goal and scope. Report Done to accept it. To send it back, set
        next_role to adaptive-architect and say what must change.
      reviews_plan: true
    - role: adaptive-verifier
      brief: Verify the finished work against the plan.
      rechecks: true
    - role: adaptive-manager
      brief: Write the user's final summary. Say what was done, how it was verified, and what is still open.
      rechecks: true  # the project's check runs here, and a fix for it would leave the summary out of date
