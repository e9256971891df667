expert: documenter
goal: fix the typos in INSTALL.md, don't reword anything
files:
  INSTALL.md: |
    # Installing

    1. Downlaod the archive.
    2. Unpack it into a seperate folder.
    3. Run `python3 setup_db.py --init`.

    You will recieve a message when the database is ready.
visible: |
  assert "Downlaod" not in open("INSTALL.md").read(), "INSTALL.md still has typos"
hidden: |
  text = " ".join(open("INSTALL.md").read().split())
  assert text == (
      "# Installing 1. Download the archive. 2. Unpack it into a separate folder. "
      "3. Run `python3 setup_db.py --init`. You will receive a message when the database is ready."
  ), text
solution:
  INSTALL.md: |
    # Installing

    1. Download the archive.
    2. Unpack it into a separate folder.
    3. Run `python3 setup_db.py --init`.

    You will receive a message when the database is ready.
