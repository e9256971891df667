goal: In pyproject.toml, register a second console script, tide-export, pointing at the export function in tide.py.
files:
  pyproject.toml: |
    [project]
    name = "tide"
    version = "0.4.1"

    [project.scripts]
    tide = "tide:main"

    # The module sits beside this file.
    [tool.setuptools]
    py-modules = ["tide"]
  tide.py: |
    def main():
        print("High water at 06:40")


    def export():
        print("high,06:40")
visible: |
  assert "tide-export" in open("pyproject.toml").read(), "pyproject.toml has no tide-export"
hidden: |
  import tomllib
  text = open("pyproject.toml").read()
  data = tomllib.loads(text)
  assert data["project"]["scripts"] == {"tide": "tide:main", "tide-export": "tide:export"}
  assert data["project"]["name"] == "tide" and data["project"]["version"] == "0.4.1"
  assert data["tool"]["setuptools"]["py-modules"] == ["tide"] and "# The module sits beside this file." in text
  import tide
  assert callable(tide.main) and callable(tide.export)
solution:
  pyproject.toml: |
    [project]
    name = "tide"
    version = "0.4.1"

    [project.scripts]
    tide = "tide:main"
    tide-export = "tide:export"

    # The module sits beside this file.
    [tool.setuptools]
    py-modules = ["tide"]
