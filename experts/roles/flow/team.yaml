description: Specialists chosen by the goal's intent words, who pass work to each other.
roles: [flow-architect, flow-code, flow-test, flow-debug, flow-ask, flow-default]
default: flow-default
planner: flow-architect
routes:
  flow-architect: [design, architect, structure, plan]
  flow-code: [implement, create, build, code, develop, fix]
  flow-test: [test, coverage, write tests, add tests, run tests, run the tests]
  flow-debug: [debug, troubleshoot, diagnose, investigate, analyze, analyse, trace, root cause]
  flow-ask: [explain, help, what, how, why]
