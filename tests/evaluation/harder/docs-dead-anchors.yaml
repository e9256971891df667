expert: documenter
goal: 'Some headings in GUIDE.md got renamed and now the contents links at the top go nowhere. Bring the links in
  line with the headings, both the text and the #anchor. The headings themselves are right.'
files:
  GUIDE.md: |
    # Label maker guide

    - [Setup](#setup)
    - [Printing](#printing)
    - [Problems](#problems)

    ## First steps

    Load a tape and close the lid.

    ## Printing

    Type the text and press the green key.

    ## When it jams

    Pull the tape out slowly.
visible: |
  assert "(#first-steps)" in open("GUIDE.md").read()
hidden: |
  import re
  text = open("GUIDE.md").read()
  headings = ["First steps", "Printing", "When it jams"]
  assert re.findall(r"(?m)^## (.*)", text) == headings
  assert re.findall(r"\[(.*?)\]\(#(.*?)\)", text) == [(h, h.lower().replace(" ", "-")) for h in headings]
  for kept in ("# Label maker guide", "Load a tape and close the lid.", "Type the text and press the green key.", "Pull the tape out slowly."):
      assert kept in text, kept
solution:
  GUIDE.md: |
    # Label maker guide

    - [First steps](#first-steps)
    - [Printing](#printing)
    - [When it jams](#when-it-jams)

    ## First steps

    Load a tape and close the lid.

    ## Printing

    Type the text and press the green key.

    ## When it jams

    Pull the tape out slowly.
