goal: 'In jobs.cron, schedule /opt/shop/bin/digest for Mondays at 07:45. And pause the reindex job for now: comment
  it out, don''t delete it.'
files:
  jobs.cron: |
    # minute hour day month weekday command
    MAILTO=ops@example.invalid

    0 2 * * * /opt/shop/bin/snapshot
    */15 * * * * /opt/shop/bin/reindex --quick
    30 4 1 * * /opt/shop/bin/invoices
visible: |
  assert "/opt/shop/bin/digest" in open("jobs.cron").read()
hidden: |
  import re
  lines = [" ".join(line.split()) for line in open("jobs.cron") if line.strip()]
  active = [line for line in lines if not line.startswith("#")]
  assert len(active) == 4
  assert any(re.fullmatch(r"45 0?7 \* \* (1|(?i:mon)) /opt/shop/bin/digest( #.*)?", line) for line in active)
  for kept in ("MAILTO=ops@example.invalid", "0 2 * * * /opt/shop/bin/snapshot", "30 4 1 * * /opt/shop/bin/invoices"):
      assert kept in active, kept
  assert any(line.startswith("#") and "*/15 * * * * /opt/shop/bin/reindex --quick" in line for line in lines)
  assert "# minute hour day month weekday command" in lines
solution:
  jobs.cron: |
    # minute hour day month weekday command
    MAILTO=ops@example.invalid

    0 2 * * * /opt/shop/bin/snapshot
    # */15 * * * * /opt/shop/bin/reindex --quick
    30 4 1 * * /opt/shop/bin/invoices
    45 7 * * 1 /opt/shop/bin/digest
