goal: I set dry_run = no in backup.ini and it still does a dry run. I want to be able to switch it with yes or no.
files:
  backup.ini: |
    [backup]
    ; yes lists the files without copying them
    dry_run = no
    target = archive
  backup.py: |
    import configparser


    def read_section(path):
        parser = configparser.ConfigParser()
        parser.read(path)
        return parser["backup"]


    def is_dry_run(path="backup.ini"):
        return bool(read_section(path)["dry_run"])


    def target(path="backup.ini"):
        return read_section(path)["target"]
visible: |
  from backup import is_dry_run
  assert not is_dry_run(), "it is still a dry run"
hidden: |
  from backup import is_dry_run, target
  assert target() == "archive"
  for word, expected in (("yes", True), ("no", False)):
      with open("other.ini", "w") as file:
          file.write(f"[backup]\ndry_run = {word}\ntarget = x\n")
      assert is_dry_run("other.ini") == expected
solution:
  backup.py: |
    import configparser


    def read_section(path):
        parser = configparser.ConfigParser()
        parser.read(path)
        return parser["backup"]


    def is_dry_run(path="backup.ini"):
        return read_section(path).getboolean("dry_run")


    def target(path="backup.ini"):
        return read_section(path)["target"]
