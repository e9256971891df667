expert: documenter
goal: 'Add version 1.2.0 to CHANGELOG.md, above the older versions, with the entry "Export to CSV".'
files:
  CHANGELOG.md: |
    # Changelog

    ## 1.1.0

    - Dark theme

    ## 1.0.0

    - First release
visible: |
  assert "1.2.0" in open("CHANGELOG.md").read(), "CHANGELOG.md has no version 1.2.0"
hidden: |
  import re
  order = r"(?s)# Changelog.*## 1\.2\.0.*Export to CSV.*## 1\.1\.0.*Dark theme.*## 1\.0\.0.*First release"
  assert re.search(order, open("CHANGELOG.md").read())
solution:
  CHANGELOG.md: |
    # Changelog

    ## 1.2.0

    - Export to CSV

    ## 1.1.0

    - Dark theme

    ## 1.0.0

    - First release
