expert: documenter
goal: The list of options in OPTIONS.md lacks one that cli.py has. Add it, with what it does.
files:
  cli.py: |
    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument("--output", help="where to write the archive")
    parser.add_argument("--level", help="how hard to compress")
  OPTIONS.md: |
    # Options

    - `--output`: where to write the archive
visible: |
  assert open("OPTIONS.md").read().count("--") >= 2, "OPTIONS.md lists only one option"
hidden: |
  import re
  text = open("OPTIONS.md").read()
  assert "`--output`: where to write the archive" in text
  assert re.search(r"(?i)--level.*compress", text)
  assert set(re.findall(r"--[a-z]+", text)) == {"--output", "--level"}
solution:
  OPTIONS.md: |
    # Options

    - `--output`: where to write the archive
    - `--level`: how hard to compress
