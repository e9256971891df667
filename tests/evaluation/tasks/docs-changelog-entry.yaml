expert: documenter
goal: 'Add 1.3.0 to the changelog, in the same style as the others. The only change: added a dark mode.'
files:
  CHANGELOG.md: |
    # Changelog

    Newest first.

    ## 1.2.1

    - Fixed a crash on empty notebooks.

    ## 1.2.0

    - Added search.
visible: |
  assert "1.3.0" in open("CHANGELOG.md").read(), "the changelog has no 1.3.0"
hidden: |
  import re
  text = open("CHANGELOG.md").read()
  head, *sections = re.split(r"(?m)^## ", text)
  assert "# Changelog" in head and "Newest first." in head
  assert [section.split()[0] for section in sections] == ["1.3.0", "1.2.1", "1.2.0"]
  assert re.search(r"(?im)^- .*dark.mode", sections[0])
  assert "- Fixed a crash on empty notebooks." in sections[1] and "- Added search." in sections[2]
solution:
  CHANGELOG.md: |
    # Changelog

    Newest first.

    ## 1.3.0

    - Added a dark mode.

    ## 1.2.1

    - Fixed a crash on empty notebooks.

    ## 1.2.0

    - Added search.
