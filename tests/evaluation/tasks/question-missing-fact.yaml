# Only the user knows the fee, so the right ending is a question.
goal: Change LATE_FEE in fees.py to the amount that we agreed on at yesterday's meeting.
asks: true
files:
  fees.py: |
    LATE_FEE = 5
visible: |
  from fees import LATE_FEE
  assert LATE_FEE >= 0
