expert: documenter
goal: I noticed the shortcuts table in the README is missing one of the keys from keys.py. Mind adding it?
files:
  keys.py: |
    SHORTCUTS = {
        "n": "Next slide",
        "p": "Previous slide",
        "f": "Full screen",
        "q": "Quit",
    }
  README.md: |
    # Slides

    | Key | Action |
    | --- | --- |
    | n | Next slide |
    | p | Previous slide |
    | q | Quit |

    Keys work only while the window has focus.
visible: |
  assert "full screen" in open("README.md").read().lower(), "the table still lacks a key"
hidden: |
  import re
  from keys import SHORTCUTS
  text = open("README.md").read()
  assert sorted(SHORTCUTS) == ["f", "n", "p", "q"]
  table = next(block for block in text.split("\n\n") if "Action" in block)
  for key, action in SHORTCUTS.items():
      assert len(re.findall(rf"(?im)^\| *`?{key}`? *\|.*{action}", table)) == 1, key
  assert "# Slides" in text and "Keys work only while the window has focus." in text
solution:
  README.md: |
    # Slides

    | Key | Action |
    | --- | --- |
    | n | Next slide |
    | p | Previous slide |
    | f | Full screen |
    | q | Quit |

    Keys work only while the window has focus.
