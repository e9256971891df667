expert: documenter
goal: 'RESTORE.md skips a step: "Verify the checksum." belongs right after the download. Put it in, renumber the list,
  and make sure the note at the bottom still points at the step it means.'
files:
  RESTORE.md: |
    # Restoring a snapshot

    1. Stop the service.
    2. Download the snapshot.
    3. Unpack it into the data folder.
    4. Start the service.

    If step 3 runs out of disk space, empty the cache and repeat it.
visible: |
  assert "Verify the checksum" in open("RESTORE.md").read()
hidden: |
  import re
  text = open("RESTORE.md").read()
  steps = [(int(number), step.strip(" .")) for number, step in re.findall(r"(?m)^(\d+)\. (.*)", text)]
  assert steps == list(enumerate(["Stop the service", "Download the snapshot", "Verify the checksum", "Unpack it into the data folder", "Start the service"], 1))
  assert "If step 4 runs out of disk space, empty the cache and repeat it." in text and "# Restoring a snapshot" in text
solution:
  RESTORE.md: |
    # Restoring a snapshot

    1. Stop the service.
    2. Download the snapshot.
    3. Verify the checksum.
    4. Unpack it into the data folder.
    5. Start the service.

    If step 4 runs out of disk space, empty the cache and repeat it.
