expert: documenter
goal: 'People keep asking what the exit codes of linkscan.py mean. Please add an "Exit codes" section to MANUAL.md,
  above "Licence", with one line for each code: the number and what it means.'
files:
  linkscan.py: |
    def exit_code(sitemap_found, broken_links):
        if not sitemap_found:
            return 4  # the sitemap is missing
        if broken_links:
            return 7  # some links are broken
        return 0  # all is well
  MANUAL.md: |
    # linkscan

    Checks the links of a site.

    ## Licence

    MIT.
visible: |
  assert "exit codes" in open("MANUAL.md").read().lower()
hidden: |
  import re
  from linkscan import exit_code
  text = open("MANUAL.md").read()
  found = re.search(r"(?ims)^#+ Exit codes(.*?)^## Licence", text)
  assert found, "no such section above Licence"
  section = found.group(1).lower().splitlines()
  for code, meaning in ((0, r"[a-z]"), (4, r"site ?map"), (7, r"broken|link")):
      assert any(re.search(rf"\b{code}\b", line) and re.search(meaning, line) for line in section), code
  assert "# linkscan" in text and "Checks the links of a site." in text and "MIT." in text[found.end():]
  assert [exit_code(False, []), exit_code(True, ["a"]), exit_code(True, [])] == [4, 7, 0]
solution:
  MANUAL.md: |
    # linkscan

    Checks the links of a site.

    ## Exit codes

    - 0: all is well.
    - 4: the sitemap is missing.
    - 7: some links are broken.

    ## Licence

    MIT.
