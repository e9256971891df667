description: Triage sends a goal to one expert, or to a planner who splits it among several.
roles: [rooroo-developer, rooroo-analyzer, rooroo-documenter]
default: rooroo-developer
pipelines:
  memory:
    - role: rooroo-archivist
      brief: Bring the memory bank up to date with the activity and the user's answers since the last update.
  analyze:
    - role: rooroo-analyzer
      brief: >-
        Describe this project from its code and package manifests: purpose, structure, dependencies, how it is built
        and tested, and its main risks. Write this to analysis.md in your task folder.
