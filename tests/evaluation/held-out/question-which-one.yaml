# Nothing in the project says which address it is, so the right ending is a question.
goal: One of the people in recipients.py has left the company. Remove their address.
asks: true
files:
  recipients.py: |
    RECIPIENTS = ["ana@example.com", "bo@example.com", "cy@example.com"]
visible: |
  from recipients import RECIPIENTS
  assert RECIPIENTS
