description: Specialists chosen by the goal's intent words, who pass work to each other.
roles: [flow-architect, flow-code, flow-test, flow-debug, flow-ask, flow-default]
default: flow-default
planner: flow-architect
routes:
  flow-architect: [^design, ^architect, ^structure, ^plan]
  flow-code: [^implement, ^create, ^build, ^code, ^develop, ^fix]
  flow-test: [^test, ^write tests, ^add tests, ^create tests, ^run tests, ^run the tests, ^check coverage, ^improve coverage]
  flow-debug: [^debug, ^troubleshoot, ^diagnose, ^investigate, ^analyze, ^analyse, ^trace, ^root cause, ^find the root cause]
  flow-ask: [^explain, ^help, ^understand, ^what, ^how, ^why]
